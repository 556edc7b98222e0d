"""A mirror of one source: exactly once, whole transactions, copies, checkpoints and holds."""

import contextlib
import signal
import unittest

from capture_harness import PAIR, CaptureTest, on_postgres, wait_until
from weirctl_harness import TIMEOUT_SECONDS, json_lines


class Mirrored(CaptureTest):
    """`self.source` captures `t`, and `self.db` mirrors it."""

    def setUp(self):
        super().setUp()
        self.source = self.database()
        self.source.capture("t")

    def carry(self, *words):
        self.source.sync(self.db)
        return self.db.mirror(*(words or ["t"]))

    def assert_equal_to_source(self):
        self.assert_clean(self.carry())
        self.assert_same(self.db.rows("t"), self.source.rows("t"))


class ExactlyOnce(Mirrored):
    def count_writes(self):
        self.db.script(f"CREATE TABLE t ({PAIR})", "CREATE TABLE writes (id integer)")
        for event in ("INSERT", "UPDATE"):
            self.db.trigger(f"on_{event}", f"AFTER {event} ON t", "INSERT INTO writes VALUES (NEW.id)")

    def write_in_units(self, units, rows):
        for first in range(1, units * rows, rows):
            self.source.fill("t", first + rows - 1, first)
            if not self.source.schema:
                self.source.output("capture")
        self.source.sync(self.db)

    def test_each_change_is_applied_once(self):
        self.source.fill("t", 3)
        self.assertEqual(self.carry(), {"changes": 3, "conflicts": 0, "unfit": 0, "incomplete": []})
        self.source.script("UPDATE t SET v = NULL WHERE id = 1", "DELETE FROM t WHERE id = 2")
        self.assertEqual([self.carry()["changes"] for _ in range(2)], [2, 0])
        self.assertEqual(self.db.rows("t"), [(1, None), (3, "v3")])
        self.assertTrue(self.db.one("verify")["ok"])

    def test_kills_lose_and_repeat_nothing(self):
        self.count_writes()
        self.write_in_units(4, 1500)
        for row in (1, 2500, 6000):
            with self.db.stalled("t", f"NEW.id = {row}", "mirror", "t", "--once"):
                pass
            self.assertIn(self.db.count("t"), range(0, row, 1500))
        self.assert_equal_to_source()
        self.assert_same(self.db.rows("writes"), self.source.rows("t", "id"))

    def test_mirrors_that_race_share_the_changes(self):
        self.count_writes()
        self.write_in_units(6, 1000)
        with contextlib.ExitStack() as stack:
            processes = [stack.enter_context(self.db.start("mirror", "t", "--once")) for _ in range(4)]
            results = [(*process.communicate(timeout=TIMEOUT_SECONDS), process.returncode) for process in processes]
        self.assertEqual([result[1:] for result in results], [(b"", 0)] * 4)
        self.assertEqual(sum(json_lines(result[0])[-1]["changes"] for result in results), 6000)
        self.assert_same(self.db.rows("writes"), self.source.rows("t", "id"))

    def test_mirrors_that_race_to_create_the_table_all_succeed(self):
        self.write_in_units(1, 10)
        with contextlib.ExitStack() as stack:
            for process in [stack.enter_context(self.db.start("mirror", "t", "--once")) for _ in range(4)]:
                self.assertEqual((process.communicate(timeout=TIMEOUT_SECONDS)[1], process.returncode), (b"", 0))
        self.assertEqual(self.db.rows("t"), self.source.rows("t"))

    def test_no_reader_sees_part_of_a_large_transaction(self):
        self.source.capture("u")
        self.carry("t", "u")
        self.source.do("BEGIN")
        self.source.fill("t", 6000)
        self.source.script("INSERT INTO u VALUES (1, 'last')", "COMMIT")
        self.source.sync(self.db)
        with self.db.stalled("u", "true", "mirror", "t", "u", "--once"):
            self.assertEqual((self.db.count("t"), self.db.count("u")), (0, 0))
        self.assertEqual(self.db.mirror("t", "u")["changes"], 6001)

    def test_a_transaction_that_has_arrived_in_part_waits_for_the_rest(self):
        self.carry()
        self.source.fill("t", 6000)
        window = self.scratch / "window"
        self.assertTrue(self.source.one("export", "--max-window-bytes", 100_000, "--out", window)["window_capped"])
        self.db.output("apply", window)
        self.assertIn(self.db.one("stat", self.source.stream())["count"], range(100, 6000))
        self.assertEqual((self.db.mirror("t")["changes"], self.db.count("t")), (0, 0))
        self.assert_equal_to_source()

    def test_it_runs_until_it_is_interrupted_and_outlasts_a_lost_connection(self):
        self.carry()
        with self.db.start("mirror", "t") as process:
            for number in (1, 2):
                self.source.do("INSERT INTO t VALUES (?, 'a')", number)
                self.source.sync(self.db)
                wait_until(lambda: self.db.count("t") == number, process)
                if self.db.schema and number == 1:
                    self.assertGreater(self.db.cut_connections(), 0)
            process.send_signal(signal.SIGINT)
            self.assertEqual(process.wait(TIMEOUT_SECONDS), 0)


