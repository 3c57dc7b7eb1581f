"""A finished job, read from its folder with no help from the server."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

from .errors import LinkError

RECORD = "result.json"
THUMBNAIL = "thumbnail.png"
RESULT_FORMAT = 1


@dataclass(frozen=True)
class Result:
    folder: Path
    kind: str  # decompose or edit
    frames: range
    size: tuple[int, int]
    colorspace: str
    sequences: dict[str, str]  # name -> pattern within the folder, such as edit/edit.####.exr
    engine: str
    licence: str
    warnings: list[str]
    next_key: int | None  # the frame where one more key would help most

    def pattern(self, name: str) -> str:
        """With forward slashes, and #### for the frame."""
        return (self.folder / self.sequences[name]).as_posix()

    def path(self, name: str, frame: int) -> Path:
        return self.folder / self.sequences[name].replace("####", f"{frame:04d}")

    @property
    def thumbnail(self) -> Path | None:
        path = self.folder / THUMBNAIL
        return path if path.is_file() else None


def has_result(folder: Path) -> bool:
    return (folder / RECORD).is_file()


def read_result(folder: str | Path) -> Result:
    path = Path(folder, RECORD)
    try:
        fields = json.loads(path.read_bytes())
        if fields["format"] > RESULT_FORMAT:
            raise LinkError(f"{path} is from a newer replate: upgrade, and run `replate install` again")
        return Result(
            folder=Path(folder),
            kind=fields["job"]["kind"],
            frames=range(fields["frames"][0], fields["frames"][1] + 1),
            size=(fields["size"][0], fields["size"][1]),
            colorspace=fields["colorspace"],
            sequences=fields["sequences"],
            engine=fields["engine"]["name"],
            licence=fields["engine"]["licence"],
            warnings=fields["warnings"],
            next_key=fields["next_key"],
        )
    except OSError as error:
        raise LinkError(f"{path} cannot be read ({error.strerror}): restore the folder, or render again") from None
    except (ValueError, LookupError, TypeError):
        raise LinkError(f"{path} is damaged: render again") from None
