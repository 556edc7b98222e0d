"""weirctl's verbs for retention and erasure."""

import contextlib
import json
import sqlite3
import subprocess
import unittest
from pathlib import Path

from weirctl_harness import TIMEOUT_SECONDS, WeirctlTest

MARKER = "MARKER7Q"


def numbers(count):
    return "".join(f"{n}\n" for n in range(1, count + 1))


def dump(database):
    """What the database's own tool would write to a backup, in lower case."""
    if database.backend == "mongodb":
        return str(list(database.collection().find())).lower()
    if database.schema:
        return subprocess.run(["pg_dump", "--schema", database.schema, database.location], check=True, text=True,
                              capture_output=True, timeout=TIMEOUT_SECONDS).stdout.lower()
    with contextlib.closing(sqlite3.connect(database.location)) as connection:
        return "\n".join(connection.iterdump()).lower()


def has_marker(database):
    text = dump(database)
    return MARKER.lower() in text or MARKER.encode().hex() in text


class Retention(WeirctlTest):
    def sync(self, replica, *words):
        self.db.lines("sync", "--to", replica.location, *(["--to-schema", replica.schema] if replica.schema else []),
                      *words)

    def test_truncate_reports_the_floor_and_numbering_goes_on(self):
        self.db.lines("append", "s", stdin=numbers(5))
        self.assertEqual(self.db.one("truncate", "s", "--before", 99), {"removed": 5, "floor_seq": 6, "head_seq": 5})
        self.assertIn("removed", self.db.error("read", "s", "--after", 1))
        self.assertEqual(self.db.one("append", "s", stdin="6\n")["seq"], 6)
        self.assertIn("--before", self.db.error("truncate", "s"))

    def test_maintain_applies_policies_within_holds_and_budgets(self):
        self.db.lines("append", "s", stdin=numbers(5))
        self.sync(self.database(), "--hold", "central", "--register")
        self.db.lines("append", "s", stdin=numbers(5))
        self.assertEqual(self.db.one("policy", "", "--max-entries", 1)["max_entries"], 1)
        self.assertTrue(self.db.one("maintain", "--rows", 1)["more"])
        done = self.db.one("maintain")
        self.assertEqual((done["more"], done["entries_removed"], done["held_by"]), (False, 5, ["replica central"]))
        hold = self.db.one("holds", "--replica", "central", "--limit", 3600)
        self.assertEqual((hold["behind"] > 0, hold["time_limit"]), (True, 3600))
        self.assertEqual(self.db.lines("holds", "--replica", "central", "--drop"), [])
        self.assertEqual(self.db.one("maintain", "--all")["entries_removed"], 4)
        self.assertEqual(self.db.lines("policy", "", "--remove"), [])

    def test_a_cap_refuses_writes(self):
        self.db.lines("append", "s", stdin=numbers(5))
        self.assertEqual(self.db.one("cap", "--refuse-above", 5)["bytes_used"], 5)
        self.assertIn("cap", self.db.error("append", "s", stdin="6\n"))
        self.assertIsNone(self.db.one("cap", "--remove")["bytes_used"])

    def test_no_dump_of_the_source_or_its_replica_holds_what_was_erased(self):
        replica = self.database()
        record = json.dumps({"secret": MARKER}) + "\n"
        cases = [("a", ["a", "--seq", 1]), ("b", ["b"]), (MARKER, [MARKER, "--forget-name"]), ("c", ["--everything"])]
        for stream, words in cases:
            with self.subTest(words=words):
                self.db.lines("append", stream, stdin=record)
                self.sync(replica)
                self.assertEqual([has_marker(self.db), has_marker(replica)], [True, True])
                self.assertEqual(self.db.one("erase", *words), {"found": True})
                self.sync(replica)
                self.assertEqual([has_marker(self.db), has_marker(replica)], [False, False])
        self.assertTrue(replica.one("read", "a")["erased"])

    def test_the_documented_steps_clear_the_files_of_sqlite(self):
        database = self.database("sqlite")
        database.lines("append", "s", stdin=(json.dumps(MARKER * 2000) + "\n") * 5)
        with contextlib.closing(sqlite3.connect(database.location)) as other:
            other.execute("SELECT count(*) FROM weir_meta").fetchall()  # keeps the WAL from being removed
            database.lines("append", "s", stdin=json.dumps(MARKER) + "\n")
            database.one("erase", "s")

            def in_files():
                return any(MARKER.encode() in path.read_bytes() for path in Path(self.scratch).iterdir())

            self.assertTrue(in_files())
            other.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
            self.assertFalse(in_files())
        self.assertEqual(database.one("stat", "s")["count"], 6)

    def test_an_unclear_request_erases_nothing(self):
        self.db.lines("append", "s", stdin=numbers(1))
        for words in [[], ["s", "--everything"], ["--kind", "k"], ["--everything", "--seq", 1], ["s", "--key", "k"],
                      ["s", "--seq", 1, "--forget-name"], ["--table", "people", "--key", "7"], ["s", "--seq", 2]]:
            with self.subTest(words=words):
                self.db.error("erase", *words)
        self.db.error("policy", "--max-entries", 0)
        self.assertEqual(self.db.one("read", "s")["record"], 1)
        self.assertEqual(self.db.one("erase", "--kind", "k", "--key", "absent"), {"found": False})

    def test_a_missing_database_is_not_created(self):
        for words in [["truncate", "s", "--before", 1], ["erase", "s"], ["maintain"]]:
            self.db.error(*words)
        self.assertFalse(self.db.exists())


if __name__ == "__main__":
    unittest.main()
