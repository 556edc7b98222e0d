"""The verbs that run until they are told to stop, while their database is away."""

import contextlib
import http.client
import json
import signal
import sys
import time
import unittest

from weirctl_harness import BACKEND, ROOT, TIMEOUT_SECONDS, WeirctlTest

sys.path.append(str(ROOT / "tests/faults/processes"))


@unittest.skipUnless(BACKEND == "postgres", "only a server goes away")
class Outage(WeirctlTest):
    def setUp(self):
        from servers import Cluster
        super().setUp()
        signal.alarm(TIMEOUT_SECONDS)
        self.addCleanup(signal.alarm, 0)
        self.server = Cluster(self.addCleanup)
        self.db.arguments = ["--db", self.server.uri(), "--timeout", "1"]
        self.db.lines("append", "s", stdin="1")

    @contextlib.contextmanager
    def follower_in_outage(self):
        with self.db.start("feed", "--follow") as process:
            self.assertEqual(json.loads(process.stdout.readline())["record"], 1)
            self.server.crash()
            self.assertRegex(process.stderr.readline(), b"^weirctl: unavailable: .*; waiting for the database\n")
            yield process

    def test_follow_outlasts_its_timeout_says_so_once_and_misses_nothing(self):
        with self.follower_in_outage() as process:
            time.sleep(3)  # the outage itself
            process.send_signal(signal.SIGSTOP)
            self.server.start()
            self.db.lines("append", "s", stdin="2\n3")
            process.send_signal(signal.SIGCONT)
            self.assertEqual(process.stderr.readline(), b"weirctl: the database is back\n")
            self.db.lines("append", "s", stdin="4")
            self.assertEqual([json.loads(process.stdout.readline())["record"] for _ in range(3)], [2, 3, 4])
            process.send_signal(signal.SIGTERM)
            self.assertEqual((process.stdout.read(), process.stderr.read(), process.wait()), (b"", b"", 0))

    def test_follow_stops_on_a_signal_while_it_waits(self):
        with self.follower_in_outage() as process:
            process.send_signal(signal.SIGINT)
            self.assertEqual((process.stderr.read(), process.wait()), (b"", 0))

    def test_follow_stops_if_the_server_comes_back_refusing_it(self):
        with self.follower_in_outage() as process:
            (self.server.folder / "data/pg_hba.conf").write_text("host all all 127.0.0.1/32 reject\n")
            self.server.start()
            self.assertRegex(process.stderr.read(), b"^weirctl: permission_denied")
            self.assertEqual(process.wait(), 1)

    def test_the_dynamodb_server_answers_with_errors_and_then_goes_on(self):
        with self.db.start("serve-dynamodb", "--port", 0) as process:
            address = json.loads(process.stdout.readline())["endpoint"].removeprefix("http://")

            def status():
                with contextlib.closing(http.client.HTTPConnection(address)) as client:
                    client.request("POST", "/", "{}", {"X-Amz-Target": "DynamoDB_20120810.ListTables",
                                                       "Content-Type": "application/x-amz-json-1.0"})
                    return client.getresponse().status

            self.server.crash()
            self.assertEqual(status(), 500)
            self.server.start()
            self.assertEqual(status(), 200)


class LastingError(WeirctlTest):
    def test_follow_stops_when_its_tables_are_gone(self):
        self.db.lines("append", "s", stdin="1")
        with self.db.start("feed", "--follow") as process:
            process.stdout.readline()
            self.db.drop() if BACKEND == "mongodb" else self.db.sql("ALTER TABLE @feed RENAME TO elsewhere")
            _, errors = process.communicate(timeout=TIMEOUT_SECONDS)
            self.assertEqual((process.returncode, errors.count(b"\n")), (1, 1))


if __name__ == "__main__":
    unittest.main()
