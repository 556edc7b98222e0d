"""append's options, and JSON that is not JSON Lines."""

import json
import unittest

from weirctl_harness import WeirctlTest, error_line


class Options(WeirctlTest):
    def test_kind_tags_and_headers_go_on_each_entry(self):
        self.db.lines("append", "--tag", "a", "--tag", "b,c", "--header", "url=x?y=1", "s", "--kind", "paid",
                      stdin="1\n2")
        self.assertEqual([(entry["kind"], entry["tags"], entry["headers"]) for entry in self.db.lines("read", "s")],
                         [("paid", ["a", "b,c"], {"url": "x?y=1"})] * 2)
        self.assertIn("NAME=VALUE", self.db.error("append", "s", "--header", "a", stdin="1"))
        self.assertIn("twice", self.db.error("append", "s", "--header", "a=1", "--header", "a=2", stdin="1"))

    def test_expected_seq_goes_on_from_batch_to_batch(self):
        self.assertEqual(len(self.db.lines("append", "s", "--expected-seq", 1, "--batch", 2, stdin="1\n2\n3")), 3)
        self.assertRegex(self.db.error("append", "s", "--expected-seq", 3, stdin="4"), "seq_conflict.*0 records")

    def test_a_keyed_run_that_stopped_is_finished_by_its_repeat(self):
        words = ("append", "s", "--idempotency-key", "k", "--batch", 2)
        self.assertIn("2 records were stored", self.db.error(*words, stdin="1\n2\n3\noops\n5"))
        receipts = self.db.lines(*words, stdin="1\n2\n3\n4\n5")
        self.assertEqual(self.db.lines(*words, stdin="1\n2\n3\n4\n5"), receipts)
        self.assertEqual(self.db.output("read", "s", "--raw"), b"1\n2\n3\n4\n5\n")
        self.assertIn("idempotency_conflict", self.db.error(*words, stdin="1\n2\n9\n4\n5"))


class Forms(WeirctlTest):
    def stored(self, text, *words):
        first = self.db.one("stat", "s")["head_seq"] if self.db.exists() else 0
        self.db.lines("append", "s", *words, stdin=text)
        return self.db.output("read", "s", "--raw", "--after", first).decode().splitlines()

    def test_values_over_several_lines_lose_only_their_white_space(self):
        values = [{"a": "é ]\"} \\", "n": [1, {}]}, [1, 2], "x", 12]
        compact = [json.dumps(value, separators=(",", ":")) for value in values]
        self.assertEqual(self.stored("\n".join(json.dumps(value, indent=2) for value in values)), compact)
        self.assertEqual(self.stored("\ufeff" + json.dumps(values, indent="\t").replace("\n", "\r\n")), compact)
        self.assertEqual(self.stored('1\n{\n "n": 1.50e+2\n}{"m": 123456789012345678901}'),
                         ["1", '{"n":1.50e+2}', '{"m":123456789012345678901}'])
        self.assertEqual(self.stored("[\n]\n"), [])

    def test_an_option_says_what_an_array_is(self):
        self.assertEqual(self.stored("[1, 2]"), ["[1, 2]"])
        self.assertEqual(self.stored("\ufeff[1, [2]]\n[3] 4", "--each"), ["1", "[2]", "3", "4"])
        self.assertEqual(self.stored("[1,\n2]", "--whole"), ["[1,2]"])
        self.assertIn("one of", self.db.error("append", "s", "--each", "--whole"))

    def test_an_array_may_be_larger_than_a_record(self):
        text = json.dumps(["x" * 1_000_000] * 17)
        self.assertIn("--each", self.db.error("append", "s", stdin=text))
        self.assertEqual(len(self.db.lines("append", "s", "--each", stdin=text)), 17)

    def test_a_first_line_that_was_cut_off_stores_nothing(self):
        self.assertRegex(self.db.error("append", "s", stdin="[1,2,34\n[3,4]\n"), "line 1: malformed.*0 records")

    def test_a_broken_array_stops_at_its_line(self):
        for text, cause in (("[\n1,\n23", "line 3.*ends inside"), ("[\n1\n2]", "line 3.*comma is missing"),
                            ("[\n1,\n]", "line 3.*trailing comma"), ("[\n1,\n[1 2]]", "line 3: malformed"),
                            ('[\n1,\n{"a\n": 1}]', "line 3: malformed"), ("[\n1,,\n2]", "line 2: malformed"),
                            ('1\n{"cut": \n2\n', "line 2: malformed"),
                            ('[1,\n{\n"a": 1\n"b": 2\n}]', "line 4: malformed")):
            with self.subTest(text):
                self.assertRegex(error_line(self.db.run("append", "s", stdin=text)), f"{cause}.*1 record was stored")


if __name__ == "__main__":
    unittest.main()
