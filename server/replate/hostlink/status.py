"""What a panel shows. `Link.poll` keeps these objects up to date."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .results import Result

STAGES = {
    "connecting": "Connecting to the server",
    "downloading": "Downloading the model (88 MB, first run only)",
    "submitting": "Checking the job",
    "queued": "Queued",
    "inputs": "Reading the plate",
    "decompose": "Decomposing",
    "key": "Preparing keys",
    "track": "Tracking",
    "render": "Rendering",
    "finish": "Writing frames",
    "publish": "Finishing",
    "fetching": "Fetching the result",
    "cancelling": "Cancelling",
}


@dataclass
class Server:
    state: str = "stopped"  # stopped, starting, ready or failed
    error: str = ""
    address: str = ""
    version: str = ""
    engine: str = ""  # the one that "auto" picks
    device: str = ""  # such as cpu, or cuda:0, cuda:1
    has_model: bool = True  # False while the first job that needs lite's model would have to download it

    def describe(self) -> str:
        return {
            "stopped": "Server starts with the first job",
            "starting": "Starting the server",
            "ready": f"Server ready: {self.engine} on {self.device}",
            "failed": self.error,
        }[self.state]


@dataclass(eq=False)
class Job:
    """States: running (which includes waiting), succeeded, failed, cancelled, and lost.

    A lost job may well be running, out of sight: keep its folder, since `Link.connect` picks it up again.
    """

    folder: Path
    state: str = "running"
    stage: str = "connecting"
    fraction: float = 0.0
    seconds_left: float | None = None
    id: str = ""  # the server's, for `replate jobs`
    engine: str = ""
    error: str = ""  # when failed or lost
    result: Result | None = None  # when succeeded

    @property
    def is_running(self) -> bool:
        return self.state == "running"

    @property
    def time_left(self) -> str:
        if not self.is_running or self.seconds_left is None:
            return ""
        if self.seconds_left < 90:
            return f"{max(round(self.seconds_left), 1)} s left"
        hours, minutes = divmod(round(self.seconds_left / 60), 60)
        return f"{hours} h {minutes} min left" if hours else f"{minutes} min left"

    def describe(self) -> str:
        if not self.is_running:
            return self.error or {"succeeded": "Done", "cancelled": "Cancelled"}[self.state]
        return ", ".join(filter(None, [STAGES.get(self.stage, self.stage), self.time_left]))
