"""Databases that hold a user's own tables beside weir's, and plain clients that know nothing of weir.

    class Counting(CaptureTest):
        def test_counts(self):
            self.db.capture("t", "id integer PRIMARY KEY")
            self.db.do("INSERT INTO t VALUES (?)", 1)
            self.assertEqual(self.db.kinds(), ["row.insert"])
            self.assert_mirrors("t")
"""

import collections
import contextlib
import json
import os
import sqlite3
import subprocess
import time
import unittest
import urllib.parse
import uuid

import psycopg2

from weirctl_harness import BACKEND, TIMEOUT_SECONDS, Database, WeirctlTest

# A killed weirctl would leave libmongoc's counters in /dev/shm, and the next process with its id would warn of them.
os.environ["MONGOC_DISABLE_SHM"] = "1"

MEBIBYTE = 1 << 20
PAIR = "id integer PRIMARY KEY, v text"
CLEAN = {"conflicts": 0, "unfit": 0, "incomplete": []}

Entry = collections.namedtuple("Entry", "seq kind record ends")

on_sqlite = unittest.skipUnless(BACKEND == "sqlite", "about SQLite")
on_postgres = unittest.skipUnless(BACKEND == "postgres", "needs PostgreSQL")


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def typed(value):
    """A form that tells 1 from 1.0 and from True, and 0.0 from -0.0, and in which NaN equals itself."""
    if isinstance(value, dict):
        return {name: typed(member) for name, member in value.items()}
    if isinstance(value, (list, tuple)):
        return [typed(member) for member in value]
    return repr(value)


