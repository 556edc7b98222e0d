"""A wrong policy stops the build with one sentence. One compile covers them all: errors come in source order."""

import os
import re
import subprocess
import unittest
from pathlib import Path

from harness import compiler, own_flags, run

SOURCE = Path(__file__).with_name("wrong_policies.cpp")


class WrongPolicies(unittest.TestCase):
    def test_each_gets_its_sentence_and_no_other_error(self):
        cases = re.findall(r"^(static_assert.*;) +// refused: (.*)$", SOURCE.read_text(), re.MULTILINE)
        no_limit = ["-ferror-limit=0"] if "clang" in run(*compiler(), "--version") else []
        command = [*compiler(), *own_flags(), *no_limit, "-DWEIR_MUST_NOT_COMPILE", "-fsyntax-only", SOURCE]
        done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "LC_ALL": "C"})
        errors = re.findall(r"^\S+ error: (.*)$", done.stderr, re.MULTILINE)
        self.assertNotEqual(done.returncode, 0)
        self.assertEqual(len(errors), len(cases), "\n".join(errors))
        for (line, words), error in zip(cases, errors):
            with self.subTest(line):
                self.assertRegex(error, f"static.assert.*weir: .*{re.escape(words)}")

    def test_no_use_calls_an_operation_that_its_concept_does_not_list(self):
        run("clang++-19", *own_flags(), "-w", "-fsyntax-only", SOURCE.with_name("listed_operations.cpp"))


if __name__ == "__main__":
    unittest.main()