class Copies(Mirrored):
    def test_a_table_that_no_source_has_sent_is_incomplete(self):
        self.assertEqual(self.carry("t", "absent")["incomplete"], ["absent"])
        self.assertEqual((list(self.db.columns("t")), self.db.columns("absent")), (["id", "v"], {}))

    def test_a_later_copy_removes_the_rows_that_it_did_not_bring(self):
        self.source.fill("t", 2500)
        self.carry()
        self.db.do("INSERT INTO t VALUES (9999, 'local')")
        self.source.alter("t", "DELETE FROM t WHERE id % 10 > 0")
        self.assert_clean(self.carry())
        self.assertEqual(self.db.rows("t"), [*self.source.rows("t"), (9999, "local")])

    @on_postgres
    def test_a_truncate_takes_the_rows_before_it_and_only_those_of_its_source(self):
        self.source.fill("t", 3)
        self.carry()
        self.db.do("INSERT INTO t VALUES (9, 'local')")
        self.source.transaction("INSERT INTO t VALUES (4, 'a')", "TRUNCATE t", "INSERT INTO t VALUES (2, 'b')")
        self.assert_clean(self.carry())
        self.assertEqual(self.db.rows("t"), [(2, "b"), (9, "local")])

    def test_a_source_without_new_images_cannot_be_mirrored(self):
        self.source.output("capture", "t", "--images", "old")
        self.source.fill("t", 1)
        self.source.sync(self.db)
        self.assertRegex(self.db.error("mirror", "t", "--once"), "invalid_argument.*new")

    def test_an_erased_change_leaves_the_table_incomplete_until_a_copy(self):
        self.source.fill("t", 2)
        self.source.output("erase", self.source.stream(), "--seq", self.source.entries()[0].seq)
        self.assertEqual((self.carry()["incomplete"], self.db.rows("t")), (["t"], [(2, "v2")]))
        self.source.output("capture", "t", "--copy")
        self.assert_equal_to_source()

    def test_a_new_mirror_needs_a_copy_once_the_first_is_trimmed(self):
        self.source.fill("t", 2)
        self.source.output("truncate", self.source.stream(), "--before", self.source.entries()[-1].seq)
        self.assertEqual((self.carry()["incomplete"], self.db.columns("t")), (["t"], {}))
        self.source.output("capture", "t", "--copy")
        self.assert_equal_to_source()

    def test_a_mirror_that_fell_behind_a_trim_fails_until_the_loss_is_accepted(self):
        self.carry()
        self.source.fill("t", 2)
        last = self.source.entries()[-1].seq
        self.source.sync(self.db)
        self.db.output("truncate", self.source.stream(), "--before", last)
        self.assertIn("trimmed", self.db.error("mirror", "t", "--once"))
        self.assertEqual(self.db.mirror("t", "--accept-loss")["incomplete"], ["t"])
        self.assertEqual((self.db.mirror("t")["incomplete"], self.db.rows("t")), (["t"], [(2, "v2")]))
        self.source.output("capture", "t", "--copy")
        self.assert_equal_to_source()


class Checkpoints(Mirrored):
    def setUp(self):
        super().setUp()
        self.source.fill("t", 2)
        self.carry()

    def test_each_table_has_its_own_so_the_list_may_change(self):
        self.source.capture("u")
        self.source.transaction("INSERT INTO u VALUES (1, 'a')", "INSERT INTO t VALUES (3, 'a')")
        self.assertEqual((self.carry()["changes"], self.db.columns("u")), (1, {}))
        self.source.do("INSERT INTO t VALUES (4, 'a')")
        self.assertEqual(self.carry("t", "u")["changes"], 2)
        self.assertEqual((self.db.count("t"), self.db.count("u")), (4, 1))

    def test_a_dropped_table_is_made_again(self):
        self.db.do("DROP TABLE t")
        self.assert_equal_to_source()

    def test_the_settings_of_a_table_are_fixed_until_it_is_removed(self):
        for words in (["t", "--prefix", "capture/"], ["t", "--source-column", "v"], ["u", "--into", "t"]):
            self.assertRegex(self.db.error("mirror", *words, "--once"), "invalid_argument.*remove")
        self.db.output("mirror", "t", "--remove")
        self.assertEqual((self.db.lines("holds"), self.db.count("t")), ([], 2))
        self.assert_clean(self.db.mirror("t", "--prefix", "capture/"))
        self.assertEqual(self.db.rows("t"), self.source.rows("t"))

    def test_retention_waits_for_the_mirror(self):
        self.assertIn("mirror/t", self.db.one("holds").values())
        self.db.output("policy", "capture/", "--max-entries", 0)
        self.source.fill("t", 5, first=3)
        self.source.sync(self.db)
        self.assertIn("mirror/t", str(self.db.one("maintain")["held_by"]))
        self.assert_equal_to_source()
        self.db.output("maintain")
        self.assertEqual(self.db.one("stat", self.source.stream())["count"], 0)
        self.source.do("DELETE FROM t WHERE id = 1")
        self.assert_equal_to_source()

    def test_lists_that_make_no_sense_are_refused(self):
        for words, cause in [([], "(?i)table"), (["t", "u", "--into", "w"], "--into"), (["t", "t"], "twice|once"),
                             (["t", "--on-conflict", "merge"], "--on-conflict"),
                             (["t", "--into", f"{self.db.weir}entries"], "weir's|own")]:
            self.assertRegex(self.db.error("mirror", *words, "--once"), cause)


if __name__ == "__main__":
    unittest.main()
