"""A server for one program's own use."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from replate.home import state_dir


@contextmanager
def local_server() -> Iterator[str]:
    """Run a server with a queue of its own on a free loopback port, and yield its address.

    It shares the token and the cache with the user's server, and nothing else. It cancels its jobs and stops when the
    block ends, or when this process does.
    """
    from replate.client.daemon import STOP_SECONDS, await_address, spawn  # keeps gRPC out of `replate --help`

    with tempfile.TemporaryDirectory(prefix="replate-server-") as name:
        folder = Path(name)
        log = state_dir() / "private.log"  # a failed job may refer to it after the folder has gone
        process = spawn(folder / "out", "--queue", name, "--log", str(log), "--private", stdin=subprocess.PIPE)
        try:
            yield await_address(process, folder, folder / "out")
        finally:
            try:
                process.communicate(timeout=STOP_SECONDS)  # closes its input, which is the signal to stop
            finally:
                process.kill()
