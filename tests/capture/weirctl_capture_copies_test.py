"""The copy of a table's rows, and what calls for another: gaps and `alter`. On both databases."""

import concurrent.futures
import random
import threading
import unittest

from capture_harness import PAIR, CaptureTest
from weirctl_harness import error_line, json_lines

COPY = ["table.shape", "row.copy", "table.copied"]


class FirstCopy(CaptureTest):
    def assert_entries_tell_one_story(self):
        """Each old image and each copy agrees with the entries before it, and they add up to the table."""
        rows, known = {}, set()
        for entry in self.db.entries():
            if entry.kind.startswith("row."):
                key = entry.record["key"]["id"]
                if key in known:
                    before = entry.record["new"] if entry.kind == "row.copy" else entry.record.get("old")
                    self.assertEqual(rows.get(key), before, entry)
                known.add(key)
                rows[key] = entry.record.get("new")
        self.assert_same([(key, row["v"]) for key, row in sorted(rows.items()) if row], self.db.rows("t"))

    def test_each_row_is_copied_once_whatever_its_key(self):
        self.db.do(f"CREATE TABLE t (a text, b {self.db.blob}, c double precision, PRIMARY KEY (c, a, b))")
        self.db.do("BEGIN")
        for number in range(2500):
            self.db.do("INSERT INTO t VALUES (?, ?, ?)", ["", "a", "B", "é'", "10"][number % 5],
                       (number // 5).to_bytes(2, "little"), 0.1 + 0.2 * (number % 3))
        self.db.do("COMMIT")
        keys = [str(change) for change in self.db.changes("t")]
        self.assertEqual((len(keys), len(set(keys))), (2500, 2500))
        self.assert_mirrors("t")

    def test_it_takes_its_place_among_live_changes(self):
        self.db.do(f"CREATE TABLE t ({PAIR})")
        self.db.fill("t", 6000, values="i * 10, 'v'")
        begun, done = threading.Barrier(3), threading.Event()

        def write(client, half):
            dice = random.Random(half)
            keys = list(range(10 + 10 * half, 60_001, 20))
            begun.wait()
            for number in range(1, 3000):
                key = keys.pop(dice.randrange(len(keys)))
                if number % 4 == 0:
                    client.do("DELETE FROM t WHERE id = ?", key)
                elif number % 4 == 1:
                    client.do("UPDATE t SET id = ? WHERE id = ?", 60_001 + 4 * half - key, key)
                else:
                    client.do("UPDATE t SET v = v || ? WHERE id = ?", str(number), key)
                    keys.append(key)
                if done.wait(0.001):
                    break

        with concurrent.futures.ThreadPoolExecutor() as pool:
            writers = [pool.submit(write, self.db.connect(), half) for half in (0, 1)]
            try:
                begun.wait()
                self.db.output("capture", "t")
            finally:
                done.set()
        for writer in writers:
            writer.result()
        self.assert_entries_tell_one_story()
        self.assert_mirrors("t")

    def test_it_goes_on_after_a_kill(self):
        self.db.capture("u")
        self.db.do(f"CREATE TABLE t ({PAIR})")
        self.db.fill("t", 6000)
        with self.db.stalled(f"{self.db.weir}entries", "NEW.seq = 2500", "capture", "t"):
            pass
        self.db.script("UPDATE t SET v = 'changed' WHERE id % 100 = 0", "DELETE FROM t WHERE id % 100 = 1",
                       "UPDATE t SET id = -id WHERE id = 5998", "UPDATE t SET id = 7000 WHERE id = 2")
        self.assert_entries_tell_one_story()
        self.db.seen.clear()
        entries = [entry for entry in self.db.entries() if entry.record["table"] == "t"]
        self.assertEqual([entry.kind for entry in entries if entry.kind.startswith("table.")],
                         ["table.shape", "table.copied"])
        copied = [entry.record["key"]["id"] for entry in entries if entry.kind == "row.copy"]
        self.assertEqual(len(copied), len(set(copied)))
        self.assert_mirrors("t")

    def test_a_reset_site_starts_a_new_stream_with_a_new_copy(self):
        self.db.capture("t")
        self.db.do("INSERT INTO t VALUES (1, 'a')")
        old = self.db.one("capture")["stream"]
        new = f"capture/{self.db.one('reset-site')['site']}"
        self.assertEqual(self.db.one("capture")["stream"], new)
        kinds = {stream: [line["kind"] for line in self.db.lines("read", stream) if line["kind"] != "capture.end"]
                 for stream in (old, new)}
        self.assertEqual(kinds, {old: ["table.shape", "table.copied", "row.insert"], new: COPY})


class Altered(CaptureTest):
    def setUp(self):
        super().setUp()
        self.db.capture("t", f"{PAIR}, secret text", "--exclude", "secret")
        self.db.do("INSERT INTO t VALUES (1, 'a', 'hunter2')")


class Alter(Altered):
    def test_staged_changes_keep_their_old_shape_and_there_is_no_gap(self):
        entries = self.db.entries("t", "--alter", "ALTER TABLE t ADD w integer DEFAULT 7")
        self.assertEqual([entry.kind for entry in entries], ["row.insert", *COPY])
        self.assertEqual([entries[0].record["new"], entries[2].record["new"]],
                         [{"id": 1, "v": "a"}, {"id": 1, "v": "a", "w": 7}])
        self.db.do("UPDATE t SET w = 8")
        self.assertEqual([entry.record["new"] for entry in self.db.entries()], [{"id": 1, "v": "a", "w": 8}])

    def test_columns_are_renamed_and_dropped(self):
        self.assertEqual(self.db.entries("t", "--alter", "ALTER TABLE t RENAME v TO w")[2].record["new"],
                         {"id": 1, "w": "a"})
        self.assertEqual(self.db.kinds("t", "--alter", "ALTER TABLE t DROP COLUMN w"), COPY)
        self.db.do("INSERT INTO t VALUES (2, 'b')")
        self.assertEqual([entry.record["new"] for entry in self.db.entries()], [{"id": 2}])

    def test_the_statement_reaches_the_database_as_it_is(self):
        text = "@entries :x ? $1 %s {}; --"
        entries = self.db.entries("t", "--alter", f"ALTER TABLE t ADD w text DEFAULT '{text}'")
        self.assertEqual(entries[2].record["new"]["w"], text)

    def test_a_statement_that_fails_or_leaves_nothing_to_capture_changes_nothing(self):
        for statement, cause in [("ALTER TABLE t DROP COLUMN absent", "absent"), ("DROP TABLE t", r"\bt\b"),
                                 ("ALTER TABLE t RENAME secret TO renamed", "secret")]:
            self.assertRegex(self.db.error("capture", "t", "--alter", statement), cause)
        self.db.do("UPDATE t SET v = 'b', secret = 'c'")
        self.assertEqual(self.db.kinds(), ["row.insert", "row.update"])


class Gaps(Altered):
    def assert_gap_stays_open(self):
        for _ in range(2):
            done = self.db.run("capture")
            self.assertEqual((done.returncode, b"gap" in done.stderr), (1, True), done.stderr)
            self.assertTrue(json_lines(done.stdout)[0]["gap"])
        done = self.db.run("verify")
        self.assertIn("damage", error_line(done))
        self.assertEqual([line["damage"] for line in json_lines(done.stdout)[:-1]], ["broken_capture"])
        entries = self.db.stored()
        self.assertEqual([entry.kind for entry in entries if entry.kind.startswith("table.")], ["table.gap"])
        self.assertNotIn("hunter2", str(entries))

    def test_an_added_column_is_a_gap_and_writes_go_on(self):
        self.db.script("ALTER TABLE t ADD w integer DEFAULT 7", "INSERT INTO t VALUES (2, 'b', 'hunter2', 8)")
        self.assert_gap_is_mended("t")
        self.assert_clean(self.db.mirror("t", "--into", "u"))
        self.assertEqual(self.db.rows("u"), [(1, "a", 7), (2, "b", 8)])
        self.assertTrue(self.db.one("verify")["ok"])

    def test_a_renamed_column_is_a_gap_and_writes_go_on(self):
        self.db.script("ALTER TABLE t RENAME v TO w", "ALTER TABLE t RENAME id TO k",
                       "INSERT INTO t VALUES (2, 'b', 'c')", "UPDATE t SET w = 'c'", "DELETE FROM t WHERE k = 1")
        self.assert_gap_is_mended("t")
        self.db.do("UPDATE t SET w = 'd'")
        self.assertEqual([entry.record["new"] for entry in self.db.entries()], [{"k": 2, "w": "d"}])

    def test_a_new_unique_index_is_a_gap_only_where_replace_can_use_it(self):
        self.db.do("CREATE UNIQUE INDEX by_v ON t (v)")
        if self.db.schema:
            self.assertEqual(self.db.kinds(), ["row.insert"])
        else:
            self.assert_gap_is_mended("t")

    def test_a_plain_index_and_other_tables_are_no_gap(self):
        self.db.script("CREATE INDEX by_v ON t (v)", f"CREATE TABLE u ({PAIR})", "ANALYZE t",
                       "VACUUM FULL t" if self.db.schema else "VACUUM")
        self.assertEqual(self.db.kinds(), ["row.insert"])

    def test_a_mirror_ends_right_after_writes_without_triggers(self):
        self.db.mirror("t", "--into", "u")
        self.db.drop_triggers("t")
        self.db.script("DELETE FROM t", "INSERT INTO t VALUES (2, 'b', 'c')")
        self.assertIn(b"broken_capture", self.db.run("verify").stdout)
        self.assert_gap_is_mended("t")
        self.assert_clean(self.db.mirror("t", "--into", "u"))
        self.assertEqual(self.db.rows("u"), [(2, "b")])

    def test_the_gap_of_a_dropped_table_stays_open_until_it_is_back(self):
        self.db.do("DROP TABLE t")
        self.assert_gap_stays_open()
        self.assertEqual(self.db.mirror("t", "--into", "u")["incomplete"], ["u"])
        self.assertEqual(self.db.rows("u"), [(1, "a")])
        self.db.script(f"CREATE TABLE t ({PAIR}, secret text)", "INSERT INTO t VALUES (2, 'b', 'c')")
        self.assertEqual(self.db.kinds(), COPY)
        self.assert_clean(self.db.mirror("t", "--into", "u"))
        self.assertEqual(self.db.rows("u"), [(2, "b")])

    def test_a_renamed_table_keeps_working_and_its_capture_can_be_removed(self):
        self.db.script("ALTER TABLE t RENAME TO u", "INSERT INTO u VALUES (2, 'b', 'hunter2')")
        self.assert_gap_stays_open()
        self.assertEqual(self.db.lines("capture", "t", "--remove"), [])
        self.db.do("DELETE FROM u")
        self.assertEqual(self.db.triggers("u"), [])
        self.assertTrue(self.db.one("verify")["ok"])

    def test_a_table_that_has_lost_its_key_does_not_stop_the_others(self):
        self.db.capture("u")
        self.db.script("DROP TABLE t", "CREATE TABLE t (id integer, secret text)", "INSERT INTO u VALUES (5, 'e')")
        self.assert_gap_stays_open()
        self.db.mirror("u", "--into", "w")
        self.assertEqual(self.db.rows("w"), [(5, "e")])

    def test_a_renamed_secret_is_not_captured_under_its_new_name(self):
        self.db.script("ALTER TABLE t RENAME secret TO renamed", "INSERT INTO t VALUES (2, 'b', 'hunter2')")
        self.assert_gap_stays_open()
        entries = self.db.entries("t", "--exclude", "renamed")
        self.assertEqual([entry.record["new"] for entry in entries if entry.kind == "row.copy"],
                         [{"id": 1, "v": "a"}, {"id": 2, "v": "b"}])
        self.assertTrue(self.db.one("verify")["ok"])

    def test_a_renamed_secret_is_not_captured_when_another_column_takes_its_name(self):
        self.db.script("ALTER TABLE t RENAME secret TO former", "ALTER TABLE t ADD secret text",
                       "INSERT INTO t VALUES (2, 'b', 'hunter2', 'hunter2')")
        self.assert_gap_stays_open()
        for words in (["t"], ["t", "--exclude", "secret"], ["t", "--copy"], ["t", "--images", "new"]):
            self.assertEqual(self.db.run("capture", *words).returncode, 1, words)
        entries = self.db.entries("t", "--exclude", "secret", "--exclude", "former")
        self.assertEqual([entry.record["new"] for entry in entries if entry.kind == "row.copy"],
                         [{"id": 1, "v": "a"}, {"id": 2, "v": "b"}])
        self.assertNotIn("hunter2", str(entries))


if __name__ == "__main__":
    unittest.main()
