"""Runs the workload, and judges what a database holds by what its clients were told."""

import collections
import os
import subprocess
import threading
from pathlib import Path

from servers import wait_for

BUILD = Path(os.environ["WEIR_BUILD_DIR"])
WORKLOAD = BUILD / "tests/faults/processes/workload"
SOAK = "WEIR_SOAK" in os.environ


class Facts(collections.defaultdict):
    """The lines of the workload's output, as lists of words, by their first word."""

    def __init__(self, lines=()):
        super().__init__(list)
        self.take(lines)

    def take(self, lines):
        for line in lines:
            sort, *words = line.replace('"', "").split()
            self[sort].append(words)


def run(*words):
    done = subprocess.run([WORKLOAD, *words], input="", capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return Facts(done.stdout.splitlines())


class Load:
    """A process that writes and follows the feed until it is stopped or killed."""

    def __init__(self, database, namespace, environment=None):
        self.process = subprocess.Popen([WORKLOAD, "load", database, namespace], stdin=subprocess.PIPE, text=True,
                                        stdout=subprocess.PIPE, env=os.environ | (environment or {}))
        self.facts = Facts()
        self.reader = threading.Thread(target=self.facts.take, args=[self.process.stdout], daemon=True)
        self.reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def await_acks(self, more):
        wanted = len(self.facts["ack"]) + more
        wait_for(lambda: len(self.facts["ack"]) >= wanted or self.process.poll() is not None, f"{more} more writes")
        assert self.process.poll() is None, "the workload ended by itself"

    def stop(self):
        self.process.stdin.close()
        assert self.process.wait(timeout=120) == 0
        self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.reader.join()
        self.process.stdin.close()
        self.process.stdout.close()


def broken_promises(database, namespace, loads):
    """Every way in which the database, opened anew, contradicts what the loads were told."""
    stored = run("dump", database, namespace)
    feed = stored["saw"]
    broken = [f"damage: {words}" for words in stored["damage"]]
    versions, places, heads = collections.defaultdict(list), {}, collections.Counter()
    for version, name, seq, token in feed:
        versions[token].append(int(version))
        places[name, seq] = token
        heads[name] += 1
        if seq not in ("0", str(heads[name])):
            broken.append(f"out of order: {name} {seq}")
    if list(versions.values()) != [[number + 1] * 3 for number in range(len(versions))]:
        broken.append("torn: the writes are not one whole version each, numbered from 1")
    for facts in [load.facts for load in loads]:
        broken += [f"lost: {token}" for token, stream, seq in facts["ack"] if places.get((stream, seq)) != token]
        broken += [f"stored though not_committed: {token}" for token, _ in facts["not_committed"] if token in versions]
        broken += [f"stuck: a follower got {words}" for words in facts["stuck"]]
        if facts["saw"] != feed[:len(facts["saw"])]:
            broken.append("skipped: what a follower saw is not the start of the feed")
    return broken
