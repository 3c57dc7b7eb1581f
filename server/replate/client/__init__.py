"""The Python API of a replate server. Importing it loads neither torch nor numpy."""

from replate.client.api import Client
from replate.client.daemon import ensure_server, stop_server
from replate.client.job import RemoteJob
from replate.v1.records import Capabilities, JobStatus, Priority, State
from replate.v1.refusals import Conflict, Denied, NotFound, OverLimit, Unauthenticated, Unavailable

__all__ = [
    "Capabilities",
    "Client",
    "Conflict",
    "Denied",
    "JobStatus",
    "NotFound",
    "OverLimit",
    "Priority",
    "RemoteJob",
    "State",
    "Unauthenticated",
    "Unavailable",
    "ensure_server",
    "stop_server",
]
