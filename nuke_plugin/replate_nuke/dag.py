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
    """File knobs run [...] as TCL, and take # and % for frames or views."""
    found = re.search(r"[\[\]#%\\]", folder.as_posix())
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


def upstream(node: Node) -> Iterator[Node]:
    """The node and all that it depends on, by wires, by expressions and inside Groups, in a repeatable order."""
    seen, waiting = set(), [node]
    while waiting:
        node = waiting.pop()
        if node is None or node.Class() == "Root" or node.fullName() in seen:
            continue
        seen.add(node.fullName())
        yield node
        waiting += sorted(node.dependencies(nuke.EXPRESSIONS), key=lambda linked: linked.fullName())
        waiting += [node.input(number) for number in range(node.inputs())]
        if node.Class() in ("Group", "LiveGroup"):
            waiting += nuke.allNodes("Output", node)
        elif node.Class() == "Input" and node.parent().Class() != "Root":
            waiting.append(node.parent().input(int(node["number"].value())))
