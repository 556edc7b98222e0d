"""Databases that the operator's own tools have copied, moved or renamed."""

import json
import subprocess
import tempfile
import unittest
from pathlib import Path

from servers import ROOT, Cluster, wait_for
from tools import WEIRCTL, append, attempt, feed, lines


class Copied(unittest.TestCase):
    def fill(self, database):
        """On PostgreSQL, the last three commits are left without versions."""
        append(database, "s", [1, 2])
        feed(database)
        append(database, "s", [3, 4, 5])

    def assert_goes_on(self, database):
        append(database, "s", [6, 7])
        append(database, "t", [8])
        self.assertEqual(feed(database), [1, 2, 3, 4, 5, 6, 7, 8])
        self.assertTrue(lines("verify", database)[-1]["ok"])

    def assert_is_new(self, database, original):
        self.assertEqual(lines("streams", database), [])
        self.assertEqual(append(database, "s", [1])[0]["seq"], 1)
        self.assertEqual(feed(database), [1])
        self.assertNotEqual(lines("site", database), lines("site", original))


class Postgres(Copied):
    @classmethod
    def setUpClass(cls):
        cls.cluster = Cluster(cls.addClassCleanup)
        cls.cluster.sql("ALTER SYSTEM SET wal_level = logical")
        cls.cluster.crash()
        cls.cluster.start()
        cls.databases = 0

    def new_database(self):
        type(self).databases += 1
        name = f"db{self.databases}"
        self.cluster.sql(f"CREATE DATABASE {name}")
        return name

    def setUp(self):
        self.name = self.new_database()
        self.original = self.cluster.uri(self.name)
        self.fill(self.original)

    def dump(self, *options):
        return self.cluster.run("pg_dump", "-d", self.original, *options)

    def restored(self, *scripts):
        name = self.new_database()
        for script in scripts:
            self.cluster.sql(script, name)
        return self.cluster.uri(name)

    def test_a_plain_dump_goes_on(self):
        for options in ([], ["--inserts"], ["--column-inserts", "--rows-per-insert=2"], ["--clean", "--if-exists"],
                        ["--schema=weir", "--no-owner", "--no-privileges", "--quote-all-identifiers"]):
            with self.subTest(options):
                self.assert_goes_on(self.restored(self.dump(*options)))

    def test_an_archive_goes_on(self):
        for form, options in (("custom", ["--single-transaction"]), ("directory", ["--jobs=2"]), ("tar", [])):
            with self.subTest(form):
                self.dump("--format", form, "--file", form)
                copy = self.restored()
                self.cluster.run("pg_restore", "--exit-on-error", "-d", copy, *options, form)
                self.assert_goes_on(copy)

    def test_a_dump_restored_over_its_database_goes_on(self):
        self.cluster.sql(self.dump("--clean"), self.name)
        self.assert_goes_on(self.original)

    def test_a_schema_only_dump_is_a_new_database(self):
        self.assert_is_new(self.restored(self.dump("--schema-only")), self.original)

    def test_rows_that_come_without_their_sequences_keep_their_order(self):
        rows = self.dump("--data-only", "--disable-triggers")
        self.assertIn("setval", rows)
        rows = "\n".join(line for line in rows.splitlines() if "setval" not in line)
        grants = """CREATE ROLE app LOGIN; GRANT USAGE ON SCHEMA weir TO app;
                    GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA weir TO app;
                    GRANT USAGE ON ALL SEQUENCES IN SCHEMA weir TO app"""
        self.assert_goes_on(self.restored(self.dump("--schema-only"), rows, grants).replace("postgres@", "app@"))

    def test_a_role_that_may_not_upgrade_format_1_can_still_read_it(self):
        grants = """CREATE ROLE reader LOGIN; GRANT USAGE ON SCHEMA weir_fixture TO reader;
                    GRANT SELECT ON ALL TABLES IN SCHEMA weir_fixture TO reader"""
        old = self.restored((ROOT / "tests/fixtures/format-1/postgres.sql").read_text(), grants)
        place = ("--schema", "weir_fixture", "--namespace", "shop")
        self.assertEqual(lines("read", old.replace("postgres@", "reader@"), "order-1", *place)[0]["record"], "paid")

    def test_a_restore_that_is_not_whole_says_so(self):
        unfinished = self.restored(self.dump("--section=pre-data", "--section=data"))
        self.assertIn("let the restore finish", attempt("append", unfinished, "s", stdin="1").stderr)
        partial = self.restored(self.dump("--exclude-table-data=weir.entries"))
        self.assertIn("entries is empty", attempt("append", partial, "s", stdin="1").stderr)
        self.assertIn("missing_entry", attempt("verify", partial).stdout)

    def test_a_cleaner_that_passes_the_triggers_leaves_a_new_database(self):
        copy = self.restored(self.dump(), """SET session_replication_role = replica; TRUNCATE weir.meta, weir.heads,
                                             weir.entries, weir.feed, weir.pending, weir.pending_parts
                                             RESTART IDENTITY""")
        self.assert_is_new(copy, self.original)

    def test_a_logical_replica_goes_on_even_for_a_connection_that_is_older_than_its_rows(self):
        name = self.new_database()
        copy = self.cluster.uri(name)
        self.cluster.sql(self.dump("--schema-only"), name)
        self.cluster.sql("CREATE PUBLICATION everything FOR ALL TABLES; "
                         "SELECT pg_create_logical_replication_slot('copy', 'pgoutput')", self.name)
        self.cluster.sql(f"CREATE SUBSCRIPTION copy CONNECTION '{self.original}' PUBLICATION everything "
                         "WITH (create_slot = false)", name)
        wait_for(lambda: self.cluster.sql("SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel", name) == "t",
                 "the tables to be copied")
        site = lines("reset-site", self.original)
        wait_for(lambda: site[0]["site"] == self.cluster.sql("SELECT site FROM weir.meta", name), "the new site id")
        with subprocess.Popen([WEIRCTL, "append", "s", "--namespace", "late", "--db", copy], text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as early:
            # The subscriber's sequences fall behind again, with its connection open.
            print(0, file=early.stdin, flush=True)
            self.assertEqual(json.loads(early.stdout.readline())["seq"], 1)
            self.cluster.sql("SELECT setval('weir.tickets', 1::bigint << 50), "
                             "setval('weir.heads_id_seq', 1::bigint << 50)", self.name)
            append(self.original, "other", [1, 2], "--namespace", "late")
            wait_for(lambda: self.cluster.sql("SELECT count(*) FROM weir.pending WHERE ns = 'late'", name) == "3",
                     "the later commits")
            self.cluster.sql("DROP SUBSCRIPTION copy", name)
            early.communicate("3\n", timeout=60)
        self.assertEqual(feed(copy, "--namespace", "late"), [0, 1, 2, 3])
        self.assert_goes_on(copy)

    def test_a_write_to_a_renamed_schema_lands_there(self):
        fixture = (ROOT / "tests/fixtures/format-1/postgres.sql").read_text().replace("weir_fixture", "weir")
        batch = json.dumps({"atomic": True, "ops": [{"op": "append", "stream": "moved", "record": 2}] * 2})
        for database in (self.original, self.restored(fixture)):
            name = database.rsplit("/", 1)[1]
            self.cluster.sql("ALTER SCHEMA weir RENAME TO old", name)
            append(database, "moved", ["new"])
            append(database, "moved", [1], "--schema", "old")
            lines("batch", database, "--schema", "old", stdin=batch)
            self.assertEqual(feed(database, "--schema", "old"), ([1, 2, 3, 4, 5] * (name == self.name)) + [1, 2, 2])
            self.assertEqual(feed(database), ["new"])

    def test_a_role_that_may_not_upgrade_is_told_who_must(self):
        fixture = (ROOT / "tests/fixtures/format-1/postgres.sql").read_text().replace("weir_fixture", "weir")
        old = self.restored(fixture, """CREATE ROLE plain LOGIN; GRANT USAGE ON SCHEMA weir TO plain;
                                        GRANT ALL ON ALL TABLES IN SCHEMA weir TO plain;
                                        GRANT USAGE ON ALL SEQUENCES IN SCHEMA weir TO plain;
                                        CREATE PUBLICATION everything FOR ALL TABLES""")
        plain = old.replace("postgres@", "plain@")
        self.assertIn("open it once as the owner", attempt("append", plain, "s", stdin="1").stderr)
        append(old, "s", [1])
        append(plain, "s", [2])
        self.assertEqual(feed(plain), [1, 2])


class Sqlite(Copied):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="weir-copies-")
        self.addCleanup(folder.cleanup)
        self.original, self.copy = (str(Path(folder.name) / name) for name in ("original.db", "copy.db"))
        self.fill(self.original)

    def shell(self, database, script):
        return subprocess.run(["sqlite3", "-bail", database], input=script, capture_output=True, text=True,
                              check=True).stdout

    def test_each_of_the_shells_copies_goes_on(self):
        for number, command in enumerate((".backup '{}'", "VACUUM INTO '{}';")):
            with self.subTest(command):
                self.shell(self.original, command.format(self.copy + str(number)))
                self.assert_goes_on(self.copy + str(number))

    def test_a_clone_is_refused_because_the_shell_drops_rows_with_an_empty_blob(self):
        self.shell(self.original, f".clone '{self.copy}'")
        self.assertIn("half restored", attempt("append", self.copy, "s", stdin="1").stderr)

    def test_a_dump_goes_on(self):
        self.shell(self.copy, self.shell(self.original, ".dump"))
        self.assert_goes_on(self.copy)

    def test_the_schema_alone_is_a_new_database(self):
        self.shell(self.copy, self.shell(self.original, ".schema --nosys"))
        self.assert_is_new(self.copy, self.original)

    def test_a_cleaner_that_passes_the_triggers_leaves_a_new_database(self):
        self.shell(self.original, f".backup '{self.copy}'")
        tables = ("weir_meta", "weir_heads", "weir_entries", "weir_feed", "sqlite_sequence")
        self.shell(self.copy, ".dbconfig enable_trigger off\n" + "".join(f"DELETE FROM {name};" for name in tables))
        self.assert_is_new(self.copy, self.original)


if __name__ == "__main__":
    unittest.main()
