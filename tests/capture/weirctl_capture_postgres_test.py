"""What triggers can get wrong on PostgreSQL."""

import concurrent.futures
import io
import subprocess
import unittest

from capture_harness import PAIR, CaptureTest, on_postgres, wait_until
from weirctl_harness import TIMEOUT_SECONDS, json_lines


@on_postgres
class Transactions(CaptureTest):
    def setUp(self):
        super().setUp()
        self.db.capture("t")
        self.other = self.db.connect()

    def units(self):
        """The keys of the new entries, cut at each tag `ends`."""
        self.db.output("capture")
        units = [[]]
        for entry in self.db.stored():
            units[-1] += [entry.record["key"]["id"]] if entry.kind.startswith("row.") else []
            units += [[]] if entry.ends else []
        self.assertEqual(units.pop(), [])
        return units

    def test_transactions_that_interleave_are_told_apart_across_savepoints(self):
        self.other.script("BEGIN", "INSERT INTO t VALUES (1, 'a')")
        self.db.transaction("INSERT INTO t VALUES (2, 'a')", "SAVEPOINT s", "INSERT INTO t VALUES (3, 'a')")
        self.other.script("SAVEPOINT s", "INSERT INTO t VALUES (4, 'a')", "RELEASE s", "COMMIT")
        self.other.do("INSERT INTO t VALUES (5, 'a')")
        self.assertEqual(self.units(), [[2, 3], [1, 4], [5]])

    def test_a_writer_that_resets_its_settings_loses_nothing_but_makes_two_units(self):
        self.db.transaction("INSERT INTO t VALUES (1, 'a')", "RESET ALL", "INSERT INTO t VALUES (2, 'a')")
        self.assertEqual(self.units(), [[1], [2]])

    def test_the_transaction_that_began_first_and_wrote_a_row_last_wins(self):
        self.db.fill("t", 2)
        self.other.script("BEGIN", "UPDATE t SET v = 'first' WHERE id = 1")
        self.db.do("UPDATE t SET v = 'second' WHERE id = 2")
        self.other.script("UPDATE t SET v = 'first' WHERE id = 2", "COMMIT")
        self.assert_mirrors("t")

    def test_an_open_transaction_holds_up_no_drain_and_is_not_passed_over(self):
        self.other.script("BEGIN", "INSERT INTO t VALUES (1, 'a')")
        self.db.do("INSERT INTO t VALUES (2, 'a')")
        self.assertEqual(self.units(), [[2]])
        self.other.do("COMMIT")
        self.assertEqual(self.units(), [[1]])

    def test_start_waits_for_an_open_writer_and_copies_its_row(self):
        self.db.do(f"CREATE TABLE u ({PAIR})")
        self.other.script("BEGIN", "INSERT INTO u VALUES (1, 'a')")
        with self.db.start("capture", "u") as process:
            wait_until(lambda: self.db.do("SELECT FROM pg_locks WHERE relation = 'u'::regclass AND NOT granted"),
                       process)
            self.other.do("COMMIT")
            self.assertEqual(process.wait(TIMEOUT_SECONDS), 0)
        self.assertEqual(self.db.changes(), [("copy", 1)])

    def test_a_copy_gives_way_to_a_locked_row_and_goes_on_later(self):
        self.db.do(f"CREATE TABLE u ({PAIR})")
        self.db.fill("u", 2500)
        self.other.script("BEGIN", "SELECT FROM u WHERE id = 1500 FOR UPDATE")
        self.assertEqual([line["copying"] for line in self.db.lines("capture", "u")], [False, True])
        self.assertEqual(self.db.mirror("u", "--into", "u_mirror")["incomplete"], ["u_mirror"])
        self.assertEqual(self.db.count("u_mirror"), 1000)
        self.other.script("UPDATE u SET v = 'new' WHERE id IN (1, 1500)", "UPDATE u SET id = -id WHERE id = 2400",
                          "UPDATE u SET id = 3000 WHERE id = 2", "DELETE FROM u WHERE id = 1501")
        self.assertTrue(self.db.lines("capture")[1]["copying"])
        self.other.do("COMMIT")
        self.assert_mirrors("u")

    def test_the_gap_of_a_table_that_is_in_use_stays_open(self):
        self.db.do("ALTER TABLE t ADD w text")
        self.other.script("BEGIN", "INSERT INTO t VALUES (1, 'a', 'b')")
        done = self.db.run("capture")
        self.assertEqual((done.returncode, "gap" in json_lines(done.stdout)[0]), (1, True))
        self.other.do("COMMIT")
        self.assert_mirrors("t")

    def test_serializable_writers_of_different_rows_do_not_fail_each_other(self):
        for number, client in enumerate((self.db.client, self.other)):
            client.script("BEGIN ISOLATION LEVEL SERIALIZABLE", f"INSERT INTO t VALUES ({number}, 'a')")
        for number, client in enumerate((self.db.client, self.other)):
            client.do(f"INSERT INTO t VALUES ({number + 2}, 'a')")
        for client in (self.db.client, self.other):
            client.do("COMMIT")
        self.assertEqual(self.units(), [[0, 2], [1, 3]])

    def test_writers_that_contend_for_rows_keep_the_order_of_each(self):
        self.db.fill("t", 3, values="i, '0'")

        def write(client, first):
            for _ in range(50):
                client.transaction(*(f"UPDATE t SET v = v::int + 1 WHERE id = {key}" for key in range(first, 4)))

        with concurrent.futures.ThreadPoolExecutor() as pool:
            writers = [pool.submit(write, self.db.connect(), first) for first in (1, 2, 3)]
            entries = self.db.entries() + self.db.entries()
        for writer in writers:
            writer.result()
        rows = [entry.record["new"] for entry in entries + self.db.entries()]
        for key in (1, 2, 3):
            self.assertEqual([int(row["v"]) for row in rows if row["id"] == key], list(range(50 * key + 1)))


