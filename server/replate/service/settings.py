"""How a server is set up, and the limits that it states."""

from dataclasses import dataclass
from pathlib import Path

DEFAULT_ADDRESS = "127.0.0.1:27511"
MAX_UPLOAD_GB = 4096
MAX_QUEUE_LENGTH = 10_000
MAX_WATCHERS = 200
MAX_REQUEST_ID = 256
HISTORY_DAYS = 90
TRANSFER_DAYS = 7


@dataclass(frozen=True)
class Settings:
    listen: str
    queue: Path  # the folder of the job database and of transferred files
    allowed: tuple[Path, ...] = ()
    colour_configs: tuple[str, ...] = ("",)  # its own $OCIO, then others that a client may have
    certificate: Path | None = None
    key: Path | None = None
    workers: int | None = None
    queue_length: int = MAX_QUEUE_LENGTH
    upload_bytes: int = MAX_UPLOAD_GB * 10**9
    private: bool = False  # stop, cancelling every job, when standard input closes
