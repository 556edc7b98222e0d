"""The tables that a mirror writes: their types across databases, their constraints, and changes that do not fit."""

import math
import unittest

from capture_harness import PAIR, CaptureTest, on_postgres, on_sqlite, typed

UNIQUE = "id integer PRIMARY KEY, v text UNIQUE"


class Types(CaptureTest):
    def assert_arrives(self, source, target, cases):
        """Each case is the source's type and a literal, then the target's type and its value there."""
        names = [f"c{number}" for number in range(len(cases))]
        columns = ", ".join(f"{name} {case[0]}" for name, case in zip(names, cases))
        source.capture("t", f"a integer, b text, {columns}, PRIMARY KEY (b, a)")
        source.script(f"INSERT INTO t VALUES (1, 'b', {', '.join(case[1] for case in cases)})",
                      "INSERT INTO t (a, b) VALUES (2, 'b')")
        source.sync(target)
        self.assert_clean(target.mirror("t"))
        self.assertEqual((list(target.columns("t").values())[2:], target.key("t")),
                         ([case[2] for case in cases], ["b", "a"]))
        if target.schema:
            target.do("SET TimeZone = UTC")
        rows = target.do(f"SELECT {', '.join(name + '::text' * bool(target.schema) for name in names)} FROM t "
                         "ORDER BY a")
        self.assertEqual(typed(rows), typed([[case[3] for case in cases], [None] * len(cases)]))

    def postgres_source(self):
        source = self.database("postgres")
        source.script("CREATE TYPE mood AS ENUM ('glad')", "CREATE DOMAIN small AS smallint CHECK (VALUE < 9)")
        return source

    @on_sqlite
    def test_sqlite_to_sqlite(self):
        self.assert_arrives(self.database(), self.db, [
            ("bigint", str(-2**63), "INTEGER", -2**63), ("int", "'text'", "INTEGER", "text"),
            ("double", "0.1 + 0.2", "REAL", 0.1 + 0.2), ("varchar(2)", "'007' || char(0)", "TEXT", "007\0"),
            ("blob", "x'00ff'", "BLOB", b"\0\xff"), ("boolean", "1", "BOOLEAN", 1),
            ("decimal(5, 2)", "0.1 + 0.2", "NUMERIC", 0.1 + 0.2), ("datetime", "'2024-02-03'", "", "2024-02-03"),
            ("", "'1.0'", "", "1.0"), ("", "1.0", "", 1.0)])

    @on_postgres
    def test_sqlite_to_postgres(self):
        self.assert_arrives(self.database("sqlite"), self.db, [
            ("int", str(2**63 - 1), "bigint", str(2**63 - 1)), ("real", "-9e999", "double precision", "-Infinity"),
            ("real", "0.1 + 0.2", "double precision", str(0.1 + 0.2)), ("varchar(2)", r"'{é,\"'", "text", r'{é,\"'),
            ("text", "'NULL'", "text", "NULL"), ("text", "''", "text", ""), ("blob", "x'00ff'", "bytea", r"\x00ff"),
            ("blob", "x''", "bytea", r"\x"), ("boolean", "1", "boolean", "true"), ("boolean", "0", "boolean", "false"),
            ("decimal(5, 2)", "41.5", "numeric", "41.5"), ("numeric", "7", "numeric", "7"),
            ("datetime", "'2024-02-03'", "text", "2024-02-03"), ("", "'a'", "text", "a"), ("", "7", "text", "7")])

    @on_postgres
    def test_postgres_to_sqlite(self):
        digits = "123456789012345678901234567890.10"
        self.assert_arrives(self.postgres_source(), self.database("sqlite"), [
            ("bigint", str(2**63 - 1), "INTEGER", 2**63 - 1), ("small", "3", "INTEGER", 3),
            ("float8", "'Infinity'", "REAL", math.inf), ("float8", "5e-324", "REAL", 5e-324),
            ("boolean", "true", "BOOLEAN", 1), ("bytea", r"'\x00'", "BLOB", b"\0"), ("bytea", "''", "BLOB", b""),
            ("numeric", digits, "TEXT", digits), ("varchar(5)", "'007'", "TEXT", "007"),
            ("timestamptz", "'2024-02-03 04:05+01'", "TEXT", "2024-02-03 03:05:00+00"),
            ("int[]", "'{1}'", "TEXT", "{1}"), ("jsonb", "'1'", "TEXT", "1"), ("mood", "'glad'", "TEXT", "glad")])

    @on_postgres
    def test_postgres_to_postgres(self):
        self.assert_arrives(self.postgres_source(), self.db, [
            ("integer", "1", "integer", "1"), ("small", "3", "smallint", "3"), ("real", "0.1", "real", "0.1"),
            ("numeric(5, 2)", "1.5", "numeric", "1.50"), ("varchar(5)", "'abc'", "character varying", "abc"),
            ("char(3)", "'abc'", "bpchar", "abc"), ("varbit(3)", "'101'", "bit varying", "101"),
            ("timestamptz(0)", "'2024-02-03 04:05+01'", "timestamp with time zone", "2024-02-03 03:05:00+00"),
            ("text[]", "'{{a},{NULL}}'", "text[]", "{{a},{NULL}}"), ("json", "'{ }'", "json", "{ }"),
            ("point", "'(1,2)'", "point", "(1,2)"), ("mood", "'glad'", "text", "glad"),
            ("mood[]", "'{glad}'", "text", "{glad}")])