@on_postgres
class Statements(CaptureTest):
    def test_copy_merge_and_truncate_are_captured(self):
        self.db.capture("t")
        self.db.client.connection.cursor().copy_expert("COPY t FROM STDIN", io.StringIO("1\ta\n2\tb\n"))
        self.db.do("MERGE INTO t USING (VALUES (1), (2), (3)) s(id) ON t.id = s.id WHEN MATCHED AND s.id = 1 THEN "
                   "DELETE WHEN MATCHED THEN UPDATE SET v = 'c' WHEN NOT MATCHED THEN INSERT VALUES (s.id, 'd')")
        self.assertCountEqual(self.db.changes(),
                              [("insert", 1), ("insert", 2), ("delete", 1), ("update", 2), ("insert", 3)])
        self.db.do("TRUNCATE t")
        self.assertEqual([entry[1:3] for entry in self.db.entries()], [("table.truncate", {"table": "t"})])

    def test_a_replica_session_is_captured_and_triggers_that_were_off_are_a_gap(self):
        self.db.capture("t")
        self.db.script("SET session_replication_role = replica", "INSERT INTO t VALUES (1, 'a')", "TRUNCATE t")
        self.assertEqual(self.db.kinds(), ["row.insert", "table.truncate"])
        self.db.script("ALTER TABLE t DISABLE TRIGGER ALL", "INSERT INTO t VALUES (2, 'b')",
                       "ALTER TABLE t ENABLE TRIGGER ALL")
        self.assert_gap_is_mended("t")
        self.assert_mirrors("t")

    def test_a_trigger_that_changes_this_row_or_a_later_one_leaves_no_stale_image(self):
        self.db.capture("t")
        for name in ("!first", "~last"):
            self.db.trigger(name, "AFTER INSERT ON t", "UPDATE t SET v = v || '+' WHERE id IN (NEW.id, NEW.id + 1); "
                            "DELETE FROM t WHERE id = NEW.id + 10; UPDATE t SET id = -id WHERE id = NEW.id + 20")
        self.db.trigger("!revive", "AFTER DELETE ON t", "INSERT INTO t VALUES (OLD.id, 'revived')", "OLD.id = 50")
        self.db.script("INSERT INTO t VALUES (1, 'a'), (2, 'b'), (11, 'c'), (22, 'd'), (50, 'e')",
                       "DELETE FROM t WHERE id = 50")
        self.assertEqual(self.db.rows("t"), [(-22, "d"), (1, "a++"), (2, "b++++"), (50, "revived++")])
        self.assertCountEqual(self.db.one("capture")["other_triggers"], ["!first", "!revive", "~last"])
        self.assert_mirrors("t")

    def test_keys_that_shift_within_a_statement_end_right(self):
        self.db.capture("t")
        self.db.fill("t", 5)
        self.db.do("UPDATE t SET id = id - 1")
        self.assert_mirrors("t")
        self.db.do("WITH gone AS (DELETE FROM t WHERE id = 2 RETURNING id) INSERT INTO t SELECT id, 'back' FROM gone")
        self.assert_mirrors("t")

    def test_cascades_are_captured_and_a_truncate_may_follow_in_their_transaction(self):
        self.db.capture("parent", "id integer PRIMARY KEY")
        self.db.capture("t", "id integer PRIMARY KEY, p integer REFERENCES parent ON DELETE CASCADE ON UPDATE CASCADE")
        self.db.transaction("INSERT INTO parent VALUES (1), (2)", "INSERT INTO t VALUES (10, 1), (20, 2)",
                            "DELETE FROM parent WHERE id = 1", "TRUNCATE parent CASCADE")
        self.assertCountEqual([(entry.kind, entry.record["table"]) for entry in self.db.entries()[4:]],
                              [(kind, table) for kind in ("row.delete", "table.truncate") for table in ("parent", "t")])

    def test_columns_that_change_unseen_are_a_gap_and_writes_go_on(self):
        self.db.capture("t", "id integer PRIMARY KEY, v integer, w text")
        self.db.do("INSERT INTO t VALUES (1, 1, 'a')")
        for change, row in [("ALTER v TYPE bigint USING v * 2", {"id": 1, "v": 2, "w": "a"}),
                            ("ALTER v TYPE bigint USING v * 2", {"id": 1, "v": 4, "w": "a"}),
                            ("DROP w, ADD w text DEFAULT 'b'", {"id": 1, "v": 4, "w": "b"}),
                            ("DROP v", {"id": 1, "w": "b"}), ("ALTER id TYPE text", {"id": "1", "w": "b"})]:
            with self.subTest(change):
                self.db.script(f"ALTER TABLE t {change}", "INSERT INTO t (id) VALUES ('2')",
                               "UPDATE t SET w = w", "DELETE FROM t WHERE id = '2'")
                self.assert_gap_is_mended("t")
                self.db.do("UPDATE t SET w = w || ''")
                self.assertEqual(self.db.entries("t", "--copy")[-2].record["new"], row)

    def test_a_restore_is_a_gap(self):
        self.db.capture("t")
        self.db.fill("t", 2)
        dump = subprocess.run(["pg_dump", "-n", self.db.schema, "-n", self.db.home, self.db.server], check=True,
                              capture_output=True, text=True, timeout=TIMEOUT_SECONDS).stdout
        self.db.do(f"DROP SCHEMA {self.db.home}, {self.db.schema} CASCADE")
        self.db.psql(dump)
        self.db.do("UPDATE t SET v = 'restored' WHERE id = 1")
        self.assert_gap_is_mended("t")
        self.assert_mirrors("t")


