"""Writes frames as OpenEXR files that Nuke and Blender read."""

import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import OpenEXR
import OpenImageIO as oiio

from replate.errors import ReplateError
from replate.media.box import Box, place
from replate.media.files import as_utf8, utf8_name, whole_or_absent
from replate.media.frame import Frame, Metadata, Part
from replate.media.halves import to_float, to_half
from replate.media.image_file import exr_parts, has_last_rows
from replate.media.space import DATA, Space, chromaticities_of, interop_id
from replate.passes import PASSES

LOSSLESS = ("zip", "zips", "piz", "rle", "none")
COMPRESSIONS = (*LOSSLESS, "dwaa", "dwab")
EXR_TYPES = {"float16": "half", "float32": "float", "uint32": "uint"}


@dataclass(frozen=True, eq=False)
class Layer:
    pixels: np.ndarray  # (H,W,3), or (H,W) for a matte
    space: Space | None  # None for data
    float32: bool = False
    is_plate: bool = False


def stored(pixels: np.ndarray, float32: bool) -> np.ndarray:
    """The values as they read back from a losslessly compressed file."""
    return _narrowed(pixels, True) if float32 else to_float(to_half(pixels))


def _narrowed(pixels: np.ndarray, float32: bool) -> np.ndarray:
    return pixels.astype(np.float32, copy=False) if float32 else to_half(pixels)


def write_frame(path: Path, layers: Mapping[str, Layer], like: Frame | None, *, compression: str = "zip") -> None:
    """Writes layers that lie on `like`'s canvas to one file, which appears whole or not at all."""
    if compression not in COMPRESSIONS:
        raise ReplateError(f"there is no compression {compression!r}; choose one of {', '.join(COMPRESSIONS)}")
    height, width = next(iter(layers.values())).pixels.shape[:2]
    canvas = like.canvas if like else Box(0, 0, width, height)
    if any(layer.pixels.shape[:2] != (canvas.height, canvas.width) for layer in layers.values()):
        raise ValueError(f"every layer must cover the canvas, {canvas}")
    parts = _lay_out(layers, like, canvas, compression)
    write = _write_mask if _is_mask(parts) else _write
    with whole_or_absent(path) as partial:
        write(utf8_name(partial), parts, like.display if like else canvas, _shared_metadata(layers, like))


def _lay_out(layers: Mapping[str, Layer], like: Frame | None, canvas: Box, compression: str) -> list[Part]:
    rest = like.read_rest() if like and any(layer.is_plate for layer in layers.values()) else []
    if len(layers) > 1:
        rest = [_clear_of(part, set(layers), rest[0]) for part in rest]
    parts: list[Part] = []
    for name, layer in layers.items():
        plain = len(layers) == 1 or (not parts and name not in (*PASSES, "residual", "matte"))
        planes = _planes(layer, like, canvas)
        planes = {channel if plain else f"{name}.{channel}": plane for channel, plane in planes.items()}
        part = Part(name, like.data_window if like else canvas, planes, _layer_metadata(layer, compression))
        if layer.is_plate and rest:
            own = rest.pop(0)
            # DWA would also degrade any carried channel that is named R, G, B or Y, Cryptomatte's among them.
            metadata = _layer_metadata(layer, _lossless(compression) if own.channels else compression)
            part = Part(name, part.window, {**own.channels, **planes}, {**own.metadata, **metadata})
        parts.append(part)
    parts = [piece for part in (*parts, *rest) for piece in _integers_apart(part)]
    return _named_apart(_on_one_window(parts) if len(layers) > 1 else parts)


def _planes(layer: Layer, like: Frame | None, canvas: Box) -> dict[str, np.ndarray]:
    window = like.data_window if like else canvas
    pixels, alpha, float32 = place(layer.pixels, canvas, window), None, layer.float32
    if pixels.ndim == 2:
        return dict.fromkeys("RGBA", _narrowed(pixels, float32))
    if layer.is_plate and like:
        float32 = float32 or like.needs_float
        if like.overscan:
            pixels, alpha = like.overscan.rgb.copy(), like.overscan.alpha
            pixels[window.slices(canvas)] = layer.pixels[canvas.slices(window)]
        elif like.alpha is not None:
            alpha = place(like.alpha, canvas, window)
    planes = dict(zip("RGB", np.moveaxis(_narrowed(pixels, float32), -1, 0), strict=True))
    return planes if alpha is None else planes | {"A": _narrowed(alpha, float32)}


def _clear_of(part: Part, layer_names: set[str], picture: Part) -> Part:
    """Renames a plate's channels that Nuke would mix up with ours. It ignores part names once a channel has a dot."""
    beside_picture = part is not picture and part.metadata.get("view") == picture.metadata.get("view")
    renamed = {}
    for name, plane in part.channels.items():
        if beside_picture and name in ("R", "G", "B", "A", "X", "Y"):
            name = f"{part.name}.{name}"
        renamed[f"original_{name}" if name.rpartition(".")[0] in layer_names else name] = plane
    return replace(part, channels=renamed)


