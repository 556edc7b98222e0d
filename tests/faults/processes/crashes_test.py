"""Kills writers and servers under load. WEIR_SOAK=1 runs 1,000 rounds; WEIR_SEED picks the moments."""

import collections
import os
import random
import tempfile
import time
import unittest

from servers import Cluster
from witness import SOAK, Load, broken_promises

SEED = int(os.environ.get("WEIR_SEED", random.randrange(2**32) if SOAK else 1))
ROUNDS = int(os.environ.get("WEIR_ROUNDS", 1000 if SOAK else 20))


class Crashes(unittest.TestCase):
    def setUp(self):
        self.random = random.Random(SEED)
        self.totals = collections.Counter()

    def tearDown(self):
        print(f"{self.id()}: WEIR_SEED={SEED}, {dict(self.totals)}", flush=True)

    def let_it_run(self, load):
        load.await_acks(self.random.randrange(1, 10))
        time.sleep(self.random.random() / 100)

    def judge(self, database, namespace, loads):
        self.assertEqual(broken_promises(database, namespace, loads), [], f"in {namespace}")
        self.totals["rounds"] += 1
        for load in loads:
            self.totals.update({sort: len(lines) for sort, lines in load.facts.items() if lines})

    def kill_writers(self, database):
        """One process dies while the other goes on past its locks, and then dies too."""
        for number in range(ROUNDS * 2 // 5):
            namespace = f"round-{number}"
            with Load(database, namespace) as first, Load(database, namespace) as second:
                for load in (first, second):
                    self.let_it_run(load)
                    load.kill()
            self.judge(database, namespace, [first, second])

    def test_killed_writers_lose_nothing_on_sqlite(self):
        with tempfile.TemporaryDirectory(prefix="weir-crashes-") as folder:
            self.kill_writers(f"{folder}/test.db")

    def test_killed_writers_lose_nothing_on_postgres(self):
        self.kill_writers(Cluster(self.addCleanup).uri())

    def crash_server(self, cluster, namespace, environment=None):
        """The same engine writes before and after."""
        with Load(cluster.uri(), namespace, environment) as load:
            self.let_it_run(load)
            cluster.crash()
            cluster.start()
            load.await_acks(10)
            load.stop()
        return load

    def test_a_crashed_server_loses_nothing(self):
        cluster = Cluster(self.addCleanup)
        # weir must ask for a durable commit itself.
        cluster.sql("ALTER SYSTEM SET synchronous_commit = off; SELECT pg_reload_conf()")
        for number in range(ROUNDS // 5):
            namespace = f"round-{number}"
            self.judge(cluster.uri(), namespace, [self.crash_server(cluster, namespace)])
        self.assertGreater(self.totals["retry"] + self.totals["not_committed"], 0)

    def test_the_same_crash_does_lose_writes_that_were_not_durable(self):
        cluster = Cluster(self.addCleanup)
        # Otherwise the crash could take the tables too, and no write would succeed after it.
        broken_promises(cluster.uri(), "first", [])
        for number in range(50):
            load = self.crash_server(cluster, f"round-{number}", {"WEIR_TEST_RELAXED": "1"})
            if any(fault.startswith("lost") for fault in broken_promises(cluster.uri(), f"round-{number}", [load])):
                return
        self.fail("no loss was noticed")


if __name__ == "__main__":
    unittest.main()
