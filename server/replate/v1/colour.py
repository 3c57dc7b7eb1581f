"""A job's colours follow the $OCIO of whoever asked for it, not that of the process that happens to run it."""

import hashlib
import os
from pathlib import Path

from replate.v1 import replate_pb2 as pb


def colour_config(location: str | None = None) -> pb.ColourConfig:
    """By default, this process's own."""
    location = os.environ.get("OCIO", "") if location is None else location
    path = Path(location)
    if not path.is_file():
        return pb.ColourConfig(location=location)
    return pb.ColourConfig(location=str(path.absolute()), sha256=hashlib.sha256(path.read_bytes()).hexdigest())


def use_colour_config(location: str) -> None:
    if location:
        os.environ["OCIO"] = location
    else:
        os.environ.pop("OCIO", None)
