"""The shots that a channel map lists, and their frames."""

import glob
import hashlib
import math
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from replate.errors import ReplateError
from replate.imaging import Size
from replate.media import convert, names, rec709
from replate.media.aovs import AovFile
from replate.training.importing import cameras
from replate.training.importing.channel_map import COLOURS, MATERIAL, ChannelMap
from replate.training.importing.layers import Layers, check_normals, exposure_of, framed, parted_from_sky
from replate.training.importing.lookup import find_layers

SPARE = 0.25  # of a clip's length: so few frames are not worth another clip
COLORSPACE_KEY = "colorspace in the channel map"


@dataclass(frozen=True, eq=False)
class Shot:
    set_name: str
    sequence: names.Sequence
    camera: Path | None  # as the map names it
    channels: ChannelMap

    @cached_property
    def name(self) -> str:
        """The same, however the map spells it."""
        pattern = self.sequence.pattern
        name, placeholders = names.PLACEHOLDER.subn("#", pattern.name)
        if not placeholders and not self.sequence.is_still:  # a folder with one frame so far
            name = re.sub(r"\d+(?=\.\w+$)", "#", name)
        return str(pattern.parent.resolve() / name)

    @cached_property
    def frames(self) -> range:
        frames = range(min(self.sequence.files), max(self.sequence.files) + 1)
        if gaps := self.sequence.gaps(frames):
            raise ReplateError(f"{self.sequence.pattern} is missing frame {gaps}; render it, or leave the shot out")
        return frames

    def clips(self, length: int) -> list[range]:
        """Spread evenly from the first frame to the last, so they may overlap. A short shot is one short clip."""
        count = max(math.ceil(len(self.frames) / length - SPARE), 1)
        starts = np.linspace(0, max(len(self.frames) - length, 0), count).round().astype(int)
        return [self.frames[start : start + length] for start in starts]

    def fingerprint(self, clip: range) -> str:
        """Changes with a new render, a new camera or another map."""
        states = [self.sequence.files[frame].stat() for frame in clip]
        made_from = (
            [(state.st_size, state.st_mtime_ns) for state in states],
            [self._cameras[frame].tolist() for frame in clip if self._cameras and frame in self._cameras],
            self.channels.model_dump(exclude={"sets", "held_out"}, exclude_defaults=True),
        )
        return hashlib.sha256(repr(made_from).encode()).hexdigest()[:8]

    def check(self, size: Size) -> float:
        """Looks at every header and at the middle frame's pixels. Returns the shot's exposure."""
        displays = set()
        for frame in self.frames:
            with self._open(frame) as file:
                file.encoding(find_layers(file, self.channels)["picture"][0], self.channels.colorspace, COLORSPACE_KEY)
                self._turn(file, frame)
                file.check_whole()
                displays.add(file.display)
                if len(displays) > 1:
                    raise ReplateError(f"{file.where} changes size to {file.display}; give every frame the same size")
        middle = self.frames[len(self.frames) // 2]
        layers, _ = self.read(middle, size)
        check_normals(layers["normal"], self._where(middle))
        return exposure_of(layers["picture"])

    def read(self, frame: int, size: Size) -> tuple[Layers, int]:
        """A layer for each key, in Rec.709 and camera space, and the number of pixels that were NaN or Inf."""
        with self._open(frame) as file:
            found = find_layers(file, self.channels)
            encoding = file.encoding(found["picture"][0], self.channels.colorspace, COLORSPACE_KEY)
            pixels, bad_pixels = file.read([at for places in found.values() for at in places])
            turn = self._turn(file, frame).astype(np.float32)
        layers = {}
        for key, places in found.items():
            images = [encoding.decode(pixels[at]) if key in COLOURS else pixels[at] for at in places]
            image = np.sum([framed(image, file.pixel_aspect, size) for image in images], axis=0)
            layers[key] = convert(image, encoding.space, rec709()) if key in COLOURS else image
        layers = parted_from_sky(layers | {"normal": layers["normal"] @ turn})
        constants = {"metal_albedo": 0} | {key: getattr(self.channels, key) for key in MATERIAL}
        flat = {key: np.full((*size[::-1], 1), constants[key], np.float32) for key in constants if key not in layers}
        return layers | flat, bad_pixels

    def _where(self, frame: int) -> str:
        return f"{self.sequence.files[frame]} (frame {frame})"

    def _open(self, frame: int) -> AbstractContextManager[AovFile]:
        return AovFile.open(self.sequence.files[frame], self._where(frame))

    @cached_property
    def _camera_file(self) -> Path:
        return self.camera or cameras.usual_camera_file(self.sequence.files[self.frames[0]])

    @cached_property
    def _cameras(self) -> dict[int, np.ndarray] | None:
        if self.channels.normal_space == "world" and (self.camera or self._camera_file.exists()):
            return cameras.read_cameras(self._camera_file)
        return None

    def _turn(self, file: AovFile, frame: int) -> np.ndarray:
        if self.channels.normal_space in cameras.IN_CAMERA:
            return cameras.IN_CAMERA[self.channels.normal_space]
        if self._cameras is not None:
            if frame not in self._cameras:
                raise ReplateError(f"{self._camera_file} has no frame {frame}; export the camera for the whole shot")
            return self._cameras[frame]
        if (turn := cameras.header_camera(file)) is None:
            raise ReplateError(
                f"{file.where} has world-space normals and no worldToCamera in its header; "
                f"export the camera as {self._camera_file} (see docs/datasets.md)"
            )
        return turn


def find_shots(channels: ChannelMap, folder: Path) -> list[Shot]:
    """Relative paths start at `folder`, the map's own."""
    shots: dict[str, Shot] = {}
    for set_name, entries in channels.sets.items():
        for entry in entries:
            sources = list(_expanded(Path(entry.frames).expanduser(), folder))
            camera = folder / Path(entry.camera).expanduser() if entry.camera else None
            if camera and len(sources) > 1:
                raise ReplateError(f"{entry.frames} matches several shots, and has one camera; list them one by one")
            for source in sources:
                shot = Shot(set_name, names.find(str(source)), camera, channels)
                if (other := shots.setdefault(shot.name, shot).set_name) != set_name:
                    raise ReplateError(f"{shot.name} is in the sets {other} and {set_name}; leave it in one")
    return list(shots.values())


def _expanded(source: Path, folder: Path) -> Iterator[Path]:
    """A * stands for part of a folder's name. Every other character is itself."""
    if "*" not in str(source):
        yield folder / source
        return
    has_file = source.suffix.lower() in names.IMAGE_SUFFIXES
    if has_file and "*" in source.name:
        raise ReplateError(f"{source}: a * may stand only in a folder's name; write the frame number as ####")
    pattern = "*".join(map(glob.escape, str(source.parent if has_file else source).split("*")))
    matches = sorted(folder / match for match in glob.glob(pattern, root_dir=folder))  # noqa: PTH207
    if not (folders := [match for match in matches if match.is_dir()]):
        raise ReplateError(f"no folder matches {folder / source}; check the path")
    yield from (match / source.name if has_file else match for match in folders)
