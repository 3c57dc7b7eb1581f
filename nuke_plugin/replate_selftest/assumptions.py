"""Compares the tests' fake Nuke with this one. None of it needs a server."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from replate_nuke import colour, export
from replate_nuke.dag import Node, make, set_knobs, undoable, unrecorded
from replate_nuke.hostlink.process import clean_environment

import nuke

from . import facts
from .tools import checkerboard, expect, expect_error, read_node, write_node

TYPES = {"bool": (bool, int, float), "number": (int, float)}


def knobs_match_the_table(_: Path) -> None:
    write = make(nuke.root(), "Write", file_type="exr")
    found = [*_differences(nuke.root(), facts.ROOT), *_differences(write, facts.EXR)]
    for kind, knobs in facts.CLASSES.items():
        found += _differences(make(make(nuke.root(), "Group"), kind), knobs)
    expect(not found, "; ".join(found))


def _differences(node: Node, knobs: facts.Facts) -> Iterator[str]:
    for name, (kind, default) in knobs.items():
        knob = node.knob(name) or node.knob(facts.OLDER_NAMES.get((node.Class(), name), name))
        if knob is None:
            yield f"{node.Class()} has no knob {name}"
        elif kind != "other" and not isinstance(knob.value(), TYPES.get(kind, str)):
            yield f"{node.Class()}.{name} holds {knob.value()!r}, which is no {kind}"
        elif kind == "menu" and "linear" not in default:  # colour spaces depend on the configuration
            lacks = set(default) - {entry.partition("\t")[0] for entry in knob.values()}
            yield from (f"{node.Class()}.{name} has no choice {choice!r}" for choice in sorted(lacks))


def undo_groups_work(_: Path) -> None:
    if nuke.Undo.disabled():  # as it may be without an interface
        nuke.Undo.enable()
    group = make(nuke.root(), "Group")
    with undoable("self-test"):
        make(group, "Dot")
        make(group, "Dot")
    with unrecorded():
        group["label"].setValue("kept")
    nuke.Undo.undo()
    expect(not group.nodes(), "one undo did not remove a whole undo group")
    expect(group["label"].value() == "kept", "a change made with undo disabled was undone")


def proxy_mode_needs_a_proxy_path(folder: Path) -> None:
    write = write_node(checkerboard(), folder / "proxy.####.exr")
    nuke.root().setProxy(True)
    with expect_error("a Write with no proxy path rendered in proxy mode"):
        nuke.execute(write, 1, 1)
    with export.full_size():
        nuke.execute(write, 1, 1)
    expect(nuke.root().proxy(), "proxy mode was not restored")


def one_view_renders_alone(folder: Path) -> None:
    nuke.root().addView("other")
    write = write_node(checkerboard(), folder / "view.####.exr")
    nuke.execute(write, 1, 1, 1, ["other"])
    expect((folder / "view.0001.exr").is_file(), "the view was not written")


def a_plain_read_is_recognised(folder: Path) -> None:
    nuke.execute(write_node(checkerboard(), folder / "plain.####.exr"), -2, -1)
    expect((folder / "plain.-002.exr").is_file(), "frame -2 is not written as -002")
    read = read_node(folder / "plain.####.exr", -2, -1)
    nuke.frame(-2)
    spaces = f"{read['colorspace'].value()!r} in {colour.working_space()!r}"
    expect(export.plain_path(read, range(-2, 0)), f"a Read of EXRs ({spaces}) would be copied for no reason")
    set_knobs(read, frame_mode="start at", frame="1001")
    expect((read.firstFrame(), read.lastFrame()) == (1001, 1002), "'start at' does not move a Read's range")


CHECKS = (
    knobs_match_the_table,
    undo_groups_work,
    proxy_mode_needs_a_proxy_path,
    one_view_renders_alone,
    a_plain_read_is_recognised,
)


def observations() -> dict[str, object]:
    """What the plug-in avoids relying on, for a bug report."""
    write = make(nuke.root(), "Write", file_type="exr")
    offset = make(nuke.root(), "Read", first=1, last=1, frame_mode="offset", frame="10")
    return {
        "Nuke": nuke.NUKE_VERSION_STRING,
        "Python": f"{sys.version.split()[0]} on {sys.platform}, sys.executable {sys.executable}",
        "edition": [flag for flag in ("studio", "nc", "indie") if nuke.env[flag]] or "full",
        "working space": f"{colour.working_space()} ({nuke.root()['workingSpaceLUT'].value()!r})",
        "variables kept from the bridge": sorted(set(os.environ) - set(clean_environment(os.environ))),
        "already loaded": [name for name in ("google.protobuf", "grpc", "numpy") if name in sys.modules],
        "EXR compressions": write["compression"].values(),
        "an offset of 10 puts file 1 on frame": offset.firstFrame(),
    }
