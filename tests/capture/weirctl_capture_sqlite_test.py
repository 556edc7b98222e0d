"""What triggers can get wrong on SQLite."""

import base64
import sqlite3
import unittest

from capture_harness import PAIR, CaptureTest, on_sqlite, typed

UNIQUE = "id integer PRIMARY KEY, v text UNIQUE"


@on_sqlite
class Conflicts(CaptureTest):
    def test_replace_of_a_key_is_an_insert_of_the_new_row(self):
        self.db.capture("t")
        self.db.script("INSERT INTO t VALUES (1, 'a')", "REPLACE INTO t VALUES (1, 'b')")
        last = self.db.entries()[-1]
        self.assertEqual((last.kind, last.record["new"]), ("row.insert", {"id": 1, "v": "b"}))
        self.assert_mirrors("t")

    def test_the_victims_of_replace_are_deleted_once(self):
        self.db.capture("t", f"{UNIQUE}, w integer UNIQUE")
        for setting in ("OFF", "ON"):
            self.db.script(f"PRAGMA recursive_triggers = {setting}", "DELETE FROM t")
            self.db.fill("t", 5, values="i, 'v' || i, i")
            self.db.entries()
            self.db.script("REPLACE INTO t VALUES (6, 'v1', 2)", "UPDATE OR REPLACE t SET v = 'v3' WHERE id = 4")
            self.assertCountEqual(self.db.changes(),
                                  [("delete", 1), ("delete", 2), ("insert", 6), ("delete", 3), ("update", 4)])
            self.db.do("UPDATE OR REPLACE t SET id = 5 WHERE id = 4")
            self.assert_mirrors("t")

    def test_victims_are_found_through_any_kind_of_unique_index(self):
        tables = {
            "declared": ["(id integer PRIMARY KEY, v text UNIQUE ON CONFLICT REPLACE)"],
            "collated": [f"({PAIR})", "(v COLLATE NOCASE)"],
            "computed": [f"({PAIR})", "(lower(v) DESC, length(v) -- (a comment, too)\n)"],
            "partial": [f"({PAIR})", "(upper(v)) WHERE v <> ')'"],
            "generated": [f"({PAIR}, g AS (lower(v)) UNIQUE)"],
            "bare": [f"({UNIQUE} COLLATE NOCASE) WITHOUT ROWID"],
            "collated_key": ["(id integer, v text PRIMARY KEY COLLATE NOCASE)"],
            "defaulted": ["(id integer PRIMARY KEY, v text NOT NULL DEFAULT 'a' UNIQUE)"],
        }
        for table, (definition, *index) in tables.items():
            self.db.script(f"CREATE TABLE {table} {definition}",
                           *(f"CREATE UNIQUE INDEX by_{table} ON {table} {terms}" for terms in index),
                           f"INSERT INTO {table} (id, v) VALUES (1, 'a'), (2, 'b')")
        self.db.output("capture", *tables)
        for table in tables:
            with self.subTest(table):
                verb, value = {"declared": ("INSERT", "a"), "defaulted": ("REPLACE", None)}.get(table, ("REPLACE", "A"))
                self.db.do(f"{verb} INTO {table} (id, v) VALUES (3, ?)", value)
                self.assertEqual(self.db.rows(table, "id"), [(2,), (3,)])
                self.assert_mirrors(table)

    def test_victims_are_found_while_triggers_and_foreign_keys_write_the_same_table(self):
        touch = "UPDATE {0} SET n = n + 1"
        add = "INSERT OR IGNORE INTO {0} (id, v) VALUES (NEW.id + 100, 'x' || NEW.id)"
        cases = {"plain": None} | {f"{moment}_{age}_{number}": (moment, action) for moment in ("before", "after")
                                   for age in ("older", "newer") for number, action in enumerate((touch, add))}

        def add_triggers(age):
            for table in (table for table in cases if age in table):
                moment, action = cases[table]
                for name, event in (("insert", "INSERT"), ("update", "UPDATE OF v")):
                    self.db.trigger(f"{table}_{name}", f"{moment} {event} ON {table}", action.format(table))

        for table in cases:
            self.db.do(f"CREATE TABLE {table} ({UNIQUE}, n integer, up REFERENCES {table} ON DELETE SET NULL)")
            self.db.fill(table, 4, values="i, 'v' || i, 0, nullif(i - 1, 0)")
        add_triggers("older")
        self.db.output("capture", *cases)
        add_triggers("newer")
        for table in cases:
            with self.subTest(table):
                self.db.script(f"REPLACE INTO {table} VALUES (5, 'v1', 0, NULL)",
                               f"UPDATE OR REPLACE {table} SET v = 'v3' WHERE id = 5")
                self.assertEqual(self.db.do(f"SELECT id FROM {table} WHERE id < 100 ORDER BY id"), [(2,), (4,), (5,)])
                self.assert_mirrors(table)

    def test_an_expression_is_not_computed_for_a_row_outside_its_index(self):
        self.db.script(f"CREATE TABLE t ({PAIR})",
                       "CREATE UNIQUE INDEX by_k ON t (json_extract(v, '$.k')) WHERE json_valid(v)")
        self.db.entries("t")
        for key, text in enumerate(["plain", '{"k": 1}', "plainer", '{"k":1}']):
            self.db.do("REPLACE INTO t VALUES (?, ?)", key, text)
        self.assertCountEqual(self.db.changes(), [*(("insert", key) for key in range(4)), ("delete", 1)])

    def test_a_victim_of_the_hidden_rowid_is_deleted(self):
        self.db.capture("t", "id text PRIMARY KEY NOT NULL")
        self.db.script("INSERT INTO t (rowid, id) VALUES (1, 'a'), (2, 'b'), (3, 'c')",
                       "REPLACE INTO t (rowid, id) VALUES (1, 'd')", "UPDATE OR REPLACE t SET rowid = 2 WHERE id = 'c'")
        self.assertEqual(self.db.rows("t"), [("c",), ("d",)])
        self.assert_mirrors("t")

    def test_a_collision_that_removes_nothing_deletes_nothing(self):
        self.db.capture("t", UNIQUE)
        self.db.fill("t", 2)
        self.db.entries()
        self.db.script("INSERT OR IGNORE INTO t VALUES (3, 'v1')", "UPDATE OR IGNORE t SET v = 'v1' WHERE id = 2",
                       "INSERT INTO t VALUES (4, 'v2') ON CONFLICT DO NOTHING", "INSERT INTO t VALUES (5, 'v5')",
                       "INSERT OR IGNORE INTO t VALUES (3, 'v1')", "DELETE FROM t WHERE id = 1",
                       "INSERT INTO t VALUES (6, 'v6')")
        self.assertEqual(self.db.changes(), [("insert", 5), ("delete", 1), ("insert", 6)])

    def test_the_policy_of_a_statement_does_not_reach_staging(self):
        self.db.capture("t", UNIQUE)
        for policy in ("IGNORE", "ABORT", "FAIL", "ROLLBACK", "REPLACE"):
            self.db.script(f"INSERT OR {policy} INTO t VALUES (1, 'a')", f"UPDATE OR {policy} t SET v = 'b'",
                           "INSERT INTO t VALUES (2, 'b') ON CONFLICT (v) DO UPDATE SET v = 'c'", "DELETE FROM t")
        self.assertEqual(self.db.changes(), [("insert", 1), ("update", 1), ("update", 1), ("delete", 1)] * 5)

    def test_a_statement_that_fails_is_captured_as_far_as_it_stays(self):
        self.db.capture("t", UNIQUE)
        for policy, first in (("ABORT", 1), ("FAIL", 3)):
            with self.assertRaises(sqlite3.IntegrityError):
                self.db.do(f"INSERT OR {policy} INTO t VALUES (?, 'a'), (?, 'a')", first, first + 1)
        self.assertEqual(self.db.changes(), [("insert", 3)])


