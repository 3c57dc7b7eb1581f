"""Turn the node's inputs into files, numbered in the script's frames and in its working space."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import nuke

from .colour import SRGB_NAMES, read_as, working_space
from .dag import Cancelled, Node, channel_copies, make, past_dots, rgb, set_knobs, unrecorded
from .hostlink import LinkError

PADDING = re.compile(r"#+|%0?([0-9]*)d")
# Any less would round a graph's pixels, where the edit has to return them exactly.
PICTURE_TYPE, MASK_TYPE = "32 bit float", "16 bit half"
PAINTED_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")


def frame_path(pattern: str, frame: int) -> Path:
    path = Path(pattern)
    name = PADDING.sub(lambda mark: f"{frame:0{len(mark[0]) if mark[1] is None else mark[1] or 1}d}", path.name)
    return path.parent / name


@contextmanager
def full_size() -> Iterator[None]:
    """Proxy mode off, and nothing in the undo history."""
    root = nuke.root()
    with unrecorded():
        proxy = root.proxy()
        root.setProxy(False)
        try:
            yield
        finally:
            root.setProxy(proxy)


def plain_path(source: Node, frames: range) -> str | None:
    """A Read's own files, if the server would read from them exactly what Nuke shows on those frames."""
    node = _lone_read(source)
    if node is None:
        return None
    path = Path(nuke.filename(node) or "")
    is_sequence = path.is_absolute() and path.suffix.lower() == ".exr" and len(PADDING.findall(path.name)) == 1
    as_numbered = not node["frame"].value() and node["first"].value() <= frames[0] <= frames[-1] <= node["last"].value()
    # In this order: a Read names its default colour space only once it has opened a file.
    if not (is_sequence and as_numbered and set(rgb()) <= set(node.channels()) and read_as(node) == working_space()):
        return None
    return str(path) if all(frame_path(str(path), frame).is_file() for frame in frames) else None


def painted_file(source: Node) -> Path | None:
    """A Read's one sRGB picture. Only from the file can the server tell its rounding, clipping and noise from paint."""
    node = _lone_read(source)
    if node is None:
        return None
    path = Path(nuke.filename(node) or "")
    is_picture = path.is_absolute() and path.suffix.lower() in PAINTED_SUFFIXES and path.is_file()
    return path if is_picture and node.channels() and read_as(node) in SRGB_NAMES else None  # channels() opens it


def _lone_read(source: Node) -> Node | None:
    node = past_dots(source)
    is_read = node is not None and node.Class() == "Read" and not node["disable"].value()
    return node if is_read and len(nuke.views()) == 1 else None


def sequence_path(folder: Path, name: str) -> str:
    return (folder / name / f"{name}.####.exr").as_posix()


def render_picture(source: Node, pattern: str, frames: range, view: str) -> None:
    _render(source, pattern, frames, view, "rgba" if _has_alpha(source) else "rgb", PICTURE_TYPE)


def render_mask(source: Node, plate: Node, pattern: str, frames: range, view: str) -> None:
    """As a mask input works in Nuke: alpha, pixel for pixel on the plate's format. Red stands in for no alpha."""
    channel = "rgba.alpha" if _has_alpha(source) else "rgba.red"
    copy = make(source.parent(), "Copy", plate, source, **channel_copies([channel] * 4, [*rgb(), "rgba.alpha"]))
    try:
        _render(copy, pattern, frames, view, "rgba", MASK_TYPE)
    finally:
        nuke.delete(copy)


def _has_alpha(node: Node) -> bool:
    return "rgba.alpha" in node.channels()


def _render(source: Node, pattern: str, frames: range, view: str, channels: str, datatype: str) -> None:
    folder = Path(pattern).parent
    folder.mkdir(parents=True, exist_ok=True)
    write = make(source.parent(), "Write", source, file=pattern, channels=channels, raw=True, file_type="exr")
    try:
        set_knobs(write, datatype=datatype, compression="Zip (1 scanline)", autocrop=False)
        nuke.execute(write, frames[0], frames[-1], 1, [view])
    except RuntimeError as error:
        if str(error).startswith("Cancelled"):
            raise Cancelled("Cancelled") from None
        raise LinkError(f"Nuke could not render the {folder.name} input: {error}") from None
    finally:
        nuke.delete(write)
    for path in (frame_path(pattern, frame) for frame in frames):
        if not path.is_file():
            raise LinkError(f"Nuke did not write {path}: check the studio's Write defaults and render callbacks")
