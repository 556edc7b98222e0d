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
        self.work()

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

    def work(self):
        subprocess.run([MEMBER, "refuse", self.db.location, self.db.schema or ""], check=True, timeout=TIMEOUT_SECONDS)

    def test_waits_until_the_group_has_caught_up(self):
        self.assertEqual(self.db.one("consumer-group", "g", "--wait", 0)["lag"], 0)
        self.db.lines("append", "s", stdin="1\n")
        self.assertIn("not caught up", self.db.error("consumer-group", "g", "--wait", 0))
        self.work()
        self.assertEqual(self.db.one("consumer-group", "g", "--wait", 30)["lag"], 0)

    def test_a_mistake_on_the_command_line_exits_with_2_unless_it_was_released_with_1(self):
        for words in (["--prefix", "s"], ["--history", "keep"], ["--take-over"], ["--remove", "--wait", 0]):
            self.assertEqual(self.db.run("consumer-group", "g", *words).returncode, 2, words)
        for words in ([], ["--remove", "--retry", "all"]):
            self.assertEqual(self.db.run("consumer-group", "g", *words).returncode, 1, words)

    def test_changes_the_filter_only_with_a_choice_about_history(self):
        self.db.lines("append", "t", stdin="1\n")
        self.assertIn("--history", self.db.error("consumer-group", "g", "--prefix", "s"))
        self.assertIn("keep", self.db.error("consumer-group", "g", "--prefix", "s", "--history", "all"))
        self.assertIn("--prefix", self.db.error("consumer-group", "g", "--history", "keep"))
        kept = self.db.one("consumer-group", "g", "--prefix", "s", "--kind", "k", "--history", "keep")
        self.assertEqual((kept["prefix"], kept["kinds"], kept["lag"], kept["dead_letters"]), ("s", ["k"], 1, 2))
        again = self.db.one("consumer-group", "g", "--any-kind", "--history", "replay")
        self.assertEqual((again["prefix"], again.get("kinds"), again["lag"], again["dead_letters"]), ("s", None, 3, 0))

    def test_rebuilds_and_takes_over(self):
        built = self.db.one("consumer-group", "h", "--rebuild", "g", "--prefix", "t")
        self.assertEqual((built["rebuilds"], built["prefix"], len(built["partitions"])), ("g", "t", 2))
        self.assertIn("--wait", self.db.error("consumer-group", "h", "--take-over"))
        self.assertIn("failures", self.db.error("consumer-group", "h", "--take-over", "--wait", 0))
        self.db.one("consumer-group", "g", "--rewind", "now")
        self.assertNotIn("rebuilds", self.db.one("consumer-group", "h", "--take-over", "--wait", 30))
        self.assertEqual(self.db.one("consumers")["group"], "h")


if __name__ == "__main__":
    unittest.main()