@on_sqlite
class Values(CaptureTest):
    def test_the_writer_keeps_its_last_rowid_and_its_count_of_changes(self):
        self.db.capture("t")
        total = self.db.value("SELECT total_changes()")
        self.db.do("INSERT INTO t VALUES (70, 'a'), (NULL, 'b')")
        self.assertEqual(self.db.do("SELECT last_insert_rowid(), changes(), total_changes()"), [(71, 2, total + 4)])
        self.assertEqual(self.db.changes(), [("insert", 70), ("insert", 71)])

    def test_a_column_without_a_type_keeps_each_value_as_it_is(self):
        values = {"1": 1, "1.0": 1.0, "'1'": "1", "x'31'": {"base64": "MQ=="}, "-0.0": -0.0, "0.1 + 0.2": 0.1 + 0.2,
                  "9e999": {"real": "Infinity"}, "json('{\"a\": 1}')": '{"a":1}', "'a' || char(0) || 'b'": "a\0b",
                  "CAST(x'61ff00' AS text)": {"text_base64": base64.b64encode(b"a\xff\0").decode()},
                  "CAST(x'eda080' AS text)": {"text_base64": "7aCA"}, "zeroblob(0)": {"base64": ""}, "NULL": None}
        self.db.capture("t", "id integer PRIMARY KEY, v")
        self.db.script(*(f"INSERT INTO t (v) VALUES ({value})" for value in values))
        self.assertEqual([typed(entry.record["new"]["v"]) for entry in self.db.entries()], typed([*values.values()]))
        self.db.client.connection.text_factory = bytearray
        self.assert_mirrors("t")

    def test_a_copy_steps_over_keys_of_every_storage_class(self):
        self.db.do("CREATE TABLE t (id PRIMARY KEY NOT NULL)")
        for values in ("i", "i + 0.1", "'a' || char(0) || i", "CAST(x'ff' AS text) || i", "CAST(i AS blob)"):
            self.db.fill("t", 900, values=values)
        self.assertEqual(len(self.db.changes("t")), 4500)
        self.db.client.connection.text_factory = bytearray
        self.assert_mirrors("t")

    def test_a_table_of_very_many_columns(self):
        names = [f"c{number}" for number in range(1001)]
        self.db.capture("t", f"id integer PRIMARY KEY, {', '.join(names)}")
        self.db.script("INSERT INTO t (id, c0) VALUES (1, 1)", "UPDATE t SET c1000 = 2")
        old = dict.fromkeys(names) | {"id": 1, "c0": 1}
        self.assertEqual(self.db.entries()[1].record,
                         {"table": "t", "key": {"id": 1}, "old": old, "new": old | {"c1000": 2}})
        self.assert_mirrors("t")

    def test_a_change_that_sql_calls_equal_is_captured(self):
        self.db.capture("t", "k COLLATE NOCASE PRIMARY KEY NOT NULL, v COLLATE NOCASE")
        self.db.do("INSERT INTO t VALUES ('a', 'a'), (1, 1)")
        self.assert_mirrors("t")
        self.db.entries()
        self.db.script("UPDATE t SET v = 'A' WHERE k = 'a'", "UPDATE t SET v = 1.0 WHERE k = 1")
        self.assertEqual([typed(entry.record["new"]["v"]) for entry in self.db.entries()], typed(["A", 1.0]))
        self.db.script("UPDATE t SET k = 'A' WHERE k = 'a'", "UPDATE t SET k = 1.0 WHERE k = 1")
        self.assertEqual(typed(self.db.changes()),
                         typed([("delete", "a"), ("insert", "A"), ("delete", 1), ("insert", 1.0)]))
        self.assert_mirrors("t")

    def test_generated_columns_are_captured(self):
        self.db.capture("t", "id integer PRIMARY KEY, twice AS (id * 2), thrice AS (id * 3) STORED")
        self.db.do("INSERT INTO t VALUES (5)")
        self.assertEqual(self.db.entries()[0].record["new"], {"id": 5, "twice": 10, "thrice": 15})
        self.assert_mirrors("t")