@on_postgres
class Partitions(CaptureTest):
    def setUp(self):
        super().setUp()
        self.db.script(f"CREATE TABLE t ({PAIR}) PARTITION BY RANGE (id)",
                       "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10)",
                       "CREATE TABLE high (v text, id integer NOT NULL)",
                       "ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20)",
                       "INSERT INTO t VALUES (1, 'a'), (11, 'b')")
        self.db.entries("t")

    def test_writes_to_a_leaf_and_moves_are_the_tables_own(self):
        self.db.script("INSERT INTO high VALUES ('c', 12)", "UPDATE t SET id = 13 WHERE id = 1")
        self.assertEqual([(entry.kind, entry.record["table"], entry.record.get("new")) for entry in self.db.entries()],
                         [("row.insert", "t", {"id": 12, "v": "c"}), ("row.delete", "t", None),
                          ("row.insert", "t", {"id": 13, "v": "a"})])

    def test_a_truncated_leaf_takes_only_its_own_rows(self):
        self.assert_mirrors("t")
        self.db.do("TRUNCATE low")
        self.assertIn("table.gap", self.db.kinds())
        self.assert_mirrors("t")
        self.db.do("TRUNCATE t")
        self.assert_mirrors("t")

    def test_a_partition_that_comes_or_goes_is_a_gap(self):
        self.db.script(f"CREATE TABLE late ({PAIR})", "INSERT INTO late VALUES (21, 'c')")
        for change in ("ATTACH PARTITION late FOR VALUES FROM (20) TO (30)", "DETACH PARTITION low"):
            self.db.do(f"ALTER TABLE t {change}")
            self.assert_gap_is_mended("t")
            self.assert_mirrors("t")
        self.db.script("TRUNCATE low", "INSERT INTO low VALUES (2, 'd')")
        self.assertEqual(self.db.kinds(), [])


if __name__ == "__main__":
    unittest.main()
