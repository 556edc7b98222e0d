"""What the packaging tests share: a scratch folder, commands that must succeed, and the graph of includes."""

import functools
import json
import os
import re
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HERE = ROOT / "tests/packaging"
INCLUDE = ROOT / "include"
HEADERS = sorted(INCLUDE.rglob("*.hpp"))


def run(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    if done.returncode != 0:
        raise AssertionError(f"{shlex.join(done.args)} exited with {done.returncode}\n{done.stdout}{done.stderr}")
    return done.stdout


def compiler():
    return shlex.split(os.environ["CXX"])


def own_flags():
    """The flags with which the build under test compiles weir's own programs, warnings as errors among them."""
    build = Path(os.environ["WEIR_BUILD_DIR"])
    entries = json.loads((build / "compile_commands.json").read_text())
    command = next(entry["command"] for entry in entries if entry["file"].endswith("tests/support/main.cpp"))
    flags = shlex.split(os.environ.get("CXXFLAGS", ""))  # Meson leaves out what its compiler searches anyway.
    for word in shlex.split(command.replace("-isystem ", "-isystem")):
        if word.startswith("-I"):
            flags.append(f"-I{(build / word[2:]).resolve()}")
        elif word.startswith(("-isystem", "-D", "-W", "-std", "-pthread")):
            flags.append(word)
    return flags


@functools.cache
def includes(header):
    """What a header includes directly: a Path for each of weir's headers, and a name for any other."""
    found = []
    for name in re.findall(r'^\s*#\s*include\s*[<"](.+?)[>"]', header.read_text(), re.MULTILINE):
        ours = [path.resolve() for path in (INCLUDE / name, header.parent / name) if path.is_file()]
        found.append(ours[0] if ours else name)
    return found


def reach(header):
    """The header, and all that it includes directly or through weir's other headers."""
    seen, waiting = set(), [header]
    while waiting:
        current = waiting.pop()
        if current not in seen:
            seen.add(current)
            waiting += includes(current) if isinstance(current, Path) else []
    return seen


class ScratchTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="weir-packaging-")
        self.addCleanup(folder.cleanup)
        self.scratch = Path(folder.name)
