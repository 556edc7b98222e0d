"""Standbys, poolers and TLS between weir and PostgreSQL."""

import os
import select
import socket
import ssl
import subprocess
import threading
import unittest

from servers import PROGRAMS, Bouncer, Cluster, wait_for
from tools import WEIRCTL, append, attempt, lines
from witness import BUILD


class NarrowBouncer(Bouncer):
    """It has one server connection."""

    def launch(self, *command):
        settings = self.folder / "pgbouncer.ini"
        settings.write_text(settings.read_text().replace("* = ", "* = pool_size=1 "))
        super().launch(*command)


class TlsProxy:
    """Ends TLS in front of a server, and sends each whole answer so that it ends with a full record of 16 KB."""

    def __init__(self, cleanups, cluster):
        key = cluster.folder / "proxy.pem"
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                        "-subj", "/CN=localhost", "-keyout", key, "-out", key], check=True, capture_output=True)
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(key)
        self.server_port = cluster.port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.uri = f"postgresql://postgres@127.0.0.1:{self.listener.getsockname()[1]}/postgres?sslmode=require"
        cleanups(self.listener.close)
        cleanups(self.listener.shutdown, socket.SHUT_RDWR)
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        try:
            while True:
                self.relay(self.listener.accept()[0])
        except OSError:
            return

    def relay(self, plain):
        plain.recv(8)
        plain.sendall(b"S")
        with self.context.wrap_socket(plain, server_side=True) as client, \
                socket.create_connection(("127.0.0.1", self.server_port)) as server:
            answer = b""
            while True:
                source = select.select([client, server], [], [])[0][0]
                received = source.recv(1 << 20)
                if not received:
                    return
                if source is client:
                    server.sendall(received)
                    continue
                answer += received
                if answer[-6:-1] == b"Z\0\0\0\5":
                    short = len(answer) % (16 << 10)
                    client.sendall(answer[:short])
                    client.sendall(answer[short:])
                    answer = b""


class Connections(unittest.TestCase):
    def setUp(self):
        self.cluster = Cluster(self.addCleanup)

    def test_nothing_is_acknowledged_while_the_synchronous_standby_is_away(self):
        for server in (self.cluster, Bouncer(self.addCleanup, self.cluster)):
            with self.subTest(type(server).__name__):
                done = subprocess.run([BUILD / "tests/faults_test", "[standby]"], capture_output=True, text=True,
                                      timeout=400, env=os.environ | {"WEIR_TEST_BACKEND": "postgres",
                                                                     "WEIR_TEST_POSTGRES": server.uri()})
                self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
                self.assertIn("in 3 test cases", done.stdout)

    def test_connecting_gives_up_while_a_pooler_has_no_connection_free(self):
        bouncer = NarrowBouncer(self.addCleanup, self.cluster)
        with subprocess.Popen([PROGRAMS / "psql", "-XqAt", "-d", bouncer.uri()], stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, text=True) as holder:
            print("BEGIN; SELECT 1;", file=holder.stdin, flush=True)
            holder.stdout.readline()
            self.assertIn("a pooler has none free", attempt("append", bouncer.uri(), "s", "--timeout", 1).stderr)
        self.assertEqual(append(bouncer.uri(), "s", [1])[0]["seq"], 1)

    def test_an_answer_that_ends_inside_a_large_tls_record_is_read(self):
        proxy = TlsProxy(self.addCleanup, self.cluster)
        append(self.cluster.uri(), "s", ["x" * 5_000] * 20)
        for count in (1, 4, 7, 20):
            self.assertEqual(len(lines("read", proxy.uri, "s", "--limit", count, "--timeout", 10)), count)

    def test_a_follower_on_a_standby_keeps_its_connections_and_listens_once_promoted(self):
        self.cluster.sql("ALTER SYSTEM SET log_connections = on")
        append(self.cluster.uri(), "s", [0])
        lines("feed", self.cluster.uri())
        standby = Cluster(self.addCleanup, self.cluster)
        with subprocess.Popen([WEIRCTL, "feed", "--follow", "--db", standby.uri() + "?application_name=follower"],
                              stdout=subprocess.PIPE, text=True) as follower:
            try:
                follower.stdout.readline()
                for number in (1, 2, 3):  # Each takes a poll, and so about a second.
                    append(self.cluster.uri(), "s", [number])
                    lines("feed", self.cluster.uri())
                    self.assertIn(f'"record":{number}', follower.stdout.readline())
                standby.run("pg_ctl", "-D", "data", "promote", "--silent")
                listeners = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ShareLock'"
                wait_for(lambda: standby.sql(listeners) == "1", "the follower to listen")
                self.assertEqual(standby.log().count("application_name=follower"), 2)
            finally:
                follower.kill()


if __name__ == "__main__":
    unittest.main()
