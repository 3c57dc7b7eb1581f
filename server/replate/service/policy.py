"""What a server lets its jobs use."""

from dataclasses import dataclass
from pathlib import Path

from replate.errors import ReplateError
from replate.v1 import replate_pb2 as pb
from replate.v1.colour import colour_config


@dataclass(frozen=True)
class Policy:
    folders: tuple[Path, ...]  # real paths; any folder when empty
    colour_configs: tuple[str, ...]  # the server's own first
    transfers: Path

    def folders_for(self, job: pb.JobStatus) -> tuple[Path, ...]:
        return (*self.folders, self.transfers) if self.folders and job.transfer else self.folders

    def colour_config_for(self, asked: pb.ColourConfig | None) -> str:
        """Where this server has the client's configuration."""
        if asked is None:
            return self.colour_configs[0]
        if not asked.location or asked.location.startswith("ocio://"):
            return asked.location
        # A configuration may name any file as a table, so a confined server loads only those that it was given.
        for location in (*(() if self.folders else (asked.location,)), *self.colour_configs):
            if asked.sha256 and colour_config(location).sha256 == asked.sha256:
                return location
        cure = "start it with --allow-ocio and a copy" if asked.sha256 else "that is no file, so repair $OCIO"
        raise ReplateError(f"the server lacks the colour configuration $OCIO ({asked.location}): {cure}, or unset it")
