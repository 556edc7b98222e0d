"""weirctl consumers and consumer-group, on a group that the member program has worked on."""

import subprocess
import unittest
from pathlib import Path

from weirctl_harness import TIMEOUT_SECONDS, WEIRCTL, WeirctlTest

MEMBER = Path(WEIRCTL).resolve().parents[2] / "tests/consumers/member"


class Consumers(WeirctlTest):
    def setUp(self):
        super().setUp()
        self.db.lines("append", "s", stdin='"fine"\n"poison"\n"poison"\n')
        self.assertEqual(self.db.lines("consumers"), [])
        subprocess.run([MEMBER, "refuse", self.db.location, self.db.schema or ""], check=True, timeout=TIMEOUT_SECONDS)

    def test_shows_the_lag_and_the_last_error(self):
        [unread, _] = self.db.lines("append", "s", stdin="1\n2\n")
        status = self.db.one("consumers")
        self.assertEqual((status["group"], status["lag"], status["dead_letters"]), ("g", 2, 2))
        self.assertEqual(status["oldest_unread"], unread["created_at"])
        self.assertEqual(status["last_error"]["reason"], "callback_failed")
        self.assertEqual(sorted(partition["lag"] for partition in status["partitions"]), [0, 2])
        self.assertIn("does not exist", self.db.error("consumers", "none"))

    def test_lists_retries_and_discards_failures(self):
        first, second = self.db.lines("consumers", "g", "--failures")
        self.assertEqual((first["outcome"], first["stream"], first["seq"]), ("dead_letter", "s", 2))
        self.assertEqual(self.db.one("consumer-group", "g", "--discard", first["id"])["dead_letters"], 1)
        self.assertIn("no failure", self.db.error("consumer-group", "g", "--retry", first["id"]))
        self.db.one("consumer-group", "g", "--retry", "all")
        self.assertEqual(self.db.one("consumers", "g", "--failures"), second | {"retrying": True})

    def test_rewinds_and_removes(self):
        self.assertEqual(self.db.one("consumer-group", "g", "--rewind", "beginning")["lag"], 3)
        self.assertEqual(self.db.one("consumer-group", "g", "--rewind", "now")["lag"], 0)
        self.assertEqual(self.db.one("consumer-group", "g", "--rewind", 0)["lag"], 3)
        self.assertIn("cursor", self.db.error("consumer-group", "g", "--rewind", "yesterday"))
        self.assertIn("one of", self.db.error("consumer-group", "g"))
        self.assertEqual(self.db.lines("consumer-group", "g", "--remove"), [])
        self.assertEqual(self.db.lines("consumers"), [])


if __name__ == "__main__":
    unittest.main()
