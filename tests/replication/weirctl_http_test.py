"""weirctl serve-sync, and sync to and from it. Devices are SQLite files, and the hub is the backend under test."""

import contextlib
import json
import random
import signal
import socket
import subprocess
import threading
import unittest
from urllib.parse import urlsplit

from weirctl_harness import BACKEND, TIMEOUT_SECONDS, WeirctlTest

TOKEN = "s3cret-of-pump-7"
GRANT = {"token": TOKEN, "namespace": "plant", "prefix": "a/", "push": True, "pull": True}
OCTETS = "Content-Type: application/octet-stream"
BEARER = f"Authorization: Bearer {TOKEN}"
no_database_matters = unittest.skipUnless(BACKEND == "sqlite", "it does not depend on the backend")


def connect(url):
    return socket.create_connection((urlsplit(url).hostname, urlsplit(url).port), TIMEOUT_SECONDS)


def read_all(connection):
    received = b""
    with contextlib.suppress(ConnectionError):
        while block := connection.recv(65536):
            received += block
    return received


def request(*headers, start="POST /v1/pull/begin", body=""):
    return "\r\n".join([f"{start} HTTP/1.1", *headers, "", body]).encode()


@contextlib.contextmanager
def listener(serve):
    """Calls `serve` with each connection in turn, and gives the URL."""
    def accept():
        with contextlib.suppress(OSError):
            while True:
                with server.accept()[0] as connection, contextlib.suppress(ConnectionError):
                    serve(connection)

    with socket.create_server(("127.0.0.1", 0)) as server:
        thread = threading.Thread(target=accept)
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.getsockname()[1]}"
        finally:
            server.shutdown(socket.SHUT_RDWR)
            thread.join()


def read_message(stream, sender):
    """A whole request or response, or nothing at the end of the connection."""
    head, length = b"", 0
    while (line := stream.readline()).strip():
        if line.lower().startswith(b"expect:"):  # Later releases of cpp-httplib ask before they send a body.
            sender.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
            continue
        head += line
        if line.lower().startswith(b"content-length:"):
            length = int(line.split(b":")[1])
    return head and head + line + stream.read(length)


class Cutter:
    """A proxy that cuts the first three attempts at each request: inside it, after it, and inside its response."""

    def __init__(self, url):
        self.url = url
        self.attempts = 0

    def __call__(self, client):
        with client.makefile("rb") as requests:
            while message := read_message(requests, client):
                self.attempts += 1
                with connect(self.url) as server, server.makefile("rb") as responses:
                    if self.attempts % 4 == 1:
                        return server.sendall(message[:-9])
                    server.sendall(message)
                    response = read_message(responses, server)
                if self.attempts % 4 != 0:
                    return client.sendall(b"" if self.attempts % 4 == 2 else response[:-9])
                client.sendall(response)


