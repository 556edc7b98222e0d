"""Runs a command beside a throw-away server.

The server belongs to a keeper process, which removes it when the pipe from its parent closes. That happens however the
parent ends, SIGKILL included.
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Protocol


class Server(Protocol):
    def start(self) -> str:
        """Gives its URI, once it takes connections."""

    def stop(self) -> None:
        """Also after a start that failed."""


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def keep(name: str, make: Callable[[Path], Server]) -> None:
    """Starts a server, prints its URI, and removes it when standard input closes."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    with tempfile.TemporaryDirectory(prefix=f"weir-{name}-") as folder:
        server = make(Path(folder))
        try:
            print(server.start(), flush=True)
            sys.stdin.read()
        finally:
            server.stop()


def run_beside(variable: str, command: list[str]) -> int:
    with subprocess.Popen([sys.executable, sys.argv[0], "--keep"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True, start_new_session=True) as keeper:
        assert keeper.stdout is not None
        uri = keeper.stdout.readline().strip()
        if not uri:
            return 1
        child = subprocess.Popen(command, env={**os.environ, variable: uri})
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda received, _: child.send_signal(received))
        status = child.wait()
        return status if status >= 0 else 128 - status


def main(name: str, usage: str, make: Callable[[Path], Server]) -> None:
    """The whole of the program with-NAME, which sets WEIR_TEST_NAME unless it is set."""
    command, variable = sys.argv[1:], f"WEIR_TEST_{name.upper()}"
    if not command:
        sys.exit(usage)
    try:
        if command == ["--keep"]:
            return keep(name, make)
        if os.environ.get(variable):
            os.execvp(command[0], command)
        sys.exit(run_beside(variable, command))
    except (OSError, RuntimeError) as error:
        sys.exit(f"with-{name}: {error}")
