"""Random SQL goes through capture, HTTP and mirror, among kills and cut connections, and the tables end equal.

A SQLite device and a hub on the backend under test each write tables of their own, and mirror the other's. A second
device pulls both through the hub. WEIR_SOAK=1 runs 300 rounds; WEIR_ROUNDS and WEIR_SEED choose a run.
"""

import collections
import contextlib
import json
import os
import random
import signal
import subprocess
import unittest

from capture_harness import CaptureTest, typed
from cutting_proxy import CuttingProxy
from random_sql import RandomWriter
from weirctl_harness import TIMEOUT_SECONDS

SOAK = "WEIR_SOAK" in os.environ
SEED = int(os.environ.get("WEIR_SEED", random.randrange(2**32) if SOAK else 1))
ROUNDS = int(os.environ.get("WEIR_ROUNDS", 300 if SOAK else 12))
ROUNDS_PER_CHECK = 3


class Property(CaptureTest):
    def setUp(self):
        super().setUp()
        self.dice, self.totals = random.Random(SEED), collections.Counter()
        self.hub, self.device, self.reader = self.db, self.database("sqlite"), self.database("sqlite")
        self.writers = [RandomWriter(site, prefix, random.Random(f"{SEED}{prefix}"))
                        for site, prefix in ((self.device, "device_"), (self.hub, "hub_"))]
        self.copies = [(self.writers[0], self.hub), (self.writers[1], self.device),
                       *((writer, self.reader) for writer in self.writers)]
        for writer in self.writers:
            for _ in range(10):
                writer.transaction()
            writer.site.output("capture", *writer.tables)
        self.serve()

    def tearDown(self):
        done = sum((writer.done for writer in self.writers), self.totals + collections.Counter(self.proxy.cuts))
        print(f"{self.id()}: WEIR_SEED={SEED}, {dict(done)}", flush=True)

    def serve(self):
        self.tokens, grants = {}, self.scratch / "tokens"
        for name, site in (("device", self.device), ("reader", self.reader)):
            self.tokens[site] = self.scratch / name
            self.tokens[site].write_text(f"{name}-token")
            with grants.open("a") as file:
                grant = {"token": f"{name}-token", "namespace": "local", "push": site is self.device, "pull": True}
                print(json.dumps(grant), file=file)
        server = self.enterContext(self.hub.start("serve-sync", "--port", 0, "--tokens", grants,
                                                  stderr=subprocess.DEVNULL))
        self.proxy = CuttingProxy(int(json.loads(server.stdout.readline())["endpoint"].rpartition(":")[2]))
        self.addCleanup(self.proxy.close)

    def transfer(self, device, direction):
        return (device, "sync", direction, self.proxy.url, "--token-file", self.tokens[device], "--chunk-bytes", 8192,
                "--attempts", 100, "--max-delay-ms", 5)

    def commands(self):
        """In this order they carry every change everywhere."""
        ours, theirs = (writer.tables for writer in self.writers)
        return [(self.device, "capture"), (self.hub, "capture"), self.transfer(self.device, "--to"),
                self.transfer(self.device, "--from"), self.transfer(self.reader, "--from"),
                (self.hub, "mirror", *ours, "--once"), (self.device, "mirror", *theirs, "--once"),
                (self.reader, "mirror", *ours, *theirs, "--once")]

    def disturb(self, site, *words):
        """Runs a command beside the writers, and kills it or cuts its connections at some moment."""
        self.proxy.budgets.extend(self.dice.randrange(20_000) for _ in range(2 * (words[0] == "sync")))
        fate = self.dice.choice(["kill", "kill", "cut", "none"])
        with site.start(*words) as process:
            for writer in self.writers:
                writer.transaction()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(self.dice.uniform(0, 0.12))
            if fate == "kill":
                process.kill()
            cut = self.hub.cut_connections() if fate == "cut" and self.hub.schema else 0
            _, errors = process.communicate(timeout=TIMEOUT_SECONDS)
        self.totals.update(killed=process.returncode == -signal.SIGKILL, sessions_cut=cut)
        if process.returncode not in (0, -signal.SIGKILL):
            # On PostgreSQL a gap stays open while a writer has the table.
            self.assertEqual((site.backend, process.returncode), ("postgres", 1), errors)
            self.assertRegex(errors.splitlines()[-1], b"unavailable|gap" if cut else b"gap")

    def assert_no_transaction_is_split(self):
        for writer, site in self.copies:
            if site.columns(writer.accounts):
                self.assertEqual(sum(balance for balance, in site.rows(writer.accounts, "balance")), 0)

    def assert_tables_end_equal(self):
        for site, verb, *words in self.commands():
            lines = site.lines(verb, *words)
            if verb == "mirror":
                self.assert_clean(*lines)
        for writer, site in self.copies:
            for table in writer.tables:
                self.assertEqual(list(site.columns(table)), list(writer.site.columns(table)))
                self.assert_same(sorted(typed(site.rows(table))), sorted(typed(writer.site.rows(table))))
                self.totals["rows_compared"] += site.count(table)

    def test_the_tables_end_equal(self):
        for number in range(1, ROUNDS + 1):
            if self.dice.random() < 0.5:
                self.dice.choice(self.writers).change_schema()
            for command in self.commands():
                self.disturb(*command)
            self.assert_no_transaction_is_split()
            if number % ROUNDS_PER_CHECK == 0 or number == ROUNDS:
                self.assert_tables_end_equal()
        for site in (self.hub, self.device, self.reader):
            self.assertTrue(site.one("verify")["ok"])
        self.assertGreater(len(self.proxy.cuts), 0)
        self.assertGreater(self.totals["rows_compared"], 20)


if __name__ == "__main__":
    unittest.main()
