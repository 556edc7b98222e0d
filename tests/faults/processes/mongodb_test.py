"""MongoDB deployments that go wrong. Most of the clusters run only in the soak; WEIR_SEED picks the moments."""

import collections
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

import pymongo

from servers import wait_for
from tools import append, attempt, feed, lines
from witness import BUILD, Load, broken_promises, run

sys.path.append(str(Path(__file__).resolve().parents[3] / "tools"))
from mongodb_servers import DATABASE, Node, ReplicaSet, ShardedCluster, await_true  # noqa: E402

SEED = int(os.environ.get("WEIR_SEED", random.randrange(2**32)))
ROUNDS = int(os.environ.get("WEIR_ROUNDS", 100))


class Deployment(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="weir-mongodb-")))
        self.random = random.Random(SEED)
        self.totals = collections.Counter()

    def tearDown(self):
        if self.totals:
            print(f"{self.id()}: WEIR_SEED={SEED}, {dict(self.totals)}", flush=True)

    def start(self, servers):
        self.addCleanup(servers.stop)
        self.uri = servers.start()
        return servers

    def judge(self, namespace, loads):
        self.assertEqual(broken_promises(self.uri, namespace, loads), [], f"in {namespace}")
        for load in loads:
            self.totals.update({sort: len(facts) for sort, facts in load.facts.items() if facts})

    def under_load(self, namespace, troubles):
        """Two processes write and follow through each trouble, and must go on after it."""
        with Load(self.uri, namespace) as first, Load(self.uri, namespace) as second:
            for trouble in troubles:
                first.await_acks(self.random.randrange(1, 10))
                trouble()
                self.totals[trouble.__name__] += 1
                for load in (first, second):
                    load.await_acks(5)
            first.stop()
            second.stop()
        self.judge(namespace, [first, second])


class OneNode(Deployment):
    def test_a_standalone_server_is_refused_with_the_remedy(self):
        node = Node(self.folder, "mongod")
        self.addCleanup(node.kill)
        node.launch()
        node.await_answer()
        for uri in (f"mongodb://{node.address}/{DATABASE}{options}" for options in ("", "?replicaSet=weir")):
            self.assertIn("--replSet", attempt("append", uri, "s", stdin="1").stderr)
        self.assertNotIn(DATABASE, node.client.list_database_names())

    def test_a_batch_that_the_cache_cannot_hold_says_so_and_stores_nothing(self):
        node = self.start(ReplicaSet(self.folder)).primary()
        node.command("setParameter", 1, wiredTigerEngineRuntimeConfig="cache_size=16M")
        done = attempt("append", self.uri, "s", "--batch", 200, stdin=f'"{"x" * 100_000}"\n' * 200)
        self.assertRegex(done.stderr, "wiredTigerCacheSizeGB.*0 records were stored$")
        self.assertEqual(append(self.uri, "s", [1])[0]["seq"], 1)
        self.assertIn("mongos", attempt("shard", self.uri).stderr)

    def test_a_call_to_a_frozen_server_ends(self):
        server = self.start(ReplicaSet(self.folder)).primary().process
        server.send_signal(signal.SIGSTOP)
        self.assertRegex(attempt("append", self.uri, "s", "--timeout", 1, stdin="1").stderr, "timeout|unavailable")

    def test_what_no_majority_has_is_neither_acknowledged_nor_served(self):
        node = self.start(ReplicaSet(self.folder)).primary()
        append(self.uri, "s", [1])
        self.assertEqual(feed(self.uri), [1])
        node.command("configureFailPoint", "disableSnapshotting", mode="alwaysOn")
        for _ in ("stored", "refused"):
            done = attempt("append", self.uri, "s", "--expected-seq", 2, "--timeout", 1, stdin="2")
            self.assertIn("timeout", done.stderr)
        self.assertEqual(len(lines("read", self.uri, "s")), 1)
        self.assertEqual(feed(self.uri), [1])
        node.command("configureFailPoint", "disableSnapshotting", mode="off")
        append(self.uri, "s", [3])
        self.assertEqual(feed(self.uri), [1, 2, 3])

    def test_killed_writers_and_a_crashed_server_lose_nothing(self):
        node = self.start(ReplicaSet(self.folder)).primary()
        with Load(self.uri, "n") as first, Load(self.uri, "n") as second:
            for load in (first, second):
                load.await_acks(10)
            first.kill()
            second.await_acks(10)
            node.kill()
            wait_for(lambda: second.facts["not_committed"], "a call to find the server gone")
            node.launch()
            second.await_acks(10)
            second.stop()
        self.judge("n", [first, second])


