"""Each example of docs/examples/clients writes one event, and the C++ consumer gets it once."""

import os
import subprocess
import sys
import unittest
import uuid
from pathlib import Path

from weirctl_harness import BACKEND, ROOT, TIMEOUT_SECONDS, WEIRCTL, WeirctlTest

CLIENTS = ROOT / "docs/examples/clients"
PROGRAMS = Path(WEIRCTL).resolve().parents[2] / "tests/views"


def run(*words):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, timeout=TIMEOUT_SECONDS).stdout


class Clients(WeirctlTest):
    def new_database(self):
        name = f"clients_{uuid.uuid4().hex}"
        if BACKEND == "sqlite":
            return self.scratch / name
        self.db.psql(f"CREATE DATABASE {name}")
        self.addCleanup(self.db.psql, f"DROP DATABASE {name} WITH (FORCE)")
        server = os.environ["WEIR_TEST_POSTGRES"]
        return f"{server}{'&' if '?' in server else '?'}dbname={name}"

    def test_what_each_client_commits_is_consumed_once(self):
        psql = ["psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-f"]
        clients = {
            "sqlite": [[sys.executable, CLIENTS / "outbox.py"],
                       ["sqlite3", "-bail", "-batch", "-init", CLIENTS / "trigger_sqlite.sql", "-cmd", ".quit"]],
            "postgres": [[PROGRAMS / "outbox_pqxx"], [*psql, CLIENTS / "outbox.sql"],
                         [*psql, CLIENTS / "trigger_postgres.sql"]],
        }
        for command in clients[BACKEND]:
            with self.subTest(command):
                database = self.new_database()
                self.assertEqual(run(PROGRAMS / "consume", database), "")
                said = run(*command, database)
                self.assertEqual(run(PROGRAMS / "consume", database), 'order-7 paid {"total":42}\n')
                self.assertEqual(run(PROGRAMS / "consume", database), "")
                if command[0] == sys.executable:
                    self.assertRegex(said, r"paying twice: seq_conflict.*\n1 payment")


if __name__ == "__main__":
    unittest.main()