def wait_until(condition, process):
    """Waits for something that `process` brings about while it runs."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert process.poll() is None, f"{process.args} exited with {process.returncode}: {process.stderr.read()!r}"
        assert time.monotonic() < deadline, f"{process.args} did not get there"
        time.sleep(0.005)


class Client:
    """Each statement commits by itself. In one that has values, `?` stands for each."""

    def __init__(self, site):
        self.is_postgres = site.backend == "postgres"
        if self.is_postgres:
            self.connection = psycopg2.connect(site.location, client_encoding="UTF8", application_name="client")
            self.connection.autocommit = True
        else:
            self.connection = sqlite3.connect(site.location, isolation_level=None, timeout=TIMEOUT_SECONDS,
                                              check_same_thread=False)
            self.script("PRAGMA journal_mode = WAL", "PRAGMA synchronous = OFF", "PRAGMA foreign_keys = ON")

    def do(self, text, *values):
        cursor = self.connection.cursor()
        if not values:
            cursor.execute(text)
        else:
            cursor.execute(text.replace("%", "%%").replace("?", "%s") if self.is_postgres else text, values)
        rows = cursor.fetchall() if cursor.description is not None else []
        return [tuple(bytes(value) if isinstance(value, memoryview) else value for value in row) for row in rows]

    def script(self, *statements):
        for statement in statements:
            self.do(statement)

    def transaction(self, *statements):
        self.script("BEGIN", *statements, "COMMIT")


class Site(Database):
    """On PostgreSQL the user's tables are in the schema `home`, which is all of the search path."""

    def __init__(self, folder, backend):
        super().__init__(folder, backend)
        self.weir = f"{self.schema}." if self.schema else "weir_"
        self.blob = "bytea" if self.schema else "blob"
        self.clients, self.roles, self.seen = [], [], collections.Counter()
        if self.schema:
            self.home = f"{self.schema}_home"
            self.server = self.location
            self.location = self.arguments[1] = self.uri()
        self.client = self.connect()
        self.do, self.script, self.transaction = self.client.do, self.client.script, self.client.transaction
        if self.schema:
            self.do(f"CREATE SCHEMA {self.home}")

    def uri(self, **settings):
        options = " ".join(f"-c{name}={value}" for name, value in ({"search_path": self.home} | settings).items())
        query = urllib.parse.urlencode({"options": options, "application_name": self.schema},
                                       quote_via=urllib.parse.quote)
        return f"{self.server}{'&' if '?' in self.server else '?'}{query}"

    def alter(self, table, statement):
        self.output("capture", table, "--alter", statement)
        self.columns(table)  # SQLite would check the client's next INSERT against the columns that it remembers.

    def connect(self):
        self.clients.append(Client(self))
        return self.clients[-1]

    def role(self):
        """A new role of PostgreSQL's, with no right but to use `home`."""
        self.roles.append(f"weirctl_{uuid.uuid4().hex}")
        self.do(f"CREATE ROLE {self.roles[-1]}; GRANT USAGE ON SCHEMA {self.home} TO {self.roles[-1]}")
        return self.roles[-1]

    def drop(self):
        for client in self.clients:
            client.connection.close()
        if self.schema:
            with contextlib.closing(Client(self).connection) as connection:
                connection.cursor().execute(f"DROP SCHEMA IF EXISTS {self.home}, {self.schema} CASCADE;" + "".join(
                    f"DROP OWNED BY {role}; DROP ROLE {role};" for role in self.roles))

    def value(self, text, *values):
        [(value,)] = self.do(text, *values)
        return value

    def count(self, table):
        return self.value(f"SELECT count(*) FROM {quoted(table)}")

    def rows(self, table, columns="*"):
        return self.do(f"SELECT {columns} FROM {quoted(table)} ORDER BY 1")

    def fill(self, table, last, first=1, values="i, 'v' || i"):
        self.do(f"WITH RECURSIVE n(i) AS (SELECT {first} UNION ALL SELECT i + 1 FROM n WHERE i < {last}) "
                f"INSERT INTO {table} SELECT {values} FROM n")

    def columns(self, table):
        """The declared type of each column by its name, which is nothing if there is no such table."""
        if self.schema:
            return dict(self.do("SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = "
                                "to_regclass(?) AND attnum > 0 AND NOT attisdropped ORDER BY attnum", quoted(table)))
        return dict(self.do("SELECT name, type FROM pragma_table_xinfo(?)", table))

    def key(self, table):
        if self.schema:
            rows = self.do("SELECT attname FROM pg_constraint, unnest(conkey) WITH ORDINALITY AS k(n, place), "
                           "pg_attribute WHERE conrelid = to_regclass(?) AND contype = 'p' AND attrelid = conrelid "
                           "AND attnum = n ORDER BY place", quoted(table))
        else:
            rows = self.do("SELECT name FROM pragma_table_xinfo(?) WHERE pk ORDER BY pk", table)
        return [name for name, in rows]

    def contents(self, table):
        """The rows as PostgreSQL prints them or as SQLite stores them, for comparing within one kind of database."""
        if self.schema:
            return sorted(self.do(f"SELECT whole::text FROM {quoted(table)} whole"))
        return sorted(typed(self.rows(table)))

    def triggers(self, table):
        query = ("SELECT tgname FROM pg_trigger WHERE tgrelid = to_regclass(quote_ident(?)) AND NOT tgisinternal"
                 if self.schema else "SELECT name FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = ?")
        return sorted(name for name, in self.do(query, table))

    def drop_triggers(self, table):
        for name in self.triggers(table):
            self.do(f"DROP TRIGGER {quoted(name)}" + (f" ON {quoted(table)}" if self.schema else ""))

    def trigger(self, name, event, statement, when="true"):
        """Adds a trigger of the user's. `event` reads like `AFTER INSERT ON t`."""
        if self.schema:
            self.do(f"CREATE FUNCTION {quoted(name)}() RETURNS trigger LANGUAGE plpgsql SET search_path = {self.home} "
                    f"AS $$ BEGIN {statement}; RETURN NEW; END $$")
        action = f"EXECUTE FUNCTION {quoted(name)}()" if self.schema else f"BEGIN {statement}; END"
        self.do(f"CREATE TRIGGER {quoted(name)} {event} FOR EACH ROW WHEN ({when}) {action}")

    def capture(self, table, columns=PAIR, *words):
        """Creates a table and captures it. `entries` then starts after the empty copy."""
        self.do(f"CREATE TABLE {quoted(table)} ({columns})")
        return self.entries(table, *words)

    def stream(self):
        return f"capture/{self.one('site')['site']}"

    def stored(self, namespace="local"):
        """The entries that have been stored since the last look. It does not drain."""
        rows = self.do(f"SELECT seq, kind, record, tags FROM {self.weir}records WHERE namespace = ? AND seq > ? "
                       "ORDER BY seq", namespace, self.seen[namespace])
        self.seen[namespace] = rows[-1][0] if rows else self.seen[namespace]
        return [Entry(seq, kind, json.loads(record or "null"), "ends" in (tags or ()))
                for seq, kind, record, tags in rows]

    def entries(self, *words):
        """Runs `capture`, and gives the new entries but for those that only carry a tag."""
        self.output("capture", *words)
        return [entry for entry in self.stored() if entry.kind != "capture.end"]

    def kinds(self, *words):
        return [entry.kind for entry in self.entries(*words)]

    def changes(self, *words):
        """The kind, less `row.`, and the key's values, of each new entry about a row."""
        return [(entry.kind.removeprefix("row."), *entry.record["key"].values())
                for entry in self.entries(*words) if entry.kind.startswith("row.")]

    def sync(self, target, *words):
        self.output("sync", "--to", target.location, *(["--to-schema", target.schema] if target.schema else []), *words)

    def mirror(self, *words):
        """The report of `mirror --once`, which must pass over nothing."""
        return self.one("mirror", *words, "--once")

    @contextlib.contextmanager
    def stalled(self, table, when, verb, *words):
        """Runs weirctl until it inserts a row that meets `when`. It stays there, and is killed after the block."""
        if self.schema:
            self.do("SELECT pg_advisory_lock(pg_backend_pid())")
            holder = self.value("SELECT pg_backend_pid()")
            stall = f"PERFORM pg_advisory_xact_lock({holder})"
        else:
            # Pages that overflow the cache are all that an open transaction shows to other processes.
            self.script("CREATE TABLE ballast (b)", "PRAGMA wal_checkpoint(TRUNCATE)")
            stall = (f"INSERT INTO ballast VALUES (zeroblob({40 * MEBIBYTE})); SELECT count(*) FROM "
                     "(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n)")

        def is_there():
            if self.schema:
                return self.do("SELECT FROM pg_locks WHERE locktype = 'advisory' AND objid = ? AND NOT granted", holder)
            return os.path.getsize(f"{self.location}-wal") > 16 * MEBIBYTE

        self.trigger("stall", f"AFTER INSERT ON {table}", stall, when)
        with self.start(verb, *words, stdout=subprocess.DEVNULL) as process:
            wait_until(is_there, process)
            yield
        if self.schema:
            # The server would otherwise go on with what the dead process had sent.
            self.cut_connections()
            self.script("SELECT pg_advisory_unlock_all()", "DROP FUNCTION stall CASCADE")
        else:
            self.script("DROP TRIGGER stall", "DROP TABLE ballast")

    def cut_connections(self):
        """Ends the sessions that weirctl has with this site on PostgreSQL, and counts them."""
        return len(self.do("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = ?",
                           self.schema))


