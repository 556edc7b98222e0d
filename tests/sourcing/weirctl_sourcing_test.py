"""weirctl's verbs for tags, conditions and scheduled entries."""

import unittest
from concurrent.futures import ThreadPoolExecutor

from weirctl_harness import WeirctlTest, json_lines

PAST = "2001-01-01T00:00:00Z"
FUTURE = "2999-01-01T01:00:00+01:00"


def places(lines):
    return [f"{line['stream']}/{line['seq']}" for line in lines]


class Finding(WeirctlTest):
    def setUp(self):
        super().setUp()
        self.db.lines("append", "a", "--tag", "t:1", "--kind", "x", stdin="1\n2\n")
        self.assertEqual(self.db.lines("index-tags", "--prefix", "t:"), [{"prefix": "t:", "ready": True}])
        self.third = self.db.one("append", "b", "--tag", "t:2", "--tag", "t:1", stdin="3\n")
        self.db.one("append", "c", "--tag", "t:2", "--tag", "u", stdin="4\n")

    def test_finds_by_tag_kind_and_time_in_pages(self):
        self.assertEqual([line["record"] for line in self.db.lines("find", "--tag", "t:1")], [1, 2, 3])
        time = self.third["created_at"]
        for words, expected in [(["--tag", "t:1", "--tag", "t:2"], ["b/1"]),
                                (["--tag", "t:2", "--tag", "t:1", "--any"], ["a/1", "a/2", "b/1", "c/1"]),
                                (["--kind", "x"], ["a/1", "a/2"]),
                                (["--tag", "t:1", "--since", time], ["b/1"]),
                                (["--until", time], ["a/1", "a/2"]),
                                (["--tag", "t:2", "--after", 2], ["c/1"])]:
            self.assertEqual(places(self.db.lines("find", *words)), expected, words)
        first = self.db.run("find", "--tag", "t:1", "--limit", 2)
        self.assertEqual(places(json_lines(first.stdout)), ["a/1", "a/2"])
        cursor = first.stderr.decode().split()[-1]
        self.assertEqual(places(self.db.lines("find", "--tag", "t:1", "--cursor", cursor)), ["b/1"])
        self.assertEqual(self.db.one("position", "--at", time), {"after": 1})
        self.assertEqual(self.db.one("position", "a", "--at", time), {"after": 2})

    def test_refuses_a_tag_that_is_not_indexed_and_a_bad_time(self):
        self.assertIn("index-tags", self.db.error("find", "--tag", "u"))
        self.assertIn("index-tags", self.db.error("append", "d", "--unless-tag", "u", stdin="1\n"))
        self.assertIn("RFC 3339", self.db.error("find", "--since", "yesterday"))
        self.assertEqual(self.db.lines("index-tags", "--prefix", "t:", "--remove"), [])
        self.assertIn("not_found", self.db.error("index-tags", "--prefix", "t:", "--remove"))
        self.assertIn("not indexed", self.db.error("find", "--tag", "t:1"))

    def test_one_of_the_processes_that_claim_a_tag_stores_all_its_lines(self):
        def claim(stream):
            return self.db.run("append", stream, "--tag", "t:name", "--unless-tag", "t:name", stdin="1\n2\n")

        self.assertIn("line 2", self.db.error("append", "d", "--unless-tag", "t:name", stdin="1\n{\n"))
        self.assertIn("one transaction",
                      self.db.error("append", "d", "--unless-tag", "t:name", "--batch", 1, stdin="1\n2\n"))
        self.assertEqual(self.db.one("stat", "d")["head_seq"], 0)
        with ThreadPoolExecutor() as pool:
            runs = list(pool.map(claim, "defg"))
        self.assertEqual(sorted(b"condition_failed" in run.stderr for run in runs), [False, True, True, True])
        self.assertEqual([line["seq"] for line in self.db.lines("find", "--tag", "t:name")], [1, 2])


class NoDatabase(WeirctlTest):
    def test_only_adding_a_prefix_creates_one(self):
        self.assertIn("not_found", self.db.error("index-tags"))
        self.assertTrue(self.db.one("index-tags", "--prefix", "")["ready"])


class Scheduling(WeirctlTest):
    def test_an_entry_waits_is_moved_or_cancelled_and_lands_by_maintain(self):
        one = self.db.one("append", "s", "--at", FUTURE, "--key", "k", "--kind", "late", stdin="1\n")
        self.assertEqual((one["key"], one["due_at"]), ("k", "2999-01-01T00:00:00.000000Z"))
        self.assertIn("key_conflict", self.db.error("append", "s", "--at", PAST, "--key", "k", stdin="1\n"))
        for _ in range(2):
            others = self.db.lines("append", "s", "--at", FUTURE, "--idempotency-key", "i", stdin="2\n3\n")
        self.assertEqual(len(self.db.lines("scheduled")), 3)
        self.assertNotIn("landed", self.db.one("maintain"))
        self.db.one("scheduled", "k", "--at", PAST)
        self.assertEqual(self.db.lines("scheduled", others[0]["key"], "--cancel"), [])
        self.assertEqual(self.db.one("maintain")["landed"], 1)
        entry = self.db.one("read", "s")
        self.assertEqual((entry["id"], entry["kind"], entry["record"]), (one["id"], "late", 1))
        self.assertIn("has landed", self.db.error("scheduled", "k", "--cancel"))
        self.assertEqual(self.db.one("scheduled")["id"], others[1]["id"])

    def test_refuses_what_it_could_not_keep(self):
        self.assertIn("no condition", self.db.error("append", "s", "--at", PAST, "--expected-seq", 1, stdin="1\n"))
        self.assertIn("one record", self.db.error("append", "s", "--at", PAST, "--key", "k", stdin="1\n2\n"))
        self.assertIn("--at", self.db.error("append", "s", "--key", "k", stdin="1\n"))
        self.assertIn("KEY", self.db.error("scheduled", "--cancel"))
        self.assertEqual(self.db.lines("scheduled"), [])


if __name__ == "__main__":
    unittest.main()
