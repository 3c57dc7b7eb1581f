"""A server for one program's own use."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def local_server() -> Iterator[str]:
    """Run a server with a queue of its own on a free loopback port, and yield its address.

    It shares the token and the cache with the user's server, and nothing else. It cancels its jobs and stops when the
    block ends, or when this process does.
    """
    from replate.client.daemon import STOP_SECONDS, await_address, spawn  # keeps gRPC out of `replate --help`
    from replate.v1.local import private_addresses

    with tempfile.TemporaryDirectory(prefix="replate-server-") as name:
        folder = Path(name)
        process = spawn(folder / "log", "--queue", name, "--private", stdin=subprocess.PIPE)
        address = ""
        try:
            private_addresses.add(address := await_address(process, folder, folder / "log"))
            yield address
        finally:
            private_addresses.discard(address)
            try:
                process.communicate(timeout=STOP_SECONDS)  # closes its input, which is the signal to stop
            finally:
                process.kill()
