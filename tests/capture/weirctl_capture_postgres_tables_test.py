"""PostgreSQL's types, rights and kinds of table under a capture."""

import unittest

import psycopg2.errors

from capture_harness import MEBIBYTE, PAIR, CaptureTest, on_postgres, typed


@on_postgres
class Types(CaptureTest):
    def assert_captured_as(self, cases, *settings):
        """Each case is a type, a literal of it, and its form in a record: live, in an old image and in a copy."""
        names = [f"c{number}" for number in range(len(cases))]
        columns = ", ".join(f"{name} {case[0]}" for name, case in zip(names, cases))
        self.db.capture("t", f"id integer PRIMARY KEY, {columns}")
        writer = self.db.connect()
        writer.script(*(f"SET {name} = '{value}'" for name, value in settings),
                      f"INSERT INTO t VALUES (0, {', '.join(case[1] for case in cases)})", "UPDATE t SET id = 1")
        self.db.arguments[1] = self.db.uri(**dict(settings))
        records = [entry.record for entry in self.db.entries("t", "--copy") if entry.kind.startswith("row.")]
        self.assertEqual(len(records), 4)
        for record in records:
            row = record.get("new") or record["old"]
            self.assertEqual(typed([row[name] for name in names]), typed([case[2] for case in cases]))
        self.assert_mirrors("t")

    def test_the_settings_of_a_session_change_no_value(self):
        self.assert_captured_as(
            [("timestamptz", "'2024-02-03 04:05:06.789012+00'", "2024-02-03 04:05:06.789012+00"),
             ("date", "'2024-02-03'", "2024-02-03"), ("daterange", "'[2024-02-03,)'", "[2024-02-03,)"),
             ("interval", "make_interval(days => -1, hours => -2)", "-1 days -02:00:00"),
             ("float8", "0.1::float8 + 0.2", 0.1 + 0.2), ("float8[]", "ARRAY[0.1::float8 + 0.2]", f"{{{0.1 + 0.2}}}"),
             ("bytea", r"'\x00ff'", {"base64": "AP8="}), ("bytea[]", r"ARRAY['\x00'::bytea]", r'{"\\x00"}')],
            ("TimeZone", "Asia/Kathmandu"), ("extra_float_digits", "0"), ("bytea_output", "escape"),
            ("IntervalStyle", "sql_standard"), ("DateStyle", "SQL,DMY"))

    def test_what_json_would_blur_stays_apart(self):
        self.assert_captured_as(
            [("jsonb", "NULL", None), ("jsonb", "'null'", "null"), ("float8", "'-0'", -0.0),
             ("float8", "'NaN'", {"real": "NaN"}), ("real", "0.5", 0.5), ("boolean", "true", True),
             ("boolean", "false", False), ("int[]", "'[2:3]={1,NULL}'", "[2:3]={1,NULL}"), ("text", "''", ""),
             ("json", r"""'{"b":  1, "b": "\u0000"}'""", r'{"b":  1, "b": "\u0000"}'), ("char(3)", "'a'", "a  "),
             ("inet", "'10.0.0.1'", "10.0.0.1"), ("timestamp", "'infinity'", "infinity"), ("smallint", "-1", -1)])

    def test_numeric_keeps_all_its_digits(self):
        numbers = ["123456789012345678901234567890.123456789", "1.500", "5", "NaN", "-Infinity"]
        self.assert_captured_as([("numeric", f"'{number}'", number) for number in numbers])

    def test_types_of_the_users_own(self):
        self.db.script("CREATE TYPE mood AS ENUM ('so so')", "CREATE DOMAIN positive AS bigint CHECK (VALUE > 0)",
                       "CREATE TYPE two AS (a int, b text)")
        self.assert_captured_as([("mood", "'so so'", "so so"), ("positive", "7", 7), ("two", "(NULL, NULL)", "(,)")])

    def test_a_table_of_very_many_columns(self):
        self.assert_captured_as([("integer", str(number), number) for number in range(600)])

    def test_generated_columns_are_captured_and_dropped_ones_are_not(self):
        self.db.script("CREATE TABLE t (gone text, id integer PRIMARY KEY, twice integer GENERATED ALWAYS AS (id * 2) "
                       "STORED)", "ALTER TABLE t DROP gone")
        self.db.entries("t")
        self.db.do("INSERT INTO t VALUES (5)")
        self.assertEqual(self.db.entries()[0].record["new"], {"id": 5, "twice": 10})

    def test_a_large_value_that_did_not_change_is_staged_only_as_asked(self):
        self.db.capture("t", f"{PAIR}, n integer")
        self.db.do("INSERT INTO t VALUES (1, repeat('a', ?), 0)", MEBIBYTE)
        for words, copies in [([], 2), (["--images", "new"], 1), (["--exclude", "v"], 0)]:
            self.db.entries("t", *words)
            self.db.do("UPDATE t SET n = n + 1")
            staged = self.db.value(f"SELECT sum(length(s::text)) FROM {self.db.weir}staged_1 s")
            [entry] = self.db.entries()
            self.assertEqual((staged // MEBIBYTE, len(str(entry)) // MEBIBYTE), (copies, copies), words)


@on_postgres
class Rights(CaptureTest):
    def act_as_owner(self, table):
        """From now on weirctl has a role that is no superuser, and owns `table` and weir's schema."""
        role = self.db.role()
        self.db.script(f"CREATE SCHEMA {self.db.schema} AUTHORIZATION {role}", f"ALTER TABLE {table} OWNER TO {role}")
        self.db.arguments[1] = self.db.uri(role=role)
        return role

    def test_a_writer_needs_only_the_right_to_write_and_gains_none(self):
        self.db.do(f"CREATE TABLE t ({PAIR})")
        self.act_as_owner("t")
        self.db.entries("t")
        role, writer = self.db.role(), self.db.connect()
        writer.script(f"GRANT INSERT, TRUNCATE ON t TO {role}", f"SET ROLE {role}", "INSERT INTO t VALUES (1, 'a')",
                      "TRUNCATE t")
        with self.assertRaises(psycopg2.errors.InsufficientPrivilege):
            writer.do(f"SELECT * FROM {self.db.weir}staged_1")
        self.assertEqual(self.db.kinds(), ["row.insert", "table.truncate"])
        self.assertEqual(self.db.do("SELECT DISTINCT has_function_privilege(?, tgfoid, 'EXECUTE') FROM pg_trigger "
                                    "WHERE tgrelid = 't'::regclass", role), [(False,)])

    def test_the_search_path_of_a_writer_changes_nothing(self):
        self.db.capture("t")
        self.db.trigger("other", "AFTER INSERT ON t", "NULL")
        self.db.connect().script(
            "CREATE TEMP TABLE staged_1 (n text)", f"CREATE TEMP TABLE t ({PAIR})", "CREATE TYPE pg_temp.text AS ()",
            "CREATE FUNCTION current_setting(pg_catalog.text, boolean) RETURNS pg_catalog.text RETURN (1 / 0)::name",
            f"SET search_path = pg_temp, {self.db.home}, pg_catalog", f"INSERT INTO {self.db.home}.t VALUES (1, 'a')")
        self.assertEqual([entry.record["new"] for entry in self.db.entries()], [{"id": 1, "v": "a"}])

    def test_a_table_of_another_owner_is_refused(self):
        self.db.script(f"CREATE TABLE t ({PAIR})", f"CREATE TABLE theirs ({PAIR})")
        self.db.do(f"GRANT ALL ON theirs TO {self.act_as_owner('t')}")
        self.assert_refused("theirs", "own")

    def test_row_security_hides_nothing_from_a_copy_or_is_refused(self):
        self.db.script(f"CREATE TABLE guarded ({PAIR})", "CREATE POLICY few ON guarded USING (id = 1)",
                       "ALTER TABLE guarded ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
        self.db.fill("guarded", 2)
        self.act_as_owner("guarded")
        self.assert_refused("guarded", "row.(level )?security")
        self.db.do("ALTER TABLE guarded NO FORCE ROW LEVEL SECURITY")
        self.assertEqual(self.db.changes("guarded"), [("copy", 1), ("copy", 2)])
        self.db.script("ALTER TABLE guarded FORCE ROW LEVEL SECURITY", "INSERT INTO guarded VALUES (3, 'a')")
        done = self.db.run("capture", "guarded", "--copy")
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, b"row.(level )?security")
        self.assertNotIn("table.copied", [entry.kind for entry in self.db.stored()])


@on_postgres
class Tables(CaptureTest):
    def test_a_deferrable_key_is_refused(self):
        self.db.do("CREATE TABLE lax (id integer PRIMARY KEY DEFERRABLE)")
        self.assert_refused("lax", "deferrable")

    def test_a_key_of_a_domain_over_an_enum_is_refused(self):
        self.db.script("CREATE TYPE mood AS ENUM ('glad')", "CREATE DOMAIN temper AS mood",
                       "CREATE TABLE tempers (id temper PRIMARY KEY)")
        self.assert_refused("tempers", "domain")

    def test_a_key_of_another_schemas_type_is_copied_and_read_again(self):
        self.db.script("CREATE TYPE mood AS ENUM ('sad', 'glad')",
                       "CREATE TABLE t (m mood, id integer, v text, PRIMARY KEY (m, id))")
        self.db.fill("t", 2100, values="(enum_range(NULL::mood))[i % 2 + 1], i, 'a'")
        self.db.trigger("stamp", "AFTER INSERT ON t", "UPDATE t SET v = 'stamped' WHERE id = NEW.id")
        self.assertEqual(len(self.db.changes("t")), 2100)
        self.db.do("INSERT INTO t VALUES ('glad', 0, 'a')")
        self.assert_mirrors("t")

    def test_an_unlogged_table_is_refused(self):
        self.db.do(f"CREATE UNLOGGED TABLE fleeting ({PAIR})")
        self.assert_refused("fleeting", "unlogged")

    def test_a_table_with_heirs_is_refused(self):
        self.db.script(f"CREATE TABLE base ({PAIR})", "CREATE TABLE derived () INHERITS (base)")
        self.assert_refused("base", "heir|inherit")

    def test_a_name_has_the_case_of_the_catalogue_and_may_have_a_schema(self):
        self.db.script(f'CREATE TABLE "Orders" ({PAIR})', """INSERT INTO "Orders" VALUES (1, 'a')""")
        self.assert_refused("orders", "not_found")
        self.db.arguments[1] = self.db.uri(search_path="pg_catalog")
        self.assert_refused("Orders", "not_found")
        self.assertEqual(self.db.changes(f"{self.db.home}.Orders"), [("copy", 1)])

    def test_a_drain_with_another_search_path_finds_the_same_table(self):
        self.db.capture("t")
        self.db.do("INSERT INTO t VALUES (1, 'a')")
        self.db.arguments[1] = self.db.uri(search_path="pg_catalog")
        self.assertEqual(self.db.kinds(), ["row.insert"])


if __name__ == "__main__":
    unittest.main()
