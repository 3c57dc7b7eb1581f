"""Every run gets a new folder, since hosts cache and lock the files that they have shown."""

from __future__ import annotations

import re
from itertools import count
from pathlib import Path

from .errors import LinkError
from .results import has_result

INPUTS = "inputs"  # within a version folder: for the files that a host writes for that run


def file_name(text: str) -> str:
    """A strip's or node's name, as a folder name that is safe in every system and in Nuke's file knobs."""
    return re.sub(r"[^\w-]+", "_", text).strip("_")[:48] or "shot"


def new_version(root: str | Path, prefix: str = "v") -> Path:
    """Makes the next of v001, v002, ... Two hosts that share `root` never get the same one."""
    try:
        Path(root).mkdir(parents=True, exist_ok=True)
        numbers = count(max(_numbered(Path(root), prefix), default=0) + 1)
        while True:
            folder = Path(root).absolute() / f"{prefix}{next(numbers):03d}"
            try:
                folder.mkdir()
            except FileExistsError:
                continue
            (folder / INPUTS).mkdir()
            return folder
    except OSError as error:
        raise LinkError(f"{root} cannot be written to ({error.strerror}): choose another folder for results") from None


def versions(root: str | Path, prefix: str = "v") -> list[Path]:
    """The folders that hold a finished result, oldest first."""
    numbered = _numbered(Path(root), prefix) if Path(root).is_dir() else {}
    return [folder for _, folder in sorted(numbered.items()) if has_result(folder)]


def _numbered(root: Path, prefix: str) -> dict[int, Path]:
    matches = ((re.fullmatch(re.escape(prefix) + "([0-9]+)", path.name), path) for path in root.iterdir())
    return {int(match[1]): path for match, path in matches if match}
