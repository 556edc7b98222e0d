"""Fills a real file system under a running engine: a small tmpfs, mounted where only this test can see it."""

import errno
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from servers import Cluster, wait_for
from witness import Load, broken_promises

UNSHARE = ["unshare", "--mount", "--propagation", "private"]
if os.geteuid() != 0:
    UNSHARE += ["--map-current-user", "--keep-caps"]
# Every failure is then final, and is judged by its disposition.
NO_REPEATS = {"WEIR_TEST_NO_REPEATS": "1"}


class SmallDisk:
    def __init__(self, cleanups, mebibytes):
        self.folder = Path(tempfile.mkdtemp(prefix="weir-disk-"))
        self.ballast = self.folder / "ballast"
        cleanups(self.folder.rmdir)
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={mebibytes}m,mode=777", "weir", self.folder], check=True)
        cleanups(subprocess.run, ["umount", "--lazy", self.folder], check=True)

    def fill(self):
        with self.ballast.open("ab", buffering=0) as ballast:
            try:
                while True:
                    ballast.write(bytes(1 << 16))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

    def make_room(self):
        self.ballast.unlink()


def failures(load):
    return load.facts["not_committed"] + load.facts["unknown"]


class FullDisk(unittest.TestCase):
    def report(self, load):
        print(f"{self.id()}:", {sort: len(lines) for sort, lines in load.facts.items() if lines}, flush=True)

    def outlives(self, disk, database):
        """The same engine writes before, between and after, and the same follower reads."""
        with Load(database, "shop", NO_REPEATS) as load:
            for _ in range(3):
                load.await_acks(50)
                wanted = len(failures(load)) + 40
                disk.fill()
                wait_for(lambda: len(failures(load)) >= wanted, "writes to fail")
                disk.make_room()
            load.await_acks(50)
            written = 3 * len(load.facts["ack"])
            wait_for(lambda: len(load.facts["saw"]) >= written or load.facts["stuck"], "the follower")
            load.stop()
        self.report(load)
        self.assertEqual({code for _, code in failures(load)}, {"storage_full"})
        self.assertEqual(load.facts["unknown"], [])
        self.assertEqual(broken_promises(database, "shop", [load]), [])

    def test_sqlite_goes_on_once_there_is_room(self):
        disk = SmallDisk(self.addCleanup, 16)
        self.outlives(disk, f"{disk.folder}/test.db")

    def test_postgres_goes_on_once_its_tables_have_room(self):
        disk = SmallDisk(self.addCleanup, 32)
        cluster = Cluster(self.addCleanup)
        tables = disk.folder / "tables"
        tables.mkdir()
        os.chown(tables, cluster.folder.stat().st_uid, -1)
        cluster.sql(f"CREATE TABLESPACE small LOCATION '{tables}'; CREATE DATABASE app TABLESPACE small")
        self.outlives(disk, cluster.uri("app"))
        self.assertIn("No space left on device", cluster.log())
        self.assertEqual(cluster.log().count("ready to accept connections"), 1)

    def test_postgres_loses_nothing_when_a_full_log_brings_it_down(self):
        disk = SmallDisk(self.addCleanup, 64)
        cluster = Cluster(self.addCleanup)
        cluster.crash()
        wal = cluster.folder / "data/pg_wal"
        subprocess.run(["cp", "-a", wal, disk.folder], check=True)
        shutil.rmtree(wal)
        wal.symlink_to(disk.folder / "pg_wal")
        cluster.start()
        with Load(cluster.uri(), "shop", NO_REPEATS) as load:
            load.await_acks(50)
            disk.fill()
            # Skips to the end of the log's current file. This session may be the one that the server dies in.
            cluster.run("psql", "-Xq", "-d", cluster.uri(), script="SELECT pg_switch_wal()", check=False)
            wait_for(lambda: len(failures(load)) >= 20, "writes to fail")
            self.assertRegex(cluster.log(), "PANIC.*No space left on device")
            cluster.crash()
            disk.make_room()
            cluster.start()
            load.await_acks(50)
            load.stop()
        self.report(load)
        self.assertLessEqual({code for _, code in failures(load)}, {"storage_full", "unavailable"})
        self.assertEqual(broken_promises(cluster.uri(), "shop", [load]), [])


def enter_mount_namespace():
    """Starts this program again in one. Its mounts go when it ends, however it ends."""
    with tempfile.TemporaryDirectory() as folder:
        trial = subprocess.run([*UNSHARE, "mount", "-t", "tmpfs", "weir", folder], capture_output=True, text=True)
    if trial.returncode != 0:
        sys.exit(f"This test mounts a tmpfs in a private namespace, and was refused: {trial.stderr.strip()}\n"
                 "It needs root with CAP_SYS_ADMIN, or a system that allows user namespaces.")
    os.execvpe(UNSHARE[0], [*UNSHARE, sys.executable, *sys.argv], os.environ | {"WEIR_TEST_UNSHARED": "1"})


if __name__ == "__main__":
    if "WEIR_TEST_UNSHARED" not in os.environ:
        enter_mount_namespace()
    unittest.main()