@unittest.skipIf(BACKEND == "mongodb", "MongoDB has no tables")
class CaptureTest(WeirctlTest):
    maxDiff = 4000

    def database(self, backend=BACKEND):
        site = Site(self.scratch, backend)
        self.addCleanup(site.drop)
        return site

    def assert_clean(self, report):
        self.assertEqual({name: report[name] for name in CLEAN}, CLEAN)

    def assert_same(self, found, expected):
        """For long lists, where `assertEqual` would take minutes to explain a difference."""
        differences = [pair for pair in zip(found, expected) if pair[0] != pair[1]]
        self.assertEqual((len(found), repr(differences[:3])[:2000]), (len(expected), "[]"))

    def assert_mirrors(self, table):
        """The table's entries, applied to another table of its database, give its values and their types."""
        self.assert_clean(self.db.mirror(table, "--into", f"{table}_mirror"))
        self.assert_same(self.db.contents(f"{table}_mirror"), self.db.contents(table))

    def assert_gap_is_mended(self, table):
        """The next drain reports a gap and copies the table again, and then the gap is closed."""
        done = self.db.run("capture")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertRegex(done.stderr.decode(), rf"(?=.*gap).*\b{table}\b")
        self.assertNotIn(b'"gap"', done.stdout)
        entries = [entry for entry in self.db.stored() if entry.kind in ("table.gap", "table.shape", "table.copied")]
        self.assertEqual([(entry.kind, entry.record["table"]) for entry in entries],
                         [("table.gap", table), ("table.shape", table), ("table.copied", table)])
        self.assertTrue(entries[0].record["reason"])

    def assert_refused(self, table, cause):
        before = self.db.triggers(table)
        message = self.db.error("capture", table)
        self.assertIn(table, message)
        self.assertRegex(message, cause)
        self.assertEqual(self.db.triggers(table), before)
