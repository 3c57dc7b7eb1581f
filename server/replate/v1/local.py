"""How a client finds the server on its own machine: a token and an announcement, both under REPLATE_HOME."""

import ipaddress
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel

from replate.errors import ReplateError, UsageError
from replate.files import written_whole
from replate.home import state_dir

LOOPBACK = "127.0.0.1"


class Announcement(BaseModel):
    address: str
    pid: int


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise UsageError(f"{address!r} is not an address: give HOST:PORT, such as {LOOPBACK}:27511")
    return LOOPBACK if host == "localhost" else host, int(port)


def is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(split_address(address)[0].strip("[]")).is_loopback
    except ValueError:
        return False


def token_file() -> Path:
    return state_dir() / "token"


def own_token() -> str:
    """The token of this user's servers, made on first use."""
    path = token_file()
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            with written_whole(path) as partial:
                partial.touch(0o600)
                partial.write_text(secrets.token_hex(32))
    if os.name == "posix" and path.stat().st_mode & 0o077:
        raise ReplateError(f"other users can read the token {path}: delete it, and a new one will be made")
    token = path.read_text().strip()
    if len(token) < 16:
        raise ReplateError(f"the token in {path} is under 16 characters: delete it, and a new one will be made")
    return token


def queue_dir() -> Path:
    return state_dir() / "server"


def queue_lock(folder: Path) -> FileLock:
    """Held for as long as a server uses the folder, and freed by the system however that server ends."""
    return FileLock(folder / "lock", thread_local=False)


def announcement_file(folder: Path) -> Path:
    return folder / "server.json"


def running_server(folder: Path | None = None) -> Announcement | None:
    """Never a dead server's announcement: its port, and its process id, may be someone else's by now."""
    folder = folder or queue_dir()
    try:
        announcement = Announcement.model_validate_json(announcement_file(folder).read_bytes())
    except FileNotFoundError:
        return None
    return announcement if _is_held(queue_lock(folder)) else None


@contextmanager
def claiming(address: str) -> Iterator[None]:
    """Tell this user's clients, for as long as the block and its process last, that the address may have the token."""
    # With a name of its own, since machines that share a home folder may each use the same loopback port.
    path = _claims_dir() / f"{_claim_stem(address)}.{secrets.token_hex(4)}"
    try:
        with FileLock(path):
            yield
    finally:
        path.unlink(missing_ok=True)


def is_own(address: str) -> bool:
    """Whether a server of this user's is there, and not another user's or another machine's."""
    claims = _claims_dir().glob(f"{_claim_stem(address)}.*")
    return is_loopback(address) and any(_is_held(FileLock(path)) for path in claims)


def _claims_dir() -> Path:
    return state_dir() / "addresses"


def _claim_stem(address: str) -> str:
    return re.sub(r"\W", "-", "{}:{}".format(*split_address(address)))


def _is_held(lock: FileLock) -> bool:
    try:
        with FileLock(Path(lock.lock_file).with_name("probe.lock")), lock.acquire(blocking=False):
            return False
    except Timeout:
        return True
