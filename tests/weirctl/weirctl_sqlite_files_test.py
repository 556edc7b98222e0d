"""What weirctl takes for a SQLite file, and what it leaves beside one."""

import os
import subprocess
import unittest

from weirctl_harness import BACKEND, TIMEOUT_SECONDS, WEIRCTL, WeirctlTest, error_line

READING_VERBS = (["read", "s"], ["stat", "s"], ["streams"], ["feed"], ["verify"])


@unittest.skipUnless(BACKEND == "sqlite", "these are about files")
class Files(WeirctlTest):
    def run_here(self, *words, **user):
        # The program is run through its descriptor, as its folder may be private.
        with open(WEIRCTL, "rb") as program:
            return subprocess.run([f"/dev/fd/{program.fileno()}", *words], input=b"1", capture_output=True,
                                  cwd=self.scratch, pass_fds=[program.fileno()], timeout=TIMEOUT_SECONDS, **user)

    def test_a_connection_string_makes_no_file(self):
        for name in ("file:a.db?mode=ro", "user=x password=hunter2", "sqlite:///a.db", "db=a.db", "Data Source=a.db"):
            with self.subTest(name):
                message = error_line(self.run_here("append", "s", "--db", name))
                self.assertIn("path", message)
                self.assertNotIn("hunter2", message)
                self.assertEqual(os.listdir(self.scratch), [])

    def test_a_file_that_has_such_a_name_opens(self):
        for name in ("file:a.db", "host=a"):
            self.assertEqual(self.run_here("append", "s", "--db", f"./{name}").returncode, 0)
            self.assertEqual(self.run_here("read", "s", "--raw", "--db", name).stdout, b"1\n")

    def test_reading_leaves_no_file_and_needs_no_right_to_write(self):
        self.db.lines("append", "s", stdin="1")
        names = os.listdir(self.scratch)
        # Permissions do not bind root.
        user = {"user": "nobody"} if os.geteuid() == 0 else {}
        for owner in (os.geteuid(), 65534) if user else (os.geteuid(),):
            os.chown(self.db.location, owner, -1)
            for folder_mode, file_mode in ((0o555, 0o444), (0o555, 0o666), (0o777, 0o444), (0o777, 0o666)):
                os.chmod(self.scratch, folder_mode)
                os.chmod(self.db.location, file_mode)
                for words in READING_VERBS:
                    with self.subTest(owner=owner, folder=oct(folder_mode), file=oct(file_mode), verb=words[0]):
                        done = self.run_here(*words, *self.db.arguments, **user)
                        self.assertEqual(done.returncode, 0, done.stderr)
                        self.assertEqual(os.listdir(self.scratch), names)


if __name__ == "__main__":
    unittest.main()