class Http(WeirctlTest):
    def setUp(self):
        super().setUp()
        self.device = self.database("sqlite")
        self.device.lines("append", "a/up", stdin="1\n2\n")
        self.tokens = self.file("tokens", json.dumps(GRANT))
        self.token = self.file("token", TOKEN + "\n")

    def file(self, name, content):
        (self.scratch / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return self.scratch / name

    @contextlib.contextmanager
    def serving(self, *options):
        """Gives the URL. The server must end well on SIGTERM, and leaves its log in `self.log`."""
        with self.db.start("serve-sync", "--port", 0, "--tokens", self.tokens, *options) as server:
            line = server.stdout.readline()
            self.assertTrue(line, line or server.stderr.read())
            yield json.loads(line)["endpoint"]
            server.send_signal(signal.SIGTERM)
            self.log = server.communicate(timeout=TIMEOUT_SECONDS)[1].decode()
            self.assertEqual(server.returncode, 0, self.log)
            self.assertNotIn("s3cret", line.decode() + self.log)

    def sync(self, direction, url, *options):
        return self.device.one("sync", direction, url, "--token-file", self.token, *options)

    def refusal(self, direction, url, *options):
        message = self.device.error("sync", direction, url, "--token-file", self.token, "--attempts", 1, *options)
        self.assertNotIn("s3cret", message)
        return message

    def at_hub(self, verb, *words, **more):
        return self.db.lines(verb, *words, "--namespace", "plant", **more)

    def certificate(self, name, subject="IP:127.0.0.1"):
        cert, key = self.scratch / f"{name}.pem", self.scratch / f"{name}.key"
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                        "-subj", f"/CN={name}", "-addext", f"subjectAltName={subject}", "-out", cert, "-keyout", key],
                       check=True, capture_output=True)
        return cert, key

    def test_a_device_pushes_and_a_new_one_pulls_its_prefix(self):
        self.tokens.write_text(f"{json.dumps(GRANT)}\n{json.dumps(GRANT | {'token': 's3cret-2', 'push': False})}\n")
        self.at_hub("append", "b/other", stdin="1\n")
        with self.serving() as url:
            self.assertRegex(url, r"^http://127\.0\.0\.1:\d+$")
            self.assertEqual(self.sync("--to", url, "--zstd")["rows"], 2)
            self.device, self.token = self.database("sqlite"), self.file("token", "s3cret-2")
            done = self.sync("--from", url + "/", "--register")
            self.assertIn("may not push", self.refusal("--to", url))
            self.token.write_text("s3cret-wrong")
            self.assertIn("permission_denied", self.refusal("--from", url))
        self.assertEqual(self.device.lines("streams"), [{"stream": "a/up", "head_seq": 2}])
        self.assertEqual(self.device.lines("read", "a/up"), self.at_hub("read", "a/up"))
        self.assertEqual([(hold["name"], hold["version"]) for hold in self.at_hub("holds")], [(done["hold"], 2)])
        self.assertIn("the token is not known", self.log)

    def test_a_device_goes_on_after_a_write_outside_its_prefix(self):
        self.device.lines("append", "stray", stdin="1\n")
        with self.serving() as url:
            self.assertRegex(self.refusal("--to", url), "'stray'.*--prefix")
            done = self.device.run("sync", "--to", url, "--token-file", self.token, "--prefix", "a/")
            self.assertEqual(json.loads(done.stdout)["left_out"], ["stray"])
            self.assertEqual(done.stderr, b"weirctl: left out 'stray', which lies outside the prefix\n")
            self.assertIn("under the prefix 'a/'", self.refusal("--to", url))
        self.assertEqual(self.at_hub("streams"), [{"stream": "a/up", "head_seq": 2}])
        done = self.device.run("export", "--prefix", "a/", "--out", self.scratch / "window")
        self.assertEqual((json.loads(done.stdout)["rows"], done.stderr.count(b"left out 'stray'")), (2, 1))

    def test_the_client_resumes_after_every_sort_of_cut(self):
        large = json.dumps(random.Random(1).randbytes(5000).hex())
        self.device.lines("append", "a/up", stdin=large)
        self.at_hub("append", "a/down", stdin=large)
        with self.serving() as url, listener(cutter := Cutter(url)) as proxy:
            for direction, requests_beside_chunks in (("--to", 1), ("--from", 2)):
                cutter.attempts = 0
                done = self.device.run("sync", direction, proxy, "--token-file", self.token, "--chunk-bytes", 4096,
                                       "--max-delay-ms", 0)
                self.assertEqual(done.returncode, 0, done.stderr)
                requests = json.loads(done.stdout)["chunks"] + requests_beside_chunks
                self.assertEqual((cutter.attempts, done.stderr.count(b"trying again")), (4 * requests, 3 * requests))
        for stream in ("a/up", "a/down"):
            self.assertEqual(self.device.lines("read", stream), self.at_hub("read", stream))
        self.assertTrue(self.db.lines("verify")[-1]["ok"])

    @no_database_matters
    def test_the_client_outlasts_a_server_that_is_killed(self):
        with self.db.start("serve-sync", "--port", 0, "--tokens", self.tokens) as server:
            url = json.loads(server.stdout.readline())["endpoint"]
        with self.device.start("sync", "--to", url, "--token-file", self.token, "--attempts", 10000,
                               "--max-delay-ms", 50) as client:
            self.assertIn(b"cannot connect", client.stderr.readline())
            with self.db.start("serve-sync", "--port", urlsplit(url).port, "--tokens", self.tokens):
                self.assertEqual(json.loads(client.communicate(timeout=TIMEOUT_SECONDS)[0])["rows"], 2)
                self.assertIn("cannot listen",
                              self.db.error("serve-sync", "--port", urlsplit(url).port, "--tokens", self.tokens))

    @no_database_matters
    def test_tls_is_verified(self):
        cert, key = self.certificate("hub")
        stranger, strangers_key = self.certificate("stranger", "DNS:hub.invalid")
        self.device.lines("append", "a/up", stdin=json.dumps("x" * 3_000_000))
        with self.serving("--cert", stranger, "--key", strangers_key) as url:
            self.assertRegex(self.refusal("--to", url, "--ca-file", stranger), "not trusted.*mismatch")
        with self.serving("--cert", cert, "--key", key) as url:
            self.assertIn("not trusted", self.refusal("--to", url))
            self.assertIn("not trusted", self.refusal("--to", url, "--ca-file", stranger))
            self.assertIn("no PEM certificate", self.refusal("--to", url, "--ca-file", self.token))
            self.assertIn("wants https", self.refusal("--to", url.replace("https", "http")))
            self.assertEqual(self.db.lines("status"), [])
            self.assertEqual(self.sync("--to", url, "--ca-file", cert)["rows"], 3)
            self.at_hub("append", "a/down", stdin=json.dumps("x" * 3_000_000))
            self.assertEqual(self.sync("--from", url, "--ca-file", cert)["rows"], 1)
        with self.serving() as url:
            self.assertIn("no TLS", self.refusal("--to", url.replace("http", "https")))
        start = ["serve-sync", "--port", 0, "--tokens", self.tokens, "--cert"]
        self.assertIn("not the certificate's key", self.db.error(*start, cert, "--key", strangers_key))
        self.assertIn("is empty", self.db.error(*start, "", "--key", ""))

    @no_database_matters
    def test_a_request_is_refused_before_its_body_is_read(self):
        length = "Content-Length: 1000"
        cases = [
            (401, request(OCTETS, length)),
            (401, request(OCTETS, length, "Range: bytes=" + ",".join(["0-"] * 2000))),
            (404, request(BEARER, OCTETS, length, start="POST /")),
            (405, request(BEARER, start="GET /v1/pull/begin")),
            (411, request(BEARER, OCTETS, "Transfer-Encoding: chunked")),
            (413, request(BEARER, OCTETS, f"Content-Length: {33 << 20}")),
            (415, request(BEARER, OCTETS, length, "Content-Encoding: gzip")),
            (401, request(OCTETS, length, body=request(BEARER, OCTETS, "Content-Length: 0").decode())),
        ]
        with self.serving("--request-timeout", 5) as url:
            for status, message in cases:
                with self.subTest(message=message[:200]), connect(url) as connection:
                    connection.sendall(message)
                    response = read_all(connection)
                    self.assertEqual((int(response.split()[1]), response.count(b"HTTP/1.1")), (status, 1))
                    self.assertLess(len(response), 1000)
            with connect(url) as connection:
                connection.sendall(request(BEARER, OCTETS, *["X: " + "x" * 1000] * 17, "Content-Length: 0"))
                self.assertEqual(read_all(connection), b"")
            with connect(url) as connection:
                connection.sendall(request(BEARER, OCTETS, "Content-Length: 0", "Connection: close",
                                           start="POST /v1/" + "x" * 8000))
                self.assertIn(b" 404 ", read_all(connection))

    @no_database_matters
    def test_a_slow_client_holds_its_place_only_until_the_timeout(self):
        with self.serving("--max-connections", 1, "--request-timeout", 1) as url, connect(url) as slow:
            slow.sendall(request(BEARER, OCTETS, "Content-Length: 1000"))
            self.assertEqual(self.sync("--to", url, "--attempts", 3, "--request-timeout", 20)["rows"], 2)
            # The only place was free for that sync, so the server has hung up on this client by now.
            slow.setblocking(False)
            self.assertEqual(slow.recv(1), b"")

    @no_database_matters
    def test_the_client_bounds_the_time_and_the_size_of_a_response(self):
        def answer(head):
            def serve(connection):
                connection.sendall(head)
                read_all(connection)
            return listener(serve)

        with answer(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n") as url:
            self.assertIn("timeout", self.refusal("--from", url, "--request-timeout", 1))
        with answer(b"HTTP/1.1 200 OK\r\nContent-Length: 99999999999\r\n\r\nx") as url:
            self.assertIn("larger", self.refusal("--from", url, "--request-timeout", 5))
        with self.serving() as hub:
            redirect = f"HTTP/1.1 307 X\r\nLocation: {hub}/v1/pull/begin\r\nContent-Length: 0\r\n\r\n"
            with answer(redirect.encode()) as url:
                self.assertIn("status 307", self.refusal("--from", url))

    @no_database_matters
    def test_token_files_as_editors_save_them(self):
        line = json.dumps(GRANT)
        for grants, token in [(f"\ufeff{line}\r\n\r\n", f"\ufeff{TOKEN}\r\n"), (f"\n  {line}  ", f"\n {TOKEN}\t\n\n")]:
            self.tokens, self.token = self.file("tokens", grants), self.file("token", token)
            with self.serving() as url:
                self.sync("--to", url)
                for token, cause in [(TOKEN.encode("utf-16"), "UTF-16"), (line, "one token"), ("", "no token"),
                                     (f"{TOKEN}\n{TOKEN}", "one token"), (f"Bearer {TOKEN}", "space")]:
                    self.file("token", token)
                    self.assertIn(cause, self.refusal("--to", url))
                self.token = TOKEN
                self.assertIn("cannot be read", self.refusal("--to", url))
        for grants, cause in [(line.encode("utf-16"), "UTF-16"), (json.dumps(GRANT, indent=2), "line 1.*jq -c"),
                              (f"# pumps\n{line}", "line 1.*comments"), (f"{line}\n\n{line}", "line 3.*line 1"),
                              (line.replace("prefix", "Prefix"), "member 3"), (line.replace("true", '"no"'), "push"),
                              (f"[{line}]", "one JSON object"), (TOKEN, "line 1"), ("\n", "no token")]:
            message = self.db.error("serve-sync", "--port", 0, "--tokens", self.file("tokens", grants))
            self.assertRegex(message, cause)
            self.assertNotIn("s3cret", message)

    @no_database_matters
    def test_a_token_in_place_of_its_file_is_not_shown(self):
        for words in [("serve-sync", "--port", 0, "--tokens", json.dumps(GRANT)), ("sync", "--token", TOKEN)]:
            done = self.db.run(*words)
            self.assertNotEqual(done.returncode, 0)
            self.assertRegex(done.stderr, b"tokens file cannot be read|use --token-file")
            self.assertNotIn(b"s3cret", done.stderr)

    @no_database_matters
    def test_mistakes_on_the_command_line_are_named(self):
        with self.serving() as url:
            for words, cause in [(["--to", url], "--token-file"), (["--to", url, "--from", url], "one of"),
                                 ([], "one of"), (["--from", "other.db"], "URL"),
                                 (["--to", self.scratch / "copy", "--token-file", self.token], "URL")]:
                self.assertIn(cause, self.device.error("sync", *words))
            self.assertIn("no user", self.refusal("--to", url.replace("//", f"//me:{TOKEN}@")))
            self.assertIn("check the URL", self.refusal("--to", url + "/elsewhere"))
            self.assertIn("https", self.refusal("--to", url, "--ca-file", self.token))
        self.assertIn("is empty", self.db.error("serve-sync", "--port", 0, "--tokens", self.tokens, "--bind", ""))


if __name__ == "__main__":
    unittest.main()