def _integers_apart(part: Part) -> Iterator[Part]:
    """OpenImageIO takes a part's pixels in one type, and no type holds both floats and 32-bit IDs exactly."""
    integers = {name: plane for name, plane in part.channels.items() if plane.dtype == np.uint32}
    floats = {name: plane for name, plane in part.channels.items() if name not in integers}
    if floats:
        yield replace(part, channels=floats)
    if integers:
        yield Part("ids", part.window, integers) if floats else part


def _on_one_window(parts: list[Part]) -> list[Part]:
    """Nuke refuses parts whose data windows differ."""
    window = parts[0].window
    for part in parts:
        window = window.union(part.window)
    return [
        Part(part.name, window, {n: place(p, part.window, window) for n, p in part.channels.items()}, part.metadata)
        for part in parts
    ]


def _named_apart(parts: list[Part]) -> list[Part]:
    named: dict[str, Part] = {}
    for part in parts:
        name = part.name
        while not name or name in named:
            name = f"original_{name}"
        named[name] = replace(part, name=name)
    return list(named.values())


def _lossless(compression: str) -> str:
    return compression if compression in LOSSLESS else "zip"


def _layer_metadata(layer: Layer, compression: str) -> Metadata:
    tag = "data" if layer.space is None or layer.space == DATA else interop_id(layer.space.to_rec709)
    values = {"compression": _lossless(compression) if tag == "data" else compression, "colorInteropID": tag}
    return {name: (oiio.TypeString, value) for name, value in values.items() if value}


def _shared_metadata(layers: Mapping[str, Layer], like: Frame | None) -> Metadata:
    """OpenEXR requires these to agree in all parts."""
    shared: dict[str, tuple[oiio.TypeDesc, object]] = {}
    if space := next((layer.space for layer in layers.values() if layer.space not in (None, DATA)), None):
        shared["chromaticities"] = oiio.TypeDesc("float[8]"), chromaticities_of(space)
    if like:
        shared["PixelAspectRatio"] = oiio.TypeFloat, like.pixel_aspect
        if like.timecode:
            shared["smpte:TimeCode"] = oiio.TypeTimeCode, like.timecode.pack(like.rate)
        if like.rate:
            shared["FramesPerSecond"] = oiio.TypeRational, like.rate.as_integer_ratio()
    return shared


def _spec(part: Part, display: Box, shared: Metadata, named: bool) -> oiio.ImageSpec:
    types = tuple(oiio.TypeDesc(EXR_TYPES[plane.dtype.name]) for plane in part.channels.values())
    spec = oiio.ImageSpec(part.window.width, part.window.height, len(types), types[0])
    spec.x, spec.y = part.window.x, part.window.y
    spec.roi_full = oiio.ROI(display.x, display.right, display.y, display.bottom)
    spec.channelnames = tuple(part.channels)
    if len(set(map(str, types))) > 1:
        spec.channelformats = types
    naming = {"name": (oiio.TypeString, part.name)} if named else {}
    for name, (attribute_type, value) in {**part.metadata, **shared, **naming}.items():
        spec.attribute(name, attribute_type, as_utf8(value) if isinstance(value, str) else value)
    return spec


def _interleaved(part: Part) -> np.ndarray:
    return np.stack(list(part.channels.values()), axis=-1)


def _is_mask(parts: list[Part]) -> bool:
    channels = parts[0].channels
    return len(parts) == 1 and list(channels) == list("RGBA") and channels["R"] is channels["A"]


def _write_mask(path: str, parts: list[Part], display: Box, shared: Metadata) -> None:
    """OpenEXR takes the one plane as it is, in half the time. The header is that of the same part with one pixel."""
    (part,), file, packed = parts, Path(path), io.BytesIO()
    corners = {name: plane[:1, :1] for name, plane in part.channels.items()}
    _write(path, [replace(part, window=Box(0, 0, 1, 1), channels=corners)], display, shared)
    header, window = dict(OpenEXR.File(io.BytesIO(file.read_bytes()), header_only=True).header()), part.window
    del header["channels"]
    header["dataWindow"] = (window.x, window.y), (window.right - 1, window.bottom - 1)
    OpenEXR.File(header, dict.fromkeys("RGBA", np.ascontiguousarray(part.channels["A"]))).write(packed)
    file.write_bytes(packed.getbuffer())


def _write(path: str, parts: list[Part], display: Box, shared: Metadata) -> None:
    specs = [_spec(part, display, shared, named=len(parts) > 1) for part in parts]
    writer = oiio.ImageOutput.create("openexr")
    assert writer is not None
    written = writer.open(path, tuple(specs)) if len(specs) > 1 else writer.open(path, specs[0])
    for index, (part, spec) in enumerate(zip(parts, specs, strict=True)):
        written = written and (index == 0 or writer.open(path, spec, "AppendSubimage"))
        written = written and writer.write_image(_interleaved(part))
    if not (writer.close() and written):
        raise OSError(writer.geterror())
    _confirm_whole(path)


def _confirm_whole(path: str) -> None:
    """OpenEXR does not report a failure of its last write, which happens as the file closes."""
    reader = oiio.ImageInput.open(path)
    if reader is None:
        oiio.geterror()
        raise OSError("the file was cut short")
    specs = exr_parts(reader)
    whole = has_last_rows(reader, len(specs) - 1, specs[-1])
    reader.geterror()
    reader.close()
    if not whole:
        raise OSError("the file was cut short")
