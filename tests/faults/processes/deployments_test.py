"""weir on PostgreSQL as it is really run. WEIR_CONDITIONS and WEIR_SUITES say which suites run, and under what."""

import os
import subprocess
import tempfile
import unittest

from servers import Bouncer, Cluster, wait_for
from witness import BUILD, SOAK, WORKLOAD, Load, broken_promises, run

KNOWN_CONDITIONS = ["pgbouncer", "no_ddl", "collation", "serializable"]
CONDITIONS = os.environ.get("WEIR_CONDITIONS", "").split() or KNOWN_CONDITIONS
SUITES = os.environ.get("WEIR_SUITES", "").split() or ["ledger", "feed"]

GUEST = """
    CREATE ROLE guest LOGIN;
    REVOKE TEMPORARY ON DATABASE app FROM PUBLIC;
    ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO guest;
    ALTER DEFAULT PRIVILEGES GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO guest;
    ALTER DEFAULT PRIVILEGES GRANT USAGE ON SEQUENCES TO guest;
"""


def fill(database, namespace="shop"):
    with Load(database, namespace) as load:
        load.await_acks(40)
        load.stop()
    return load


class Contract(unittest.TestCase):
    def deploy(self):
        """Starts the servers, and gives the environment that points the suites at them."""
        cluster = Cluster(self.addCleanup)
        collation = "LOCALE_PROVIDER icu ICU_LOCALE 'en-US'" if "collation" in CONDITIONS else ""
        cluster.sql(f"CREATE DATABASE app TEMPLATE template0 {collation}")
        cluster.sql(GUEST, "app")
        if "no_ddl" not in CONDITIONS:
            cluster.sql("ALTER ROLE guest SUPERUSER")
        if "serializable" in CONDITIONS:
            # The tests' own transactions do not retry, so only the engine's role has that default.
            cluster.sql("ALTER ROLE guest SET default_transaction_isolation = serializable")
        pooled = "pgbouncer" in CONDITIONS
        server = Bouncer(self.addCleanup, cluster) if pooled else cluster
        guest = server.uri("app", "guest")
        for condition, holds in [("no_ddl", "NOT has_database_privilege('app', 'CREATE, TEMPORARY')"),
                                 ("collation", "'a' < 'B'"),
                                 ("serializable", "current_setting('transaction_isolation') = 'serializable'")]:
            found = cluster.run("psql", "-XqAt", "-d", guest, "-c", f"SELECT {holds}").strip()
            self.assertEqual(found, "t" if condition in CONDITIONS else "f", condition)
        return {"WEIR_TEST_BACKEND": "postgres", "WEIR_TEST_POSTGRES": server.uri("app"), "WEIR_TEST_GUEST": guest,
                "WEIR_TEST_POOLED": str(int(pooled))}

    def test_the_suites_pass(self):
        self.assertLessEqual(set(CONDITIONS), set(KNOWN_CONDITIONS))
        environment = {name: value for name, value in os.environ.items() if name != "WEIR_SOAK"} | self.deploy()
        cases = "~[sqlite]~[direct]" if "pgbouncer" in CONDITIONS else "~[sqlite]"
        cases += "~[ddl]" if "no_ddl" in CONDITIONS else ""
        for suite in SUITES:
            with self.subTest(suite):
                done = subprocess.run([BUILD / f"tests/{suite}_test", cases, "--reporter", "compact"],
                                      capture_output=True, text=True, errors="replace", env=environment, timeout=800)
                lines = [line[:400] for line in (done.stdout + done.stderr).splitlines()]
                self.assertEqual(done.returncode, 0, "\n".join(lines[:100]))
                print(suite, CONDITIONS, done.stdout.strip().splitlines()[-1], flush=True)


