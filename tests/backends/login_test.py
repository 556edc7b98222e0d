"""Usage: login_test.py WITH_POSTGRES WEIRCTL. A refused login names its cause and never shows the password."""

import os
import subprocess
import sys
import time
import unittest

VARIABLE = "WEIR_TEST_POSTGRES"


def psql(statement):
    return subprocess.run(["psql", "-qAt", os.environ[VARIABLE], "-c", statement], check=True, text=True,
                          stdout=subprocess.PIPE).stdout.strip()


def append_as(user):
    uri = os.environ[VARIABLE].replace("postgres@", user + "@")
    return subprocess.run([WEIRCTL, "append", "s", "--db", uri], input="1\n", text=True, capture_output=True)


class Login(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        psql("CREATE ROLE app LOGIN SUPERUSER PASSWORD 'right one'")
        with open(psql("SHOW hba_file"), "w") as rules:
            rules.write("host all app 127.0.0.1/32 scram-sha-256\nhost all postgres 127.0.0.1/32 trust\n")
        loaded = psql("SELECT pg_conf_load_time()")
        psql("SELECT pg_reload_conf()")
        deadline = time.monotonic() + 30
        while psql("SELECT pg_conf_load_time()") == loaded:
            assert time.monotonic() < deadline, "the server did not reload its rules"

    def test_a_wrong_password_is_named_and_not_shown(self):
        result = append_as("app:hunter2")
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("refused the password", result.stderr)
        self.assertNotIn("hunter2", result.stderr)

    def test_a_missing_password_is_named(self):
        self.assertIn("wants a password", append_as("app").stderr)

    def test_a_password_with_a_space_reaches_the_server_whole(self):
        result = append_as("app:right%20one")
        self.assertEqual(result.returncode, 0, result.stderr)


if __name__ == "__main__":
    WITH_POSTGRES, WEIRCTL = sys.argv[1:3]
    if "--inside" not in sys.argv:
        # It rewrites the server's login rules, so it never uses a server that it was pointed at.
        os.environ.pop(VARIABLE, None)
        os.execv(WITH_POSTGRES, [WITH_POSTGRES, sys.executable, *sys.argv, "--inside"])
    unittest.main(argv=sys.argv[:1])