class Tables(CaptureTest):
    def setUp(self):
        super().setUp()
        self.source = self.database()

    def carry(self, *words):
        self.source.sync(self.db)
        self.assert_clean(self.db.mirror(*(words or ["t"])))

    def refusal(self, *words):
        self.source.sync(self.db)
        return self.db.error("mirror", *(words or ["t"]), "--once")

    def swap(self):
        self.source.transaction("UPDATE t SET v = NULL WHERE id = 1", "UPDATE t SET v = 'v1' WHERE id = 2",
                                "UPDATE t SET v = 'v2' WHERE id = 1")

    def test_a_new_table_has_no_constraint_but_its_key(self):
        self.source.capture("t", "id integer PRIMARY KEY, v text NOT NULL UNIQUE DEFAULT 'a' CHECK (v <> 'b')")
        self.carry()
        self.db.script("INSERT INTO t VALUES (1, 'b'), (2, 'b')", "INSERT INTO t (id) VALUES (3)")
        self.assertEqual((self.db.key("t"), self.db.rows("t")), (["id"], [(1, "b"), (2, "b"), (3, None)]))

    def test_a_new_column_is_added_unless_that_is_turned_off(self):
        self.source.capture("t")
        self.source.fill("t", 1)
        self.carry()
        self.source.alter("t", "ALTER TABLE t ADD extra integer DEFAULT 7")
        self.assertRegex(self.refusal("t", "--no-new-columns"), "invalid_argument.*extra")
        self.assertEqual(list(self.db.columns("t")), ["id", "v"])
        self.carry()
        self.assertEqual(self.db.rows("t"), [(1, "v1", 7)])

    def test_a_column_that_the_source_renames_keeps_its_last_values(self):
        self.source.capture("t")
        self.source.fill("t", 1)
        self.carry()
        self.source.alter("t", "ALTER TABLE t RENAME v TO w")
        self.source.script("UPDATE t SET w = 'new'", "INSERT INTO t VALUES (2, 'b')")
        self.carry()
        self.assertEqual(self.db.rows("t", "id, v, w"), [(1, "v1", "new"), (2, None, "b")])

    def test_generated_columns_and_those_of_the_tables_own_are_left_alone(self):
        self.source.capture("t", f"{PAIR}, twice integer")
        identity = "GENERATED ALWAYS AS IDENTITY" if self.db.schema else ""
        self.db.do(f"CREATE TABLE t (id integer PRIMARY KEY {identity}, note text DEFAULT 'none', v text, "
                   "twice integer GENERATED ALWAYS AS (id * 2) STORED)")
        self.source.fill("t", 6, first=5, values="i, 'a', 0")
        self.carry()
        self.db.do("UPDATE t SET note = 'seen' WHERE id = 5")
        self.source.do("UPDATE t SET v = 'b'")
        self.carry()
        self.assertEqual(self.db.rows("t"), [(5, "seen", "b", 10), (6, "none", "b", 12)])

    def test_a_table_with_another_key_is_refused(self):
        self.source.capture("t")
        self.source.fill("t", 1)
        keys = ["", ", PRIMARY KEY (v)", ", PRIMARY KEY (id, v)"]
        for key in keys + [", PRIMARY KEY (id) DEFERRABLE"] * bool(self.db.schema):
            self.db.script("DROP TABLE IF EXISTS t", f"CREATE TABLE t (id integer, v text{key})")
            self.assertRegex(self.refusal(), f"invalid_argument.*{'deferrable' if 'DEF' in key else 'key'}")
            self.assertEqual(self.db.rows("t"), [])

    def test_parents_are_written_before_their_children_and_deleted_after_them(self):
        for site, action in ((self.source, "ON DELETE CASCADE ON UPDATE CASCADE"), (self.db, "")):
            site.script("CREATE TABLE parent (id integer PRIMARY KEY)",
                        f"CREATE TABLE t (id integer PRIMARY KEY, p integer REFERENCES parent {action})")
        self.source.output("capture", "parent", "t")
        if not self.db.schema:
            for name, event, when in [("orphan", "INSERT ON t", "NEW.p NOT IN parent"),
                                      ("bereft", "DELETE ON parent", "OLD.id IN (SELECT p FROM t)")]:
                self.db.trigger(name, f"BEFORE {event}", f"SELECT RAISE(ABORT, '{name}')", when)
        self.source.transaction("INSERT INTO t VALUES (10, NULL), (20, NULL)", "INSERT INTO parent VALUES (1), (2)",
                                "UPDATE t SET p = id / 10")
        self.carry("parent", "t")
        self.source.do("DELETE FROM parent WHERE id = 1")
        self.carry("parent", "t")
        self.assertEqual((self.db.rows("parent"), self.db.rows("t")), ([(2,)], [(20, 2)]))

    def test_the_cascades_of_a_mirrored_table_take_no_row_that_the_source_keeps(self):
        columns = ("id integer PRIMARY KEY, up integer REFERENCES t ON UPDATE CASCADE ON DELETE CASCADE "
                   "DEFERRABLE INITIALLY DEFERRED")
        self.source.capture("t", columns)
        self.db.do(f"CREATE TABLE t ({columns})")
        for statement in ("INSERT INTO t VALUES (1, NULL), (2, 1), (3, 2), (4, 3)", "UPDATE t SET id = 9 WHERE id = 1",
                          "DELETE FROM t WHERE id = 3"):
            self.source.do(statement)
            self.carry()
            self.assertEqual(self.db.rows("t"), self.source.rows("t"))

    def test_a_delete_that_would_cascade_only_here_is_unfit(self):
        self.source.capture("t", "id integer PRIMARY KEY, up integer")
        self.db.do("CREATE TABLE t (id integer PRIMARY KEY, up integer REFERENCES t ON DELETE CASCADE)")
        self.source.do("INSERT INTO t VALUES (1, NULL), (2, 1)")
        self.carry()
        self.source.do("DELETE FROM t WHERE id = 1")
        self.assertRegex(self.refusal(), "invalid_argument.*cascade")
        self.assertEqual(self.db.rows("t"), [(1, None), (2, 1)])

    def test_a_deferred_constraint_stops_the_mirror_until_it_holds(self):
        self.source.capture("t", "id integer PRIMARY KEY")
        self.db.script("CREATE TABLE parent (id integer PRIMARY KEY)",
                       "CREATE TABLE t (id integer PRIMARY KEY REFERENCES parent DEFERRABLE INITIALLY DEFERRED)")
        self.source.do("INSERT INTO t VALUES (1)")
        self.assertRegex(self.refusal(), "invalid_argument.*deferred")
        self.db.do("INSERT INTO parent VALUES (1)")
        self.carry()
        self.assertEqual(self.db.rows("t"), [(1,)])

    @on_postgres
    def test_a_new_type_at_the_source_stops_the_mirror_until_it_has_it_too(self):
        self.source.capture("t", "id integer PRIMARY KEY, day date, code integer, ratio real, total integer")
        self.source.do("INSERT INTO t VALUES (1, '2024-02-03', 7, 0.1, 1)")
        self.carry()
        self.source.alter("t", "ALTER TABLE t ALTER total TYPE bigint")
        self.carry()
        for column, type, value in [("day", "timestamp", "'2024-02-03 04:05'"), ("code", "text", "'007'"),
                                    ("ratio", "float8", "0.1")]:
            self.source.alter("t", f"ALTER TABLE t ALTER {column} TYPE {type}")
            self.source.do(f"UPDATE t SET {column} = {value}")
            self.assertRegex(self.refusal(), f"invalid_argument.*{column}")
            self.db.do(f"ALTER TABLE t ALTER {column} TYPE {type}")
            self.carry()
            self.assertEqual(self.db.contents("t"), self.source.contents("t"))

    def test_a_new_key_at_the_source_is_followed_by_a_new_table(self):
        columns = "id integer, v text NOT NULL, PRIMARY KEY (v)"
        self.source.capture("t")
        self.source.fill("t", 2)
        self.carry()
        self.source.alter("t", f"CREATE TABLE u ({columns}); INSERT INTO u SELECT * FROM t; DROP TABLE t; "
                          "ALTER TABLE u RENAME TO t")
        self.assertRegex(self.refusal(), "invalid_argument.*key")
        self.db.script("DROP TABLE t", f"CREATE TABLE t ({columns})")
        self.db.output("mirror", "t", "--remove")
        self.assertEqual(self.db.lines("mirror", "t", "--once", "--skip-unfit")[-1]["incomplete"], [])
        self.assertEqual(self.db.rows("t"), self.source.rows("t"))

    def test_a_delete_of_an_absent_row_is_no_error(self):
        self.source.capture("t")
        self.source.fill("t", 2)
        self.carry()
        self.db.do("DELETE FROM t WHERE id = 1")
        self.source.transaction("INSERT INTO t VALUES (3, 'a')", "DELETE FROM t WHERE id <> 2")
        self.carry()
        self.assertEqual(self.db.rows("t"), [(2, "v2")])

    def test_unique_values_are_swapped(self):
        self.source.capture("t", UNIQUE)
        self.db.do(f"CREATE TABLE t ({UNIQUE})")
        self.source.fill("t", 2)
        self.carry()
        self.swap()
        self.carry()
        self.assertEqual(self.db.rows("t"), [(1, "v2"), (2, "v1")])

    def test_a_swap_that_would_lose_data_of_this_database_is_unfit(self):
        self.source.capture("t", UNIQUE)
        self.db.script(f"CREATE TABLE noted ({UNIQUE}, note text)", f"CREATE TABLE parent ({UNIQUE})",
                       "CREATE TABLE child (p integer REFERENCES parent ON DELETE CASCADE)")
        self.source.fill("t", 2)
        for table in ("noted", "parent"):
            self.carry("t", "--into", table)
        self.db.script("UPDATE noted SET note = 'mine'", "INSERT INTO child VALUES (1), (2)")
        self.swap()
        for table in ("noted", "parent"):
            self.assertIn("invalid_argument", self.refusal("t", "--into", table))
        self.assertEqual((self.db.rows("noted"), self.db.count("child")), ([(1, "v1", "mine"), (2, "v2", "mine")], 2))