class Moves(unittest.TestCase):
    def setUp(self):
        self.primary = Cluster(self.addCleanup)

    def test_ten_processes_open_an_empty_database_together(self):
        with tempfile.TemporaryDirectory(prefix="weir-race-") as folder:
            for number in range(20 if SOAK else 2):
                self.primary.sql(f"CREATE DATABASE race{number}")
                for database in (f"{folder}/{number}.db", self.primary.uri(f"race{number}")):
                    racers = [subprocess.Popen([WORKLOAD, "open", database, "shop"], stdin=subprocess.PIPE,
                                               stdout=subprocess.PIPE, text=True) for _ in range(10)]
                    for racer in racers:
                        racer.stdin.close()
                        racer.stdin = None
                    said = {racer.communicate(timeout=120)[0] for racer in racers}
                    self.assertEqual(said, {f"ack {seq}\n" for seq in range(1, 11)})

    def test_cursors_and_consumers_go_on_after_a_dump_into_a_new_cluster(self):
        old = self.primary.uri()
        loads = [fill(old)]
        before = run("dump", old, "shop")
        consumed = run("consume", old, "shop")["saw"]
        loads.append(fill(old))
        run("open", old, "waiting")
        self.assertNotEqual(self.primary.sql("SELECT count(*) FROM weir.pending"), "0")
        restored = Cluster(self.addCleanup)
        restored.sql(self.primary.run("pg_dump", "-d", old))
        new = restored.uri()
        loads.append(fill(new))
        self.assertEqual(broken_promises(new, "shop", loads), [])
        [[cursor]] = before["cursor"]
        self.assertEqual(before["saw"] + run("dump", new, "shop", cursor)["saw"], run("dump", new, "shop")["saw"])
        entries = [change for change in run("dump", new, "shop")["saw"] if change[2] != "0"]
        self.assertEqual(sorted(consumed + run("consume", new, "shop")["saw"]), sorted(entries))
        self.assertEqual(run("dump", new, "waiting")["saw"], [["1", "s0", "1", "1"]])

    def test_a_pooler_is_noticed_without_being_declared(self):
        bouncer = Bouncer(self.addCleanup, self.primary)
        load = fill(bouncer.uri())
        self.assertEqual(load.facts["not_committed"] + load.facts["unknown"] + load.facts["retry"], [])
        self.assertEqual(broken_promises(bouncer.uri(), "shop", [load]), [])
        # Each statement goes to the pool's next server connection.
        settings = "SELECT coalesce(current_setting('weir.pass', true), '') || current_setting('enable_seqscan');"
        self.assertEqual(set(self.primary.run("psql", "-XqAt", "-d", bouncer.uri(), script=settings * 30).split()),
                         {"on"})

    def catch_up(self, standby):
        written = self.primary.sql("SELECT pg_current_wal_lsn()")
        wait_for(lambda: standby.sql(f"SELECT pg_last_wal_replay_lsn() >= '{written}'") == "t", "the standby")

    def test_pages_are_read_from_a_hot_standby(self):
        self.primary.sql("ALTER SYSTEM SET default_transaction_isolation = serializable")
        standby = Cluster(self.addCleanup, self.primary)
        fill(self.primary.uri())
        numbered = run("dump", self.primary.uri(), "shop")
        run("open", self.primary.uri(), "shop")
        self.catch_up(standby)
        self.assertEqual(run("read", standby.uri(), "shop", "s0"), run("read", self.primary.uri(), "shop", "s0"))
        # The last write has no version until someone reads the feed on the primary, and verify knows that.
        self.assertEqual(run("dump", standby.uri(), "shop"), numbered)
        self.assertEqual(len(run("dump", self.primary.uri(), "shop")["saw"]), len(numbered["saw"]) + 1)
        self.catch_up(standby)
        self.assertEqual(len(run("dump", standby.uri(), "shop", numbered["cursor"][0][0])["saw"]), 1)

    def test_an_engine_goes_on_after_a_synchronous_standby_is_promoted(self):
        standby = Cluster(self.addCleanup, self.primary)
        self.primary.sql("ALTER SYSTEM SET synchronous_standby_names = '*'; SELECT pg_reload_conf()")
        wait_for(lambda: self.primary.sql("SELECT sync_state FROM pg_stat_replication") == "sync", "the standby")
        both = f"postgresql://postgres@127.0.0.1:{standby.port},127.0.0.1:{self.primary.port}/postgres"
        with Load(both, "shop") as load:
            load.await_acks(100)
            self.primary.crash()
            self.assertEqual(standby.run("pg_ctl", "-D", "data", "promote", "--silent"), "")
            load.await_acks(100)
            load.stop()
        self.assertTrue(load.facts["retry"] + load.facts["not_committed"] + load.facts["unknown"])
        self.assertEqual(broken_promises(both, "shop", [load]), [])


if __name__ == "__main__":
    unittest.main()