class ThreeNodes(Deployment):
    def setUp(self):
        super().setUp()
        self.members = self.start(ReplicaSet(self.folder, members=3, cache_gb=0.5))

    def await_whole(self):
        def is_whole():
            return sorted(node.command("replSetGetStatus")["myState"] for node in self.members.nodes) == [1, 2, 2]
        await_true("all members", is_whole)

    def kill_primary(self):
        self.await_whole()
        primary = self.members.primary()
        primary.kill()
        self.members.primary()
        primary.launch()

    def step_down(self):
        self.await_whole()
        primary = self.members.primary()
        try:
            primary.command("replSetStepDown", 2, secondaryCatchUpPeriodSecs=0, force=True)
        except pymongo.errors.AutoReconnect:
            pass

    def lose_unreplicated_writes(self):
        """The primary commits alone for a moment, and is then replaced, so that it must take those commits back."""
        self.await_whole()
        primary = self.members.primary()
        others = [node for node in self.members.nodes if node is not primary]
        for node in others:
            node.command("configureFailPoint", "stopReplProducer", mode="alwaysOn")
        time.sleep(0.3)
        primary.kill()
        for node in others:
            node.command("configureFailPoint", "stopReplProducer", mode="off")
        self.members.primary()
        primary.launch()

    def fail_commits(self):
        fault = self.random.choice([{"closeConnection": True}, {"errorCode": 10107}, {"errorCode": 91},
                                    {"writeConcernError": {"code": 64, "errmsg": "w", "errInfo": {"wtimeout": True}}},
                                    {"writeConcernError": {"code": 91, "errmsg": "w"}},
                                    {"writeConcernError": {"code": 100, "errmsg": "w"}}])
        self.members.primary().command("configureFailPoint", "failCommand", mode={"times": 4},
                                       data={"failCommands": ["commitTransaction"], **fault})

    def test_a_killed_primary_stalls_nobody(self):
        self.under_load("n", [self.kill_primary] * 2)

    def test_elections_lose_nothing(self):
        troubles = [self.kill_primary, self.step_down, self.lose_unreplicated_writes, self.step_down]
        for first in range(0, ROUNDS, 20):
            self.under_load(f"from-{first}", [troubles[n % 4] for n in range(first, min(first + 20, ROUNDS))])

    def test_any_one_member_leads_to_the_primary_even_beside_a_frozen_one(self):
        self.await_whole()
        seed, frozen = (node for node in self.members.nodes if node is not self.members.primary())
        frozen.process.send_signal(signal.SIGSTOP)
        self.assertEqual(append(f"mongodb://{seed.address}/{DATABASE}", "s", [1])[0]["seq"], 1)

    def test_failed_commits_lose_nothing(self):
        self.under_load("n", [self.fail_commits] * max(ROUNDS // 4, 1))


class Sharded(Deployment):
    def setUp(self):
        super().setUp()
        self.cluster = self.start(ShardedCluster(self.folder))
        self.router = self.cluster.router
        self.router.command("balancerStop")

    def namespaces_on(self, shard):
        return set(shard.nodes[0].client[DATABASE].weir.distinct("ns")) - {""}

    def counters(self):
        status = self.router.command("serverStatus")
        commits = {name: kind["initiated"] for name, kind in status["transactions"]["commitTypes"].items()}
        targets = status["shardingStatistics"]["numHostsTargeted"]
        spread = sum(hosts["manyShards"] + hosts["allShards"] for hosts in targets.values())
        return collections.Counter(commits, spread=spread, one=targets["find"]["oneShard"])

    def test_namespaces_spread_and_each_commit_and_page_touches_one_shard(self):
        lines("shard", self.uri)
        names = {f"n{number}" for number in range(16)}
        for name in names:
            append(self.uri, "s0", [0], "--namespace", name)
        one, two = map(self.namespaces_on, self.cluster.shards)
        self.assertTrue(one and two and one | two == names and not one & two, (one, two))
        before = self.counters()
        for name in (min(one), min(two)):
            with Load(self.uri, name) as load:
                load.await_acks(100)
                load.stop()
            self.assertGreater(len(run("read", self.uri, name, "s0")["entry"]), 10)
            self.assertGreater(len(run("consume", self.uri, name)["saw"]), 100)
        counted = self.counters() - before
        print(dict(counted))
        self.assertEqual(set(counted) - {"noShards"}, {"singleShard", "one"})
        self.assertTrue(lines("verify", self.uri)[0]["ok"])

    def test_moving_a_namespace_under_load_loses_nothing(self):
        append(self.uri, "s", [0], "--namespace", "early")
        for shard in self.cluster.shards:
            shard.nodes[0].command("setParameter", 1, orphanCleanupDelaySecs=0)
        lines("shard", self.uri)
        hashed = self.router.client[DATABASE].weir.aggregate([{"$project": {"key": {"$toHashedIndexKey": "n"}}}])
        key = hashed.next()["key"]

        def chunk():
            chunks = self.router.client.config.chunks.find({"min.ns": {"$exists": True}})
            return next(one for one in chunks if not isinstance(one["min"]["ns"], int) or one["min"]["ns"] <= key
                        if not isinstance(one["max"]["ns"], int) or key < one["max"]["ns"])

        def move_chunk():
            now = chunk()
            await_true("the move", lambda: self.router.command(
                "moveChunk", f"{DATABASE}.weir", bounds=[now["min"], now["max"]], _waitForDelete=True,
                to="two" if now["shard"] == "one" else "one"))
            self.assertEqual(["n" in self.namespaces_on(shard) for shard in self.cluster.shards],
                             [now["shard"] != shard.name for shard in self.cluster.shards])

        self.under_load("n", [move_chunk] * max(ROUNDS // 10, 2))

    def test_the_contract_holds_through_mongos(self):
        environment = os.environ | {"WEIR_TEST_BACKEND": "mongodb", "WEIR_TEST_MONGODB": self.uri,
                                    "WEIR_TEST_SHARDED": "1"}
        environment.pop("WEIR_SOAK", None)
        for suite, cases in (("feed", "~[sqlite]~[postgres]~[sql]"), ("faults", "random operations*")):
            subprocess.run([BUILD / f"tests/{suite}_test", cases], env=environment, check=True)


if __name__ == "__main__":
    unittest.main()
