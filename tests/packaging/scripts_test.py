"""The scripts that the other tests rely on fail when they should, and leave nothing behind."""

import json
import os
import shutil
import subprocess
import sys
import time
import unittest
from pathlib import Path

from harness import ROOT, ScratchTest, run

WITH_POSTGRES = ROOT / "tools/with-postgres"
NO_SERVER = {name: value for name, value in os.environ.items() if name != "WEIR_TEST_POSTGRES"}
PRINT_DATA_FOLDER = "psql -XAtc 'SHOW data_directory' \"$WEIR_TEST_POSTGRES\""


class WithPostgres(unittest.TestCase):
    def test_the_status_is_passed_on_and_the_cluster_removed(self):
        done = subprocess.run([WITH_POSTGRES, "sh", "-c", PRINT_DATA_FOLDER + " && exit 7"], env=NO_SERVER,
                              stdout=subprocess.PIPE, text=True)
        self.assertEqual(done.returncode, 7)
        self.assertFalse(Path(done.stdout.strip()).exists())

    def test_the_server_stops_when_the_wrapper_is_killed(self):
        with subprocess.Popen([WITH_POSTGRES, "sh", "-c", PRINT_DATA_FOLDER + " && cat"], env=NO_SERVER,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as wrapper:
            data = Path(wrapper.stdout.readline().strip())
            port = (data / "postmaster.pid").read_text().splitlines()[3]
            wrapper.kill()
            deadline = time.monotonic() + 60
            while data.exists() and time.monotonic() < deadline:
                time.sleep(0.05)
        self.assertFalse(data.exists())
        self.assertEqual(subprocess.run(["pg_isready", "-q", "-h", "127.0.0.1", "-p", port]).returncode, 2)

    def test_a_given_server_is_used(self):
        self.assertEqual(run(WITH_POSTGRES, "printenv", "WEIR_TEST_POSTGRES",
                             env=NO_SERVER | {"WEIR_TEST_POSTGRES": "given"}), "given\n")


class BackgroundJob(unittest.TestCase):
    """A shell starts `command &` with SIGINT and SIGQUIT ignored."""

    SERVERS = """
import contextlib, signal
from servers import Bouncer, Cluster
assert signal.getsignal(signal.SIGQUIT) == signal.SIG_IGN
with contextlib.ExitStack() as stack:
    cluster = Cluster(stack.callback)
    bouncer = Bouncer(stack.callback, cluster)
    signal.alarm(60)
print(cluster.process.poll() is not None, bouncer.process.poll() is not None)
"""

    def in_background(self, *command):
        return run("sh", "-c", '"$@" & wait $!', "sh", *command,
                   env=NO_SERVER | {"PYTHONPATH": str(ROOT / "tests/faults/processes")})

    def test_the_servers_of_a_test_stop(self):
        self.assertEqual(self.in_background(sys.executable, "-Bc", self.SERVERS), "True True\n")

    def test_the_throw_away_cluster_stops(self):
        port = self.in_background(WITH_POSTGRES, "sh", "-c", "psql -XAtc 'SHOW port' \"$WEIR_TEST_POSTGRES\"").strip()
        self.assertEqual(subprocess.run(["pg_isready", "-q", "-h", "127.0.0.1", "-p", port]).returncode, 2)


class CheckDocs(ScratchTest):
    MARKER = "<!-- example: docs/examples/a.cpp#tag -->\n"

    def check(self, page, *options):
        for folder in ("tools", "docs/examples"):
            (self.scratch / folder).mkdir(parents=True, exist_ok=True)
        (self.scratch / "docs/examples/a.cpp").write_text("{\n    // [tag]\n    f();\n    // [/tag]\n}\n")
        (self.scratch / "README.md").write_text(page)
        return run(sys.executable, shutil.copy(ROOT / "tools/check-docs", self.scratch / "tools"), *options)

    def test_a_stale_block_is_refused_and_can_be_updated(self):
        stale = self.MARKER + "```cpp\ng();\n```\n"
        self.assertRaisesRegex(AssertionError, "README.md:2: differs", self.check, stale)
        self.check(stale, "--update")
        self.assertEqual((self.scratch / "README.md").read_text(), stale.replace("g()", "f()"))

    def test_a_block_with_no_example_is_refused(self):
        self.assertRaisesRegex(AssertionError, "block needs", self.check, "```cpp\nf();\n```\n")

    def test_a_dead_link_is_refused(self):
        self.assertRaisesRegex(AssertionError, "leads nowhere", self.check, "[more](docs/gone.md#part)\n")


class CountTests(ScratchTest):
    def test_cases_are_counted_and_a_crash_is_a_failure(self):
        log = self.scratch / "testlog.json"
        log.write_text("\n".join(json.dumps({"result": result, "stdout": output}) for result, output in [
            ("OK", "All tests passed (90 assertions in 10 test cases)\n"),
            ("FAIL", "test cases:  5 |  3 passed | 2 failed\nassertions: 50 | 41 passed | 9 failed\n"),
            ("OK", "an example's output\n"),
            ("TIMEOUT", ""),
            ("SKIP", ""),
        ]))
        self.assertEqual(run(sys.executable, ROOT / "tools/count-tests", log), "14 3\n")


if __name__ == "__main__":
    unittest.main()
