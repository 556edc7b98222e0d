"""Throw-away MongoDB servers on loopback.

The programs are conda-forge's. They are installed on first use in build/mongodb, or in $WEIR_MONGODB_FOLDER.
"""

import fcntl
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pymongo

from keeper import free_port

PACKAGE = "mongodb=8.3.7"
DATABASE = "weir_test"
PATIENCE_SECONDS = 120


def programs() -> Path:
    folder = Path(os.environ.get("WEIR_MONGODB_FOLDER") or Path(__file__).resolve().parents[1] / "build/mongodb")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            if shutil.which("micromamba") is None:
                raise RuntimeError("micromamba is needed to install the server, and is not on PATH")
            print(f"installing {PACKAGE} in {folder}", file=sys.stderr)
            if subprocess.call(["micromamba", "create", "--yes", "--quiet", "--prefix", str(folder),
                                "--override-channels", "--channel", "conda-forge", PACKAGE], stdout=sys.stderr) != 0:
                raise RuntimeError(f"micromamba could not install {PACKAGE}")
            (folder / "complete").touch()
    return folder / "bin"


def await_true(what: str, condition: Callable[[], Any]) -> Any:
    """Gives what the condition gave. A server that does not answer counts as false."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            if result := condition():
                return result
        except pymongo.errors.PyMongoError:
            pass
        time.sleep(0.05)
    raise RuntimeError(f"waited in vain for {what}")


class Node:
    """One mongod or mongos."""

    def __init__(self, folder: Path, program: str, *options: str, cache_gb: float = 0.25) -> None:
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.log = folder / f"{self.port}.log"
        self.words = [str(programs() / program), "--bind_ip", "127.0.0.1", "--port", str(self.port), "--nounixsocket",
                      "--logpath", str(self.log), "--logappend", "--setParameter", "enableTestCommands=1",
                      "--setParameter", "diagnosticDataCollectionEnabled=false", *options]
        if program == "mongod":
            (folder / str(self.port)).mkdir()
            self.words += ["--dbpath", str(folder / str(self.port)), "--wiredTigerCacheSizeGB", str(cache_gb)]
        self.client = pymongo.MongoClient(self.address, directConnection=True, connect=False,
                                          serverSelectionTimeoutMS=200, socketTimeoutMS=PATIENCE_SECONDS * 1000)
        self.process: "subprocess.Popen[bytes] | None" = None

    def launch(self) -> None:
        self.process = subprocess.Popen(self.words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)

    def command(self, *words: Any, **options: Any) -> Any:
        return self.client.admin.command(*words, **options)

    def await_answer(self) -> None:
        def answers() -> Any:
            if self.process is None or self.process.poll() is not None:
                raise RuntimeError(f"{self.words[0]} ended:\n{self.log.read_text()[-2000:]}")
            return self.command("hello")
        await_true(f"an answer from {self.address}", answers)

    def kill(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.wait()


class ReplicaSet:
    """A transaction of 64 MiB needs a cache of 2 GB."""

    def __init__(self, folder: Path, members: int = 1, name: str = "weir", role: tuple[str, ...] = (),
                 cache_gb: float = 2) -> None:
        self.name = name
        self.is_config = "--configsvr" in role
        self.nodes = [Node(folder, "mongod", "--replSet", name, *role, cache_gb=cache_gb) for _ in range(members)]
        self.hosts = ",".join(node.address for node in self.nodes)

    def start(self) -> str:
        for node in self.nodes:
            node.launch()
        for node in self.nodes:
            node.await_answer()
        members = [{"_id": number, "host": node.address} for number, node in enumerate(self.nodes)]
        self.nodes[0].command("replSetInitiate", {
            "_id": self.name, "configsvr": self.is_config, "members": members,
            "settings": {"electionTimeoutMillis": 1500, "heartbeatIntervalMillis": 300}})
        self.primary()
        return f"mongodb://{self.hosts}/{DATABASE}?replicaSet={self.name}"

    def primary(self) -> Node:
        def look() -> list[Node]:
            running = [node for node in self.nodes if node.process is not None and node.process.poll() is None]
            return [node for node in running if node.command("hello")["isWritablePrimary"]]
        found: list[Node] = await_true("a primary", look)
        return found[0]

    def stop(self) -> None:
        for node in self.nodes:
            node.kill()


class ShardedCluster:
    """A config server, two shards and a mongos."""

    def __init__(self, folder: Path) -> None:
        self.config = ReplicaSet(folder, name="config", role=("--configsvr",), cache_gb=0.25)
        self.shards = [ReplicaSet(folder, name=name, role=("--shardsvr",), cache_gb=1) for name in ("one", "two")]
        self.router = Node(folder, "mongos", "--configdb", f"config/{self.config.hosts}")

    def start(self) -> str:
        for replica_set in (self.config, *self.shards):
            replica_set.start()
        self.router.launch()
        self.router.await_answer()
        for shard in self.shards:
            self.router.command("addShard", f"{shard.name}/{shard.hosts}")
        return f"mongodb://{self.router.address}/{DATABASE}"

    def stop(self) -> None:
        self.router.kill()
        for replica_set in (self.config, *self.shards):
            replica_set.stop()
