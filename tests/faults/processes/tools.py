"""weirctl as an operator runs it."""

import json
import os
import subprocess

WEIRCTL = os.environ["WEIRCTL"]


def attempt(verb, database, *words, stdin=""):
    return subprocess.run([WEIRCTL, verb, "--db", database, *map(str, words)], input=stdin, capture_output=True,
                          text=True, timeout=60)


def lines(verb, database, *words, stdin=""):
    done = attempt(verb, database, *words, stdin=stdin)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def append(database, stream, records, *words):
    """Each record in a commit of its own."""
    return lines("append", database, stream, "--batch", 1, *words, stdin="\n".join(map(json.dumps, records)))


def feed(database, *words):
    return [change["record"] for change in lines("feed", database, *words)]
