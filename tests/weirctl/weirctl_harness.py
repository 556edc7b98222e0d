"""Runs weirctl against a new database on the backend under test.

The environment gives WEIRCTL (the program), WEIR_TEST_BACKEND, and a URI in WEIR_TEST_POSTGRES or WEIR_TEST_MONGODB.

    class Counting(WeirctlTest):
        def test_counts(self):
            self.db.lines("append", "s", stdin="1\\n2\\n")
            self.assertEqual(self.db.one("stat", "s")["count"], 2)
            self.assertIn("at least", self.db.error("read", "s", "--after", -1))
"""

import contextlib
import json
import os
import re
import sqlite3
import subprocess
import tempfile
import unittest
import uuid
from pathlib import Path

import pymongo

ROOT = Path(__file__).resolve().parents[2]
EARTHQUAKES = ROOT / "docs/examples/data/earthquakes.jsonl"
WEIRCTL = os.environ["WEIRCTL"]
BACKEND = os.environ.get("WEIR_TEST_BACKEND", "sqlite")
TIMEOUT_SECONDS = 120


def run(*words, stdin=b""):
    """Runs weirctl with exactly these arguments. Its output comes back as bytes."""
    return subprocess.run([WEIRCTL, *map(str, words)], input=stdin.encode() if isinstance(stdin, str) else stdin,
                          capture_output=True, timeout=TIMEOUT_SECONDS)


def json_lines(output):
    return [json.loads(line) for line in output.splitlines()]


def error_line(done):
    """The one line that a failed run must leave on standard error."""
    message = done.stderr.decode(errors="replace")
    assert done.returncode > 0, f"{done.args} exited with {done.returncode}: {message}"
    assert message.startswith("weirctl: ") and message.count("\n") == 1, message
    return message.strip()


class Database:
    """A SQLite file, a PostgreSQL schema or a MongoDB collection that does not exist yet."""

    def __init__(self, folder, backend):
        name = f"weirctl_{uuid.uuid4().hex}"
        self.backend = backend
        self.schema = None if backend == "sqlite" else name
        self.location = os.environ[f"WEIR_TEST_{backend.upper()}"] if self.schema else str(folder / f"{name}.db")
        self.arguments = ["--db", self.location, *(["--schema", self.schema] if self.schema else [])]

    def run(self, verb, *words, stdin=b""):
        return run(verb, *self.arguments, *words, stdin=stdin)

    def output(self, verb, *words, stdin=b""):
        """The bytes that a run prints. It must succeed."""
        done = self.run(verb, *words, stdin=stdin)
        assert done.returncode == 0, f"{done.args} exited with {done.returncode}: {done.stderr!r}"
        return done.stdout

    def lines(self, verb, *words, stdin=b""):
        return json_lines(self.output(verb, *words, stdin=stdin))

    def one(self, verb, *words, stdin=b""):
        [line] = self.lines(verb, *words, stdin=stdin)
        return line

    def error(self, verb, *words, stdin=b""):
        return error_line(self.run(verb, *words, stdin=stdin))

    @contextlib.contextmanager
    def start(self, verb, *words, **streams):
        """A run in the background, with pipes. It is killed at the end of the block."""
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        with subprocess.Popen([WEIRCTL, verb, *self.arguments, *map(str, words)], **streams) as process:
            try:
                yield process
            finally:
                process.kill()

    def sql(self, script):
        """Runs statements directly. `@entries` stands for this database's table of that name."""
        self.execute(re.sub(r"@(?=[a-z])", f"{self.schema}." if self.schema else "weir_", script))

    def execute(self, script):
        if self.schema:
            return self.psql(script)
        with contextlib.closing(sqlite3.connect(self.location)) as connection:
            connection.executescript(script)

    def psql(self, script):
        done = subprocess.run(["psql", "-XqAt", "-v", "ON_ERROR_STOP=1", self.location], input=script,
                              capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def collection(self):
        return pymongo.MongoClient(self.location).get_database()[self.schema]

    def exists(self):
        if self.backend == "mongodb":
            return self.schema in self.collection().database.list_collection_names()
        if self.schema:
            return self.psql(f"SELECT count(*) FROM pg_namespace WHERE nspname = '{self.schema}'") == "1"
        return Path(self.location).exists()

    def drop(self):
        if self.backend == "mongodb":
            self.collection().drop()
        elif self.schema:
            self.psql(f"DROP SCHEMA IF EXISTS {self.schema} CASCADE")


class WeirctlTest(unittest.TestCase):
    """Gives each test a folder, `self.scratch`, and a database, `self.db`."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="weirctl-")
        self.addCleanup(folder.cleanup)
        self.scratch = Path(folder.name)
        self.db = self.database()

    def database(self, backend=BACKEND):
        """One more database."""
        database = Database(self.scratch, backend)
        self.addCleanup(database.drop)
        return database
