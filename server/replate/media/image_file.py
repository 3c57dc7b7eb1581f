"""One image file, read through OpenImageIO."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import groupby
from pathlib import Path

import numpy as np
import OpenImageIO as oiio

from replate.errors import ReplateError
from replate.media import channels, tags
from replate.media.box import Box, check_size, too_large, upright
from replate.media.files import damaged, require_content, utf8_name
from replate.media.frame import Metadata, Part
from replate.media.halves import to_float
from replate.media.names import IMAGE_SUFFIXES
from replate.media.space import Stated
from replate.media.timecode import Timecode

oiio.attribute("openexr:core", 0)  # the core reader refuses luminance-chroma files, and has no per-file switch

ENDINGS = {"png": b"IEND\xaeB`\x82", "jpeg": b"\xff\xd9"}
# Attributes that describe the source's storage or colour, and would be false or harmful on another file.
STALE = {
    *("name", "type", "version", "chunkCount", "compression", "planarconfig", "textureformat", "wrapmodes"),
    *("chromaticities", "colorInteropID", "adoptedNeutral", "acesImageContainerFlag", "CICP", "Exif:ColorSpace"),
    *("nuke/full_layer_names", "nuke/node_hash", "BlenderMultiChannel"),
    *("PixelAspectRatio", "XResolution", "YResolution", "ResolutionUnit", "smpte:TimeCode", "FramesPerSecond"),
}
STALE_PREFIXES = ("oiio:", "openexr:", "tiff:", "jpeg:", "png:", "cineon:", "ICCProfile", "thumbnail", "Raw profile")


@contextmanager
def open_reader(path: Path, where: str) -> Iterator[oiio.ImageInput]:
    require_content(path, where)
    hints = oiio.ImageSpec()
    hints.attribute("oiio:UnassociatedAlpha", 1)  # or else colour is multiplied by alpha before it is linear
    reader = oiio.ImageInput.open(utf8_name(path), hints)
    if reader is None:
        reason = oiio.geterror()
        if "exceeds" in reason:  # OpenImageIO has limits of its own, far above ours
            raise too_large(where)
        if path.suffix.lower() in IMAGE_SUFFIXES:
            raise damaged(where, reason)
        raise ReplateError(f"{where} is not an image or movie that replate reads; convert it to EXR, PNG or MOV")
    try:
        yield reader
    finally:
        reader.close()
        reader.geterror()  # an unclaimed error would be printed at exit


def exr_parts(reader: oiio.ImageInput) -> list[oiio.ImageSpec]:
    return [reader.spec(part, 0) for part in range(reader.spec().get_int_attribute("oiio:subimages", 1))]


def has_last_rows(reader: oiio.ImageInput, part: int, spec: oiio.ImageSpec) -> bool:
    if spec.tile_width:
        top = spec.y + (spec.height - 1) // spec.tile_height * spec.tile_height
        window = spec.x, spec.x + spec.width, top, spec.y + spec.height, 0, 1
        return reader.read_tiles(part, 0, *window, 0, spec.nchannels, spec.format) is not None
    # A TIFF is decoded from its start, unless whole strips are asked for.
    rows = max(spec.get_int_attribute("oiio:RowsPerChunk", 1), 1)
    top = spec.y + (spec.height - 1) // rows * rows
    return reader.read_scanlines(part, 0, top, spec.y + spec.height, 0, 0, spec.nchannels, spec.format) is not None


class ImageFile:
    """An open file whose header has passed every check, and the picture chosen in it."""

    def __init__(self, reader: oiio.ImageInput, path: Path, layer: str | None, prefer: str | None, where: str) -> None:
        self._reader, self._path, self.where = reader, path, where
        self.format = reader.format_name()
        self.is_exr = self.format == "openexr"
        self._specs = exr_parts(reader) if self.is_exr else [reader.spec()]
        self.choices = [choice for choice in channels.choices(self._specs) if not self._specs[choice.part].deep]
        self.deep_parts = [spec.get_string_attribute("name") for spec in self._specs if spec.deep]
        if not self.choices or (self._specs[0].deep and not layer):
            raise ReplateError(f"{where} is a deep EXR; flatten it first (in Nuke, with DeepToImage)")
        self._choice = channels.choose(self.choices, layer, prefer, where)
        spec = self._spec = self._specs[self._choice.part]
        self._orientation = 1 if self.is_exr else spec.get_int_attribute("Orientation", 1)
        self.window = self._window(spec)
        self.display = Box(spec.full_x, spec.full_y, spec.full_width, spec.full_height) if self.is_exr else self.window
        for part in self._specs:
            check_size(self._window(part).union(self.display), where)
        self._types = {str(spec.channelformat(index)) for index in self._choice.channels}

    def _window(self, spec: oiio.ImageSpec) -> Box:
        if self.is_exr:
            return Box(spec.x, spec.y, spec.width, spec.height)
        return Box(0, 0, spec.height, spec.width) if self._orientation >= 5 else Box(0, 0, spec.width, spec.height)

    @property
    def bits(self) -> int | None:
        if self.is_exr or self._types & {"half", "float", "double"}:
            return None
        return self._spec.get_int_attribute("oiio:BitsPerSample", self._spec.format.size() * 8)

    @property
    def is_half(self) -> bool:
        return self._types == {"half"}

    @property
    def lossy(self) -> bool:
        compression = self._spec.get_string_attribute("compression")
        lossy = compression.startswith(("dwa", "b44", "jpeg")) or (compression == "pxr24" and not self.is_half)
        return lossy or self.format in ("jpeg", "webp", "jpeg2000", "jpegxl", "hdr")

    @property
    def straight_alpha(self) -> bool:
        return bool(self._spec.get_int_attribute("oiio:UnassociatedAlpha"))

    @property
    def pixel_aspect(self) -> float:
        aspect = self._spec.get_float_attribute("PixelAspectRatio", 1.0)
        if not 0.01 < aspect < 100:  # DPX writers leave it unset in several ways
            return 1.0
        return 1 / aspect if self._orientation >= 5 else aspect

    @property
    def stated_space(self) -> Stated:
        if self.is_exr:
            return tags.exr_space(self._spec, self._specs[0])
        return tags.image_space(self._spec, self.bits is None)

    @property
    def timecode(self) -> Timecode | None:
        packed = self._specs[0].getattribute("smpte:TimeCode")
        return Timecode.unpack(packed, self.rate) if isinstance(packed, tuple) else None

    @property
    def rate(self) -> Fraction | None:
        first = self._specs[0]
        rate = first.get_float_attribute("FramesPerSecond") or first.get_float_attribute("dpx:FrameRate")
        if not 1 <= rate <= 1000:
            return None
        ntsc = Fraction(round(rate) * 1000, 1001)
        return ntsc if abs(rate - ntsc) < 0.005 < abs(rate - round(rate)) else Fraction(rate).limit_denominator(1001)

    def check_whole(self) -> None:
        """Looks at the file's end for signs of an unfinished copy, where the format makes that cheap."""
        if ending := ENDINGS.get(self.format):
            with self._path.open("rb") as file:
                file.seek(-len(ending), 2)
                if file.read() != ending:
                    self.read_picture()  # some programs append data of their own
        elif self.format in ("openexr", "dpx", "cineon", "tiff"):
            last = len(self._specs) - 1
            if not self._specs[last].deep and not has_last_rows(self._reader, last, self._specs[last]):
                raise damaged(self.where, self._reader.geterror())

    def _read(self, part: int, first: int, stop: int, type_name: str) -> np.ndarray:
        pixels = self._reader.read_image(part, 0, first, stop, oiio.TypeDesc(type_name))
        if pixels is None or self._reader.has_error:  # a short JPEG comes back padded with grey
            raise damaged(self.where, self._reader.geterror())
        return upright(pixels, self._orientation)

    def read_picture(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The stored values (H,W,3) and alpha (H,W): uint8, uint16 or float32."""
        choice = self._choice
        first, stop = min(choice.channels), max(choice.channels) + 1
        type_name = min(self._types) if self._types in ({"uint8"}, {"uint16"}, {"half"}) else "float"
        pixels = self._read(choice.part, first, stop, type_name)
        if type_name == "half":
            pixels = to_float(pixels)
        colour = [index - first for index in choice.colour * (3 // len(choice.colour))]
        values = pixels if colour == list(range(stop - first)) else pixels.take(colour, axis=2)
        return values, None if choice.alpha is None else np.ascontiguousarray(pixels[..., choice.alpha - first])

    def read_rest(self) -> list[Part]:
        """Every flat part, without the picture's channels. The picture's own part comes first."""
        order = sorted(range(len(self._specs)), key=lambda part: part != self._choice.part)
        return [self._read_part(part) for part in order if not self._specs[part].deep]

    def _read_part(self, part: int) -> Part:
        spec = self._specs[part]
        picture = self._choice.channels if part == self._choice.part else ()
        planes: dict[str, np.ndarray] = {}
        for type_name, run in groupby(range(spec.nchannels), lambda index: str(spec.channelformat(index))):
            if wanted := [index for index in run if index not in picture]:
                kept_type = type_name if type_name in ("half", "uint") else "float"
                pixels = self._read(part, wanted[0], wanted[-1] + 1, kept_type)
                planes |= {self._kept_name(part, index): pixels[..., index - wanted[0]] for index in wanted}
        return Part(spec.get_string_attribute("name"), self._window(spec), planes, self._metadata(part))

    def _kept_name(self, part: int, index: int) -> str:
        """The picture is written as plain R, G, B, so channels that had those names make way for it."""
        name = self._specs[part].channelnames[index]
        if part != self._choice.part or "." in name:
            return name
        if self._choice.prefix in channels.views(self._spec):
            return f"{channels.default_view(self._spec)}.{name}"
        displaced = name in ("R", "G", "B") or (name == "A" and self._choice.alpha is not None)
        return f"original.{name}" if displaced else name

    def _metadata(self, part: int) -> Metadata:
        spec = self._specs[part]
        kept = {
            entry.name: (oiio.TypeDesc(str(entry.type)), entry.value)
            for entry in spec.extra_attribs
            if entry.name not in STALE and not entry.name.startswith(STALE_PREFIXES) and entry.type.size() <= 4096
        }
        if not self.is_exr:
            kept.pop("Orientation", None)
        if part != self._choice.part and spec.get_string_attribute("colorInteropID") == "data":
            kept["colorInteropID"] = oiio.TypeString, "data"
        if part == self._choice.part and self._choice.prefix in (views := channels.views(spec)):
            kept["multiView"] = kept["multiView"][0], tuple(sorted(views, key=lambda view: view != self._choice.prefix))
        return kept
