"""A digest of everything in the script that decides a job's pixels."""

from __future__ import annotations

import glob
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import nuke

from .colour import working_space
from .dag import Node, past_dots, upstream
from .export import PADDING, frame_path
from .node import INPUTS, connected, is_replate, live_keys

SETTINGS = ("engine", "eye", "working_space", "use_limit")
EDIT_SETTINGS = ("region", "seed")
ROOT_SETTINGS = ("format", "fps", "colorManagement", "OCIO_config", "int8Lut", "int16Lut", "logLut", "floatLut", "gsv")
INCIDENTAL = re.compile(
    r"label|note_font.*|tile_color|gl_color|postage_stamp.*|hide_input|bookmark|dope_sheet|name|xpos|ypos|selected"
    r"|cached|indicators|toolbox|toolbar_.*|window"
)


def of_job(node: Node, kind: str) -> str:
    return digest(job_parts(node, kind))


def of_pixels(outputs: Sequence[Node], *more: object) -> str:
    """Looks at every file that is read, which is too slow for a timer. Call it with proxy mode off."""
    return digest([more, *_parts(outputs, _every_file)])


def digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()[:16]


def job_parts(node: Node, kind: str) -> Iterator[object]:
    """A node's worth of work at a time, so that a timer can stop between them."""
    is_edit = kind != "decompose"
    keys = live_keys(node) if is_edit else {}
    names = [*SETTINGS, *(EDIT_SETTINGS if is_edit else ()), *(("first", "last") if node["use_limit"].value() else ())]
    yield [node[name].value() for name in names], list(map(str, keys))
    inputs = [connected(node, name) for name in (INPUTS if is_edit else ["plate"])]
    yield from _parts([*inputs, *keys.values()], _first_file)


def _parts(outputs: Sequence[Node | None], files: Callable[[Node], list[object]]) -> Iterator[object]:
    """Nodes are known by their place in the walk, so renaming or moving one changes nothing."""
    root_knobs = (nuke.root().knob(name) for name in ROOT_SETTINGS)  # which of them exist depends on the version
    yield working_space(), nuke.views(), [knob.toScript() for knob in root_knobs if knob is not None]
    nodes = []
    for node in upstream(*outputs):
        if node.Class() != "Dot":
            nodes.append(node)
            yield node.Class()
    places = {node.fullName(): place for place, node in enumerate(nodes)}

    def places_of(sources: Iterable[Node | None]) -> list[int | None]:
        return [None if source is None else places.get(source.fullName()) for source in map(past_dots, sources)]

    yield places_of(outputs)
    for node in nodes:
        yield _settings(node), files(node), places_of(map(node.input, range(node.inputs())))


def _settings(node: Node) -> list[object]:
    names = ("disable", "mix", "output_view") if is_replate(node) else _changed_knobs(node)
    return [(name, node[name].toScript()) for name in names]


def _changed_knobs(node: Node) -> list[str]:
    names = node.writeKnobs(nuke.WRITE_NON_DEFAULT_ONLY).split()
    return sorted(name for name in names if not INCIDENTAL.fullmatch(name) and node.knob(name) is not None)


def _first_file(node: Node) -> list[object]:
    """A key may be a file that is painted elsewhere. A Read with a proxy names another file in proxy mode."""
    if node.Class() != "Read" or node["proxy"].value():
        return []
    return [_stamp(frame_path(nuke.filename(node) or "", int(node["first"].value())))]


def _every_file(node: Node) -> list[object]:
    if not isinstance(node.knob("file"), nuke.File_Knob):
        return []
    pattern = re.sub(f"{PADDING.pattern}|%[Vv]", "*", glob.escape(nuke.filename(node) or ""))
    return [(path, _stamp(Path(path))) for path in sorted(glob.glob(pattern))]  # noqa: PTH207 (%V may be a folder)


def _stamp(path: Path) -> tuple[int, float] | None:
    try:
        stat = path.stat()
    except (OSError, ValueError):
        return None
    return stat.st_size, stat.st_mtime
