"""Making stock nodes, with Nuke's traps handled once."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nuke

from .hostlink import LinkError, Result

Node = Any
COLUMN, ROW = 130, 70  # spacing in the node graph
RGB = ("red", "green", "blue")
GROUPS = ("Group", "LiveGroup")


class Cancelled(LinkError):
    """The artist stopped Nuke's own render of the inputs."""


@contextmanager
def undoable(name: str) -> Iterator[None]:
    """One undo step, or no change at all."""
    nuke.Undo.begin()
    nuke.Undo.name(f"Replate: {name}")
    try:
        yield
    except BaseException:
        nuke.Undo.cancel()
        raise
    nuke.Undo.end()


@contextmanager
def unrecorded() -> Iterator[None]:
    nuke.Undo.disable()
    try:
        yield
    finally:
        nuke.Undo.enable()


def make(group: Node, kind: str, *inputs: Node | None, at: tuple[int, int] = (0, 0), **knobs: Any) -> Node:
    """`group` is always named, since a Group's buttons run inside it and a timer runs anywhere."""
    with group:
        node = getattr(nuke.nodes, kind)()
    for number, source in enumerate(inputs):
        node.setInput(number, source)
    node.setXYpos(*at)
    if "name" in knobs:
        node.setName(knobs.pop("name"))
    set_knobs(node, **knobs)
    return node


def set_knobs(node: Node, **values: Any) -> None:
    """In the order given. A menu ignores a value that it lacks, so it is read back."""
    for name, value in values.items():
        knob = node[name]
        knob.setValue(value)
        if isinstance(knob, nuke.Enumeration_Knob) and knob.value().partition("\t")[0] != value:
            raise LinkError(f"{node.name()}.{name} has no choice {value!r}: choose one of {', '.join(knob.values())}")


def channel_copies(sources: Sequence[str], targets: Sequence[str]) -> dict[str, Any]:
    """Knobs for a Copy node that leaves B, its first input, alone in all else."""
    knobs = {"bbox": "B"}
    for number, (source, target) in enumerate(zip(sources, targets)):
        knobs[f"from{number}"], knobs[f"to{number}"] = source, target
    return knobs


def rgb(layer: str = "rgba") -> list[str]:
    return [f"{layer}.{channel}" for channel in RGB]


def literal_folder(folder: Path) -> Path:
    """File knobs run [...] and $name as TCL, and take # and % for frames or views."""
    found = re.search(r"[\[\]#%\\]|\$(?=[\w{:(])", folder.as_posix())
    if found:
        raise LinkError(f"Nuke would misread the {found[0]} in {folder}: choose another folder for results")
    return folder


def read_sequence(group: Node, result: Result, sequence: str, **placing: Any) -> Node:
    literal_folder(result.folder)
    first, last = result.frames[0], result.frames[-1]
    read = make(group, "Read", **placing)
    read["file"].fromUserText(result.path(sequence, first).as_posix())  # takes the format from the file
    set_knobs(read, file=result.pattern(sequence), first=first, last=last, origfirst=first, origlast=last, raw=True)
    return read


def past_dots(node: Node | None) -> Node | None:
    while node is not None and node.Class() == "Dot":
        node = node.input(0)
    return node


def upstream(*outputs: Node | None) -> Iterator[Node]:
    """The nodes and all that they depend on, by wires, by expressions and inside Groups, in a repeatable order.

    A Group that only an expression leads to stands for its knobs alone: it may hold the node that asks, or be it.
    """
    seen, followed = set(), set()
    waiting = [(node, True) for node in outputs]
    while waiting:
        node, by_wire = waiting.pop()
        if node is None or node.Class() == "Root" or (node.fullName(), by_wire) in followed:
            continue
        followed.add((node.fullName(), by_wire))
        if node.fullName() not in seen:
            seen.add(node.fullName())
            yield node
            links = sorted(node.dependencies(nuke.EXPRESSIONS), key=lambda linked: linked.fullName())
            waiting += [(linked, False) for linked in links]
        if by_wire or node.Class() not in GROUPS:
            waiting += [(source, by_wire) for source in _sources(node)]


def _sources(node: Node) -> list[Node | None]:
    if node.Class() == "Input" and node.parent().Class() != "Root":
        return [node.parent().input(int(node["number"].value()))]
    inside = nuke.allNodes("Output", node) if node.Class() in GROUPS else []
    return [*map(node.input, range(node.inputs())), *inside]
