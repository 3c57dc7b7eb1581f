"""Start and stop this user's local server, which outlives the program that started it."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

from filelock import FileLock

from replate.errors import ReplateError
from replate.home import state_dir
from replate.v1.local import LOOPBACK, queue_dir, running_server

START_SECONDS = 120
STOP_SECONDS = 60
_DETACHED = getattr(subprocess, "CREATE_NO_WINDOW", 0) | getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)


def ensure_server() -> str:
    """The address of the local server, which is started if it is not running."""
    home = state_dir()
    home.mkdir(parents=True, exist_ok=True)
    with FileLock(home / "start.lock"):
        if server := running_server():
            return server.address
        process = spawn(home / "server.out", "--log", str(home / "server.log"))
        threading.Thread(target=process.wait, daemon=True).start()  # leaves no zombie in a long-lived host
        return await_address(process, queue_dir(), home / "server.out")


def stop_server(queue: Path | None = None) -> bool:
    """Stop the local server, keeping its queue. False if none was running."""
    server = running_server(queue)
    if not server:
        return False
    os.kill(server.pid, signal.SIGTERM)
    deadline = time.monotonic() + STOP_SECONDS
    while running_server(queue) == server:
        if time.monotonic() > deadline:
            raise ReplateError(f"the server has not stopped: end process {server.pid}; its jobs will resume")
        time.sleep(0.05)
    return True


def spawn(output: Path, *options: str, stdin: int = subprocess.DEVNULL) -> subprocess.Popen[bytes]:
    """Start `replate serve` on a free loopback port, out of reach of the terminal's Ctrl-C."""
    command = [sys.executable, "-P", "-m", "replate", "serve", "--listen", f"{LOOPBACK}:0", *options]
    with output.open("wb") as file:
        return subprocess.Popen(
            command, stdin=stdin, stdout=file, stderr=file, start_new_session=True, creationflags=_DETACHED
        )


def await_address(process: subprocess.Popen[bytes], folder: Path, output: Path) -> str:
    deadline = time.monotonic() + START_SECONDS
    while not (server := running_server(folder)):
        if process.poll() is not None or time.monotonic() > deadline:
            process.kill()
            lines = output.read_text(errors="replace").splitlines() or ["run `replate serve` to see why"]
            raise ReplateError(f"the server did not start: {lines[-1].removeprefix('replate: ')}")
        time.sleep(0.05)
    return server.address