class Unfit(CaptureTest):
    def assert_unfit(self, source, target, column, fit, unfit):
        """Each of the literals `unfit` stops the mirror or is passed over, between rows that fit."""
        source.capture("things", f"id integer PRIMARY KEY, v {column}")
        values = [fit, *unfit, fit]
        source.transaction(*(f"INSERT INTO things VALUES ({key}, {value})" for key, value in enumerate(values)))
        entries, stream = source.entries(), source.stream()
        source.sync(target)
        self.assertRegex(target.error("mirror", "things", "--once"),
                         rf"invalid_argument(?=.*{stream})(?=.*things).*\b{entries[1].seq}\b")
        self.assertEqual(target.rows("things") if target.columns("things") else [], [])
        *problems, report = target.lines("mirror", "things", "--once", "--skip-unfit")
        self.assertCountEqual([[line[name] for name in ("problem", "table", "key", "stream", "seq")]
                               for line in problems],
                              [["unfit", "things", entry.record["key"], stream, entry.seq] for entry in entries[1:-1]])
        self.assertEqual((report["unfit"], report["incomplete"]), (len(unfit), ["things"]))
        self.assertEqual(target.rows("things", "id"), [(0,), (len(unfit) + 1,)])

    def test_what_a_constraint_refuses(self):
        self.db.do("CREATE TABLE things (id integer PRIMARY KEY, v text NOT NULL CHECK (v <> 'b'))")
        self.assert_unfit(self.database(), self.db, "text", "'a'", ["NULL", "'b'"])

    def test_the_mirror_goes_on_once_the_table_is_mended(self):
        self.db.capture("t")
        self.db.script(f"CREATE TABLE u ({PAIR})", "CREATE UNIQUE INDEX by_v ON u (v)",
                       "INSERT INTO t VALUES (1, 'private'), (2, 'private')")
        self.assertNotIn("private", self.db.error("mirror", "t", "--into", "u", "--once"))
        self.db.do("DROP INDEX by_v")
        self.assert_clean(self.db.mirror("t", "--into", "u"))
        self.assertEqual(self.db.rows("u"), self.db.rows("t"))

    @on_postgres
    def test_text_that_postgres_cannot_hold(self):
        self.assert_unfit(self.database("sqlite"), self.db, "text", "'a'",
                          ["'a' || char(0)", "CAST(x'ff' AS text)", "x'61'"])

    @on_postgres
    def test_a_value_of_another_type_on_postgres(self):
        self.assert_unfit(self.database("sqlite"), self.db, "integer", "1", ["'one'", "1.5", "x'31'"])

    @on_postgres
    def test_a_value_too_long_for_its_column_on_postgres(self):
        self.db.do("CREATE TABLE things (id integer PRIMARY KEY, v varchar(2))")
        self.assert_unfit(self.database("sqlite"), self.db, "text", "'ab'", ["'abc'"])

    @on_postgres
    def test_nan_on_sqlite(self):
        self.assert_unfit(self.db, self.database("sqlite"), "float8", "1.5", ["'NaN'"])

    @on_postgres
    def test_a_decimal_that_sqlite_would_round(self):
        target = self.database("sqlite")
        target.do("CREATE TABLE things (id integer PRIMARY KEY, v numeric)")
        self.assert_unfit(self.db, target, "numeric", "1.5", ["0.12345678901234567890123", str(2**64 + 1)])


if __name__ == "__main__":
    unittest.main()
