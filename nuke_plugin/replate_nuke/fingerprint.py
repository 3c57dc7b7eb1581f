"""A digest of everything in the script that decides a job's pixels."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from contextlib import suppress

import nuke

from .colour import working_space
from .dag import Node, past_dots, upstream
from .export import frame_path
from .node import INPUTS, connected, is_replate, live_keys

SETTINGS = ("engine", "eye", "working_space", "use_limit")
EDIT_SETTINGS = ("region", "seed")
COSMETIC = ("label", "note_font", "tile_color", "gl_color", "postage_stamp", "hide_input", "bookmark", "dope_sheet")
INCIDENTAL = (*COSMETIC, "name", "xpos", "ypos", "selected", "cached", "indicators", "toolbox", "toolbar_", "window")


def of_job(node: Node, kind: str) -> str:
    names = SETTINGS if kind == "decompose" else (*SETTINGS, *EDIT_SETTINGS)
    limits = ("first", "last") if node["use_limit"].value() else ()
    settings = [node[name].value() for name in (*names, *limits)]
    if kind == "decompose":
        return of_graphs([connected(node, "plate")], settings)
    keys = live_keys(node)
    return of_graphs([*(connected(node, name) for name in INPUTS), *keys.values()], settings, list(map(str, keys)))


def of_graphs(outputs: Iterable[Node | None], *more: object) -> str:
    described = [working_space(), more, *map(_graph, outputs)]
    return hashlib.sha256(repr(described).encode()).hexdigest()[:16]


def _graph(output: Node | None) -> list[object]:
    """Nodes are known by their place in the walk, so renaming or moving one changes nothing."""
    nodes = [node for node in upstream(output) if node.Class() != "Dot"]
    places = {node.fullName(): place for place, node in enumerate(nodes)}
    return [(node.Class(), _settings(node), [places.get(name) for name in _feeds(node)]) for node in nodes]


def _feeds(node: Node) -> list[str | None]:
    sources = (past_dots(node.input(number)) for number in range(node.inputs()))
    return [None if source is None else source.fullName() for source in sources]


def _settings(node: Node) -> list[object]:
    names = ("disable", "mix", "output_view") if is_replate(node) else _changed_knobs(node)
    settings: list[object] = [(name, node[name].toScript()) for name in names]
    if node.Class() == "Read":
        with suppress(OSError, ValueError):  # a key may be a file that is painted elsewhere
            stat = frame_path(nuke.filename(node) or "", int(node["first"].value())).stat()
            settings.append((stat.st_size, stat.st_mtime))
    return settings


def _changed_knobs(node: Node) -> list[str]:
    names = node.writeKnobs(nuke.WRITE_NON_DEFAULT_ONLY).split()
    return sorted(name for name in names if not name.startswith(INCIDENTAL) and node.knob(name) is not None)
