"""PostgreSQL clusters and a PgBouncer of a test's own, on free loopback ports. They die with this process."""

import ctypes
import os
import pwd
import runpy
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
sys.path.append(str(ROOT / "tools"))
LAUNCHER = runpy.run_path(str(ROOT / "tools/with-postgres"))
PROGRAMS = LAUNCHER["server_programs"]()
PR_SET_PDEATHSIG = 1
PRCTL = ctypes.CDLL(None).prctl


def wait_for(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.01)


class Server:
    """A process with a folder and a port. Neither server agrees to run as root."""

    CRASH_SIGNAL = signal.SIGQUIT

    def __init__(self, cleanups):
        self.folder = Path(tempfile.mkdtemp(prefix="weir-server-"))
        self.port = LAUNCHER["keeper"].free_port()
        self.process = None
        self.identity = {"cwd": self.folder}
        if os.geteuid() == 0:
            account = pwd.getpwnam("nobody")
            os.chown(self.folder, account.pw_uid, account.pw_gid)
            self.identity |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
        cleanups(shutil.rmtree, self.folder)
        cleanups(self.crash)

    def uri(self, database="postgres", role="postgres"):
        return f"postgresql://{role}@127.0.0.1:{self.port}/{database}"

    def log(self):
        """What the server has said since it was last started."""
        return (self.folder / "log").read_text()

    def prepare_child(self):
        """A shell's background job inherits SIGINT and SIGQUIT as ignored, and would hand that on to the server."""
        for number in (signal.SIGINT, signal.SIGQUIT):
            signal.signal(number, signal.SIG_DFL)
        PRCTL(PR_SET_PDEATHSIG, self.CRASH_SIGNAL)

    def launch(self, *command):
        with (self.folder / "log").open("w") as output:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                                            preexec_fn=self.prepare_child, **self.identity)

        def ready():
            assert self.process.poll() is None, self.log()
            return subprocess.run([PROGRAMS / "pg_isready", "-q", "-d", self.uri()]).returncode == 0

        wait_for(ready, "the server to start")

    def crash(self):
        """PostgreSQL's immediate mode: no checkpoint, and whatever was only in its memory is lost."""
        if self.process:
            self.process.send_signal(self.CRASH_SIGNAL)
            self.process.wait()


class Cluster(Server):
    """A new cluster, or a standby of `primary`. The machine never goes down here, so it does without fsync."""

    def __init__(self, cleanups, primary=None):
        super().__init__(cleanups)
        if primary:
            self.run("pg_basebackup", "-D", "data", "-d", primary.uri(), "-R", "--no-sync", "--checkpoint=fast")
        else:
            self.run("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        self.start()

    def run(self, program, *arguments, script="", check=True):
        done = subprocess.run([PROGRAMS / program, *arguments], input=script, capture_output=True, text=True,
                              timeout=120, **self.identity)
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout

    def start(self):
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "max_connections=200", "fsync=off",
                    "shared_buffers=32MB", f"port={self.port}"]
        self.launch(PROGRAMS / "postgres", "-D", "data", *[f"--{setting}" for setting in settings])

    def sql(self, script, database="postgres"):
        script = f"SET default_transaction_isolation = 'read committed'; {script}"
        return self.run("psql", "-XqAt", "-v", "ON_ERROR_STOP=1", "-d", self.uri(database), script=script).strip()


class Bouncer(Server):
    """PgBouncer in transaction mode. It hands out its server connections in turn, so session state goes astray."""

    CRASH_SIGNAL = signal.SIGKILL  # It has no children to end, and SIGQUIT may make it dump core.

    def __init__(self, cleanups, cluster):
        super().__init__(cleanups)
        (self.folder / "users").write_text('"postgres" ""\n"guest" ""\n')
        (self.folder / "pgbouncer.ini").write_text("\n".join([
            "[databases]", f"* = host=127.0.0.1 port={cluster.port}",
            "[pgbouncer]", "listen_addr = 127.0.0.1", f"listen_port = {self.port}", "unix_socket_dir =",
            "auth_type = trust", "auth_file = users", "pool_mode = transaction", "server_round_robin = 1",
            # A server process keeps the plans of each dropped schema's functions, and walks them all at any DDL.
            "server_lifetime = 5",
            "default_pool_size = 60", "min_pool_size = 3", "max_client_conn = 500", ""]))
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, "pgbouncer is not installed"
        self.launch(program, "pgbouncer.ini")