@on_sqlite
class Keys(CaptureTest):
    def test_a_rowid_is_no_key_and_vacuum_changes_no_real_one(self):
        self.db.do("CREATE TABLE loose (v)")
        self.assert_refused("loose", "primary key")
        self.db.capture("t", "id text PRIMARY KEY NOT NULL")
        self.db.script("INSERT INTO t VALUES ('a'), ('b')", "DELETE FROM t WHERE id = 'a'", "VACUUM", "DELETE FROM t")
        self.assertEqual(self.db.changes(), [("insert", "a"), ("insert", "b"), ("delete", "a"), ("delete", "b")])

    def test_a_null_key_is_reported_and_stops_a_mirror(self):
        self.db.capture("t", "id text PRIMARY KEY, v")
        self.db.do("INSERT INTO t VALUES (NULL, 1), (NULL, 2), ('a', 3)")
        self.assertRegex(self.db.run("capture").stderr, b"omitted|NULL")
        self.assertEqual([entry.record.get("omitted") for entry in self.db.stored() if entry.kind == "row.insert"],
                         ["null_key", "null_key", None])
        self.assertRegex(self.db.error("mirror", "t", "--into", "u", "--once"), "invalid_argument.*(?i:null)")

    def test_a_copy_reports_null_keys_and_gets_past_them(self):
        self.db.do("CREATE TABLE t (a text, b text, PRIMARY KEY (a, b))")
        for values in ("NULL, i", "'m', NULL", "'m', i"):
            self.db.fill("t", 1200, values=values)
        omitted = [entry.record.get("omitted") for entry in self.db.entries("t") if entry.kind == "row.copy"]
        self.assertEqual((omitted.count(None), "null_key" in omitted), (1200, True))

    def test_a_key_that_changes_through_the_rowid_is_a_delete_and_an_insert(self):
        self.db.capture("t")
        self.db.script("INSERT INTO t VALUES (1, 'a')", "UPDATE t SET rowid = 5")
        self.assertEqual(self.db.changes(), [("insert", 1), ("delete", 1), ("insert", 5)])

    def test_a_name_in_another_case_is_the_same_table(self):
        self.db.capture("Orders", f"{PAIR}, Secret text", "--exclude", "Secret")
        self.db.run("capture", "ORDERS")
        self.db.do("INSERT INTO orders VALUES (1, 'a', 'b')")
        self.assertEqual([(entry.record["table"], entry.record["new"]) for entry in self.db.entries()],
                         [("Orders", {"id": 1, "v": "a"})])


