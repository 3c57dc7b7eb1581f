"""The inside of the Group: stock nodes with plain paths, so that it renders without this plug-in."""

from __future__ import annotations

from collections.abc import Sequence

import nuke

from .dag import COLUMN, ROW, Node, channel_copies, make, read_sequence, rgb
from .hostlink import PASSES, Result

PREFIX = "replate_"  # keeps clear of CG passes in the same script
ALL_PASSES = (*PASSES, "residual")
MASKS = ("matte", "confidence")
LAYERS = {name: [f"{PREFIX}{name}.alpha"] if name in MASKS else rgb(PREFIX + name) for name in (*MASKS, *ALL_PASSES)}
VIEWS = ("result", "plate", *LAYERS)


def wire(group: Node, result: Result | None, view: str) -> None:
    """Rebuilds everything between the Inputs and the Output. Outside its frames and its view, a result is the plate."""
    for old in group.nodes():
        if old.Class() not in ("Input", "Output"):
            nuke.delete(old)
    for name, channels in LAYERS.items():
        nuke.Layer(PREFIX + name, channels)
    plate = group.node("plate")
    stream = _with_result(group, plate, result) if result else plate
    if result and len(nuke.views()) > 1:
        eyes = [stream if name == view else plate for name in nuke.views()]
        stream = make(group, "JoinViews", *eyes, at=(0, ROW * 10))
    choices = [stream, _as_picture(group, stream, plate, rgb(), 1)]
    for column, channels in enumerate(LAYERS.values(), 2):
        choices.append(_as_picture(group, stream, stream, (channels * 3)[:3], column))
    switch = make(group, "Switch", *choices, at=(0, ROW * 13), name="choose_view")
    switch["which"].setExpression("parent.output_view")
    group.node("Output1").setInput(0, switch)


def _with_result(group: Node, stream: Node, result: Result) -> Node:
    for row, name in enumerate(("edit", *LAYERS), 2):
        if name not in result.sequences:
            continue
        read = read_sequence(group, result, name, at=(-COLUMN, ROW * row), name=f"read_{name}", postage_stamp=False)
        copies = channel_copies(rgb(), LAYERS.get(name, rgb()))
        stream = make(group, "Copy", stream, read, at=(0, ROW * row), name=f"add_{name}", **copies)
        # Motion blur and retimes ask for the times between frames.
        stream["disable"].setExpression(f"frame < {result.frames[0] - 0.5} || frame > {result.frames[-1] + 0.5}")
        if name == "edit":
            stream["mix"].setExpression("parent.mix")
    return stream


def _as_picture(group: Node, stream: Node, source: Node, channels: Sequence[str], column: int) -> Node:
    return make(group, "Copy", stream, source, at=(COLUMN * column, ROW * 12), **channel_copies(channels, rgb()))
