"""The pixels that Blender shows for a strip, as files that the server reads in just the same way."""

import hashlib
import struct
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import bpy

from .background import Step
from .hostlink import LinkError
from .shots import Source, absolute
from .timing import Numbering

REC709 = "Linear Rec.709"
# What both sides read alike, as (suffix, Blender's colour space): the server's name for that space.
AS_IT_IS = {(".png", "sRGB"): "srgb_rec709_scene", (".exr", REC709): "lin_rec709_scene"}
DEEP_SUFFIXES = (".exr", ".hdr", ".tif", ".tiff", ".dpx", ".cin")
HEADER_BYTES = 65536


def working_space() -> str:
    if hasattr(bpy.data, "colorspace"):
        return bpy.data.colorspace.working_space
    image = bpy.data.images.new("replate", 1, 1, float_buffer=True)
    name = image.colorspace_settings.name
    bpy.data.images.remove(image)
    return name


@dataclass
class Plate:
    """Plain PNG and EXR sequences are read where they lie. Blender renders out all else, once for each frame."""

    source: Source
    frames: range

    def __post_init__(self) -> None:
        if missing := next((path for path in self._files if not path.is_file()), None):
            name = self.source.strip.name
            raise LinkError(f"{missing} is missing: restore it, or point {name} at its file (Strip > Inputs)")
        image = bpy.data.images.load(str(self._files[0]))
        self.size, self.has_alpha = tuple(image.size), image.depth not in (8, 24, 48, 96)
        is_layered = image.type == "MULTILAYER"
        bpy.data.images.remove(image)
        if is_layered:
            element = self.source.strip.elements[0]
            self.size, self.has_alpha = (element.orig_width, element.orig_height), True
        if not all(self.size):
            raise LinkError(f"Blender cannot read {self._files[0]}: replace it with a file that plays")

    @cached_property
    def _files(self) -> list[Path]:
        strip, clock = self.source.strip, self.source.clock
        if strip.type == "MOVIE":
            return [absolute(strip.filepath, strip)]
        names = (strip.strip_elem_from_frame(clock.timeline(frame)).filename for frame in self.frames)
        return [absolute(strip.directory, strip) / name for name in names]

    @cached_property
    def _in_place(self) -> Numbering | None:
        strip, first = self.source.strip, self._files[0]
        is_plain = (
            (first.suffix, strip.colorspace_settings.name) in AS_IT_IS
            and working_space() == REC709
            and not (self.source.clock.timing or strip.use_deinterlace or strip.use_multiview)
            and not (self.has_alpha and strip.alpha_mode != ("STRAIGHT" if first.suffix == ".png" else "PREMUL"))
        )
        return Numbering.of(strip) if is_plain and _has_plain_header(first) else None

    @cached_property
    def _store(self) -> Path:
        """Named after all that decides the pixels, so that a changed source is rendered out afresh."""
        strip, clock = self.source.strip, self.source.clock
        files = self._files if strip.type == "MOVIE" else _every_file(self.source)
        stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files if path.is_file()]
        reading = [getattr(strip, name, None) for name in ("alpha_mode", "use_deinterlace", "stream_index")]
        colour = strip.colorspace_settings.name, self.source.scene.sequencer_colorspace_settings.name, working_space()
        text = repr([stamps, reading, colour, clock.timing, bpy.app.version[:2]])
        return self.source.folder / "plates" / hashlib.sha256(text.encode()).hexdigest()[:12]

    def options(self) -> dict[str, str]:
        """How a job names this plate."""
        if not self._in_place:
            return {"plate": str(self._store / "plate.####.exr")}
        first = self._files[0]
        colorspace = AS_IT_IS[first.suffix, self.source.strip.colorspace_settings.name]
        return {"plate": str(first.with_name(self._in_place.pattern)), "colorspace": colorspace}

    def path(self, frame: int) -> Path:
        return self._files[frame - self.frames.start] if self._in_place else self._store / f"plate.{frame:04d}.exr"

    def steps(self) -> list[Step]:
        missing = {frame: path for frame in self.frames if not (path := self.path(frame)).is_file()}
        if not missing:
            return []
        depth = "32" if self._files[0].suffix.lower() in DEEP_SUFFIXES else "16"
        options = {"strip": self.source.strip.name, "size": self.size, "alpha": self.has_alpha, "depth": depth}
        return [Step("plate", missing, options)]


def _every_file(source: Source) -> list[Path]:
    folder = absolute(source.strip.directory, source.strip)
    return [folder / element.filename for element in source.strip.elements]


def _has_plain_header(path: Path) -> bool:
    """Blender and the server differ over a PNG's orientation tag, and over an EXR's layers and windows."""
    with path.open("rb") as file:
        header = file.read(HEADER_BYTES)
    if path.suffix == ".png":
        return header.startswith(b"\x89PNG") and b"eXIf" not in header.partition(b"IDAT")[0]
    channels = _attribute(header, b"channels\0chlist")
    names = channels[:-1:18]  # each entry is a name, a NUL and 16 bytes
    is_single_part = header[:8] in (b"v/1\x01\x02\0\0\0", b"v/1\x01\x02\x04\0\0")
    same_windows = _attribute(header, b"dataWindow\0box2i") == _attribute(header, b"displayWindow\0box2i")
    return is_single_part and same_windows and names in (b"BGR", b"ABGR") and len(channels) == 18 * len(names) + 1


def _attribute(header: bytes, name_and_type: bytes) -> bytes:
    rest = header.partition(name_and_type + b"\0")[2]
    return rest[4 : 4 + struct.unpack_from("<I", rest)[0]] if len(rest) >= 4 else b""