@on_sqlite
class Schemas(CaptureTest):
    def test_a_column_is_dropped_through_alter_only(self):
        self.db.capture("t")
        self.db.do("INSERT INTO t VALUES (1, 'a')")
        with self.assertRaisesRegex(sqlite3.OperationalError, "trigger"):
            self.db.do("ALTER TABLE t DROP COLUMN v")
        entries = self.db.entries("t", "--alter", "ALTER TABLE t DROP COLUMN v")
        self.assertEqual([entry.record["new"] for entry in entries if "new" in entry.record],
                         [{"id": 1, "v": "a"}, {"id": 1}])

    def test_columns_that_swap_their_names_are_a_gap(self):
        self.db.capture("t", "id integer PRIMARY KEY, a text, b text")
        self.db.script("INSERT INTO t VALUES (1, 'a', 'b')", "ALTER TABLE t RENAME a TO c",
                       "ALTER TABLE t RENAME b TO a", "ALTER TABLE t RENAME c TO b")
        self.assert_gap_is_mended("t")
        self.db.mirror("t", "--into", "u")
        self.assertEqual(self.db.rows("u", "a, b"), [("b", "a")])

    def test_a_rebuilt_table_is_a_gap(self):
        self.db.capture("t")
        self.db.fill("t", 3)
        self.assert_mirrors("t")
        self.db.transaction(f"CREATE TABLE rebuilt ({PAIR})", "INSERT INTO rebuilt SELECT * FROM t WHERE id > 1",
                            "DROP TABLE t", "ALTER TABLE rebuilt RENAME TO t", "UPDATE t SET v = 'unseen'")
        self.assert_gap_is_mended("t")
        self.assert_mirrors("t")

    def test_a_parent_that_alter_rebuilds_keeps_its_children_or_is_refused(self):
        self.db.capture("t")
        self.db.fill("t", 2)
        self.db.script("CREATE TABLE child (p REFERENCES t ON DELETE CASCADE)", "INSERT INTO child VALUES (1), (2)")
        rebuild = (f"CREATE TABLE rebuilt ({UNIQUE}); INSERT INTO rebuilt SELECT * FROM t WHERE id > {{}}; "
                   "DROP TABLE t; ALTER TABLE rebuilt RENAME TO t")
        for statement, cause in [(rebuild.format(1), "foreign key"), ("DELETE FROM t; COMMIT", "commit|transaction")]:
            self.assertRegex(self.db.error("capture", "t", "--alter", statement).lower(), cause)
        self.assertEqual(self.db.kinds("t", "--alter", rebuild.format(0)),
                         ["row.insert"] * 2 + ["table.shape", "row.copy", "row.copy", "table.copied"])
        self.assertEqual((self.db.count("t"), self.db.count("child")), (2, 2))

    def test_cascades_are_captured_also_from_a_dropped_parent(self):
        self.db.script("CREATE TABLE parent (id integer PRIMARY KEY)", "INSERT INTO parent VALUES (1), (2)")
        self.db.capture("t", "id integer PRIMARY KEY, p REFERENCES parent ON DELETE CASCADE ON UPDATE CASCADE")
        self.db.script("INSERT INTO t VALUES (10, 1), (20, 2)", "UPDATE parent SET id = 3 WHERE id = 2",
                       "DELETE FROM parent WHERE id = 1", "DROP TABLE parent")
        self.assertEqual(self.db.changes()[2:], [("update", 20), ("delete", 10), ("delete", 20)])

    def test_a_newer_trigger_that_changes_the_row_leaves_no_stale_image(self):
        self.db.capture("t")
        self.db.trigger("stamp", "AFTER INSERT ON t", "UPDATE t SET v = 'stamped' WHERE id = NEW.id", "NEW.v = 'a'")
        self.db.trigger("undo", "AFTER INSERT ON t", "DELETE FROM t WHERE id = NEW.id", "NEW.v = 'b'")
        self.db.trigger("move", "AFTER INSERT ON t", "UPDATE t SET id = -id WHERE id = NEW.id", "NEW.v = 'c'")
        self.db.trigger("revive", "AFTER DELETE ON t", "INSERT INTO t VALUES (OLD.id, 'revived')", "OLD.v = 'd'")
        self.db.script("INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd')", "DELETE FROM t WHERE id = 4")
        self.assertEqual(self.db.rows("t"), [(-3, "c"), (1, "stamped"), (4, "revived")])
        self.assert_mirrors("t")

    def test_a_trigger_that_may_hide_changes_is_named_and_a_copy_mends_them(self):
        self.db.capture("t")
        self.db.trigger("hide", "AFTER INSERT ON t", "SELECT RAISE(IGNORE)")
        self.db.do("INSERT INTO t VALUES (1, 'a')")
        self.assertEqual(self.db.one("capture")["other_triggers"], ["hide"])
        self.db.output("capture", "t", "--copy")
        self.assert_mirrors("t")

    def test_a_copy_brings_a_blob_that_was_written_in_place(self):
        self.db.capture("t", "id integer PRIMARY KEY, v blob")
        self.db.do("INSERT INTO t VALUES (1, zeroblob(2))")
        with self.db.client.connection.blobopen("t", "v", 1) as blob:
            blob.write(b"ab")
        entries = self.db.entries("t", "--copy")
        self.assertEqual([entry.record["new"]["v"] for entry in entries if "new" in entry.record],
                         [{"base64": "AAA="}, {"base64": "YWI="}])

    def test_a_virtual_table_is_refused(self):
        self.db.do("CREATE VIRTUAL TABLE search USING fts5(v)")
        self.assert_refused("search", "virtual")

    def test_writes_fail_without_staging_until_a_drain_or_remove(self):
        self.db.capture("t", UNIQUE)
        self.db.do("DROP TABLE weir_staged_1")
        with self.assertRaisesRegex(sqlite3.OperationalError, "staged"):
            self.db.do("INSERT INTO t VALUES (1, 'a')")
        self.assert_gap_is_mended("t")
        self.db.script("INSERT INTO t VALUES (1, 'a')", "DROP TABLE weir_staged_1")
        self.db.output("capture", "t", "--remove")
        self.assertEqual(self.db.do("SELECT name FROM sqlite_schema WHERE name GLOB '*capture_[0-9]*'"), [])
        self.db.do("INSERT INTO t VALUES (2, 'b')")


if __name__ == "__main__":
    unittest.main()
