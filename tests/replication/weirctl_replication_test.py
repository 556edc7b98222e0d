"""weirctl export, apply, sync and the site verbs."""

import contextlib
import json
import random
import shutil
import subprocess
import unittest

from weirctl_harness import BACKEND, EARTHQUAKES, WeirctlTest

QUAKES = EARTHQUAKES.read_bytes().splitlines(keepends=True)
REQUESTS = [
    {"ops": [{"op": "write", "kind": "station", "key": "north", "doc": {"depth": 1}},
             {"op": "append", "stream": "log", "record": "opened"}]},
    {"ops": [{"op": "write", "kind": "station", "key": "north", "doc": {"depth": 2}, "expected_version": 1}]},
]


def to(database):
    return ["--to", database.location, *(["--to-schema", database.schema] if database.schema else [])]


class Replication(WeirctlTest):
    def setUp(self):
        super().setUp()
        self.window = self.scratch / "window"

    def test_capped_windows_make_a_replica(self):
        self.db.lines("append", "quakes", "--batch", 20, stdin=b"".join(QUAKES[:200]))
        replica = self.database()
        since, rows, windows = 0, 0, 0
        while True:
            done = self.db.one("export", "--since", since, "--max-window-bytes", 40000, "--chunk-bytes", 8192,
                               "--out", self.window)
            self.assertEqual(list(done), ["watermark", "position", "window_capped", "rows", "chunks", "window_bytes"])
            self.assertEqual(done["window_bytes"], self.window.stat().st_size)
            applied = replica.one("apply", self.window)
            self.assertEqual((applied["watermark"], applied["rows"]), (done["watermark"], done["rows"]))
            self.assertEqual(replica.one("apply", stdin=self.window.read_bytes())["rows"], 0)
            rows, windows = rows + done["rows"], windows + 1
            since = done["position"] if windows % 2 else done["watermark"]
            if not done["window_capped"]:
                break
        self.assertEqual((rows, applied["consistent"]), (200, True))
        self.assertGreater(windows, 2)
        self.assertEqual(replica.output("read", "quakes"), self.db.output("read", "quakes"))
        site = self.db.one("site")["site"]
        self.assertEqual(replica.one("site", "--source", site)["watermark"], 10)

    def test_bad_input_gets_one_clear_line(self):
        self.db.lines("append", "quakes", "--batch", 10, stdin=b"".join(QUAKES[:30]))
        self.db.one("export", "--chunk-bytes", 4096, "--out", self.window)
        whole = self.window.read_bytes()
        first_chunk = 24 + int.from_bytes(whole[8:12], "little")
        replica = self.database()
        for data, cause in [(b"", "empty"), (QUAKES[0], "not a chunk"), (whole[:100], "cut short"),
                            (whole[:99] + bytes([whole[99] ^ 1]) + whole[100:], "checksum")]:
            self.assertIn(cause, replica.error("apply", stdin=data))
        self.assertFalse(replica.exists())
        self.assertIn("has applied version 0", replica.error("apply", stdin=whole[first_chunk:]))
        self.assertIn("final chunk", replica.error("apply", stdin=whole[:first_chunk]))
        self.assertIn("prefix", replica.error("apply", "--allowed-prefix", "mine/", self.window))
        self.assertIn("expected", replica.error("apply", "--site", replica.one("site")["site"], self.window))
        self.assertIn("beyond", self.db.error("export", "--since", 4, "--out", self.window))
        self.assertIn("4096", self.db.error("export", "--chunk-bytes", 10, "--out", self.window))
        self.assertEqual(self.window.read_bytes(), whole)
        self.assertEqual(list(self.scratch.glob("*.partial")), [])

    def test_sync_reports_a_loss_and_acknowledges_a_hold(self):
        replica = self.database()
        self.db.lines("append", "s", stdin="1\n")
        self.assertIsNone(self.db.one("sync", *to(replica))["hold"])
        self.db.lines("append", "s", stdin="2\n3\n")
        self.db.lines("truncate", "s", "--before", 3)
        self.assertIn("removed", self.db.error("sync", *to(replica)))
        done = self.db.run("sync", *to(replica), "--accept-loss", "--hold", "central", "--register")
        self.assertEqual((json.loads(done.stdout)["hold"], done.stderr.count(b"\n")), ("central", 1))
        self.assertEqual(replica.output("read", "s", "--raw", "--accept-loss"), b"1\n3\n")

    def test_sync_refuses_a_named_hold_that_does_not_exist(self):
        replica = self.database()
        self.db.lines("append", "s", stdin="1\n")
        self.assertIn("--register", self.db.error("sync", *to(replica), "--hold", "centarl"))
        self.assertEqual(self.db.one("sync", *to(replica))["rows"], 1)

    def test_a_stream_is_handed_over(self):
        replica = self.database()
        self.db.lines("append", "s", stdin="1\n")
        self.db.one("sync", *to(replica))
        self.assertIn("another site", replica.error("append", "s", stdin="2\n"))
        self.db.one("hand-over", "s", "--to-site", replica.one("site")["site"])
        self.db.one("sync", *to(replica))
        self.assertEqual(replica.one("append", "s", stdin="2\n")["seq"], 2)

    def test_a_copied_file_follows_its_original(self):
        original, copy = self.database("sqlite"), self.database("sqlite")
        original.lines("append", "s", stdin="1\n")
        shutil.copy(original.location, copy.location)
        original.lines("append", "s", stdin="2\n")
        self.assertIn("reset", original.error("sync", *to(copy)))
        self.assertIn("database itself", original.error("export", "--out", original.location))
        copy.one("reset-site", "--follow-original")
        self.assertEqual(original.one("sync", *to(copy))["rows"], 1)

    def copy_with_kills(self, source, target, dice):
        """Kills `apply` at random places in a window and `sync` at random times, then lets a `sync` finish."""
        source.one("export", "--chunk-bytes", 16384, "--out", self.window)
        whole = self.window.read_bytes()
        reached = []
        for share in (2, 3, 4, 5):
            with target.start("apply") as process:
                # The write returns when all but a pipe's worth is taken, so the kill lands in the middle of the work.
                process.stdin.write(whole[:len(whole) * share // 8 + dice.randrange(30000)])
                process.stdin.flush()
            reached.append(target.one("stat", "quakes")["head_seq"])
        for _ in range(4):
            with source.start("sync", *to(target), "--chunk-bytes", dice.randrange(4096, 20000)) as process:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(dice.uniform(0.02, 0.2))
            reached.append(target.one("stat", "quakes")["head_seq"])
        self.assertEqual(reached, sorted(reached))
        self.assertTrue(0 < reached[3] < 1700, reached)
        self.assertEqual([head % 50 for head in reached], [0] * len(reached))
        self.assertTrue(source.one("sync", *to(target))["consistent"])

    def test_there_and_back_with_kills_reproduces_the_namespace(self):
        source, middle, copy = self.database("sqlite"), self.database(BACKEND), self.database("sqlite")
        source.lines("batch", stdin="".join(json.dumps(request) + "\n" for request in REQUESTS))
        source.lines("append", "quakes", "--batch", 50, stdin=b"".join(QUAKES[:1700]))
        source.lines("append", "large", stdin=json.dumps("x" * 100000))
        dice = random.Random(5)
        self.copy_with_kills(source, middle, dice)
        self.copy_with_kills(middle, copy, dice)
        self.assertEqual(source.one("get", "station", "north")["version"], 2)
        for words in [("read", "quakes"), ("read", "large"), ("read", "log"), ("get", "station", "north")]:
            self.assertEqual(copy.output(*words), source.output(*words), words)
        self.assertEqual(*([(change["version"], change.get("seq")) for change in database.lines("feed")]
                           for database in (source, copy)))
        copy.lines("verify")


if __name__ == "__main__":
    unittest.main()
