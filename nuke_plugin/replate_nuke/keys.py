"""Lay out the nodes that a key is painted with."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import nuke

from .dag import COLUMN, ROW, Node, make, past_dots, read_sequence, undoable, upstream
from .hostlink import PASSES, LinkError, Result, read_result
from .knobs import KEY_SOURCES
from .node import PICTURE, Key, check_frame, input_number, keys_of, live_keys, plate_of
from .state import decode, encode, history, shown

PAINTED_ON = "painted_on"
BRUSHES = ("brush", "eraser", "clone", "reveal", "blur", "sharpen", "smear", "dodge", "burn")
# The picture is the same on every frame, so a stroke must count wherever the playhead was. By default it lasts one.
TOOLBOX = "brush {" + " ".join(f"{{{tool} ltt 0}}" for tool in BRUSHES) + "}"


def add_key(node: Node, frame: int, source: str = "plate") -> Node:
    """`source` is plate, result or a pass. Returns the RotoPaint, which any other nodes may follow or replace."""
    key, plate = _key(frame, source), plate_of(node)
    check_frame(node, key.frame)
    if key in keys_of(node):
        raise LinkError(f"{node.name()} already has the key {key}: paint on it, or remove it first")
    result = None if source == "plate" else _current_edit(node, frame) if source == "result" else _passes(node, frame)
    parent, column = node.parent(), len(nuke.allNodes("Input", node))
    x, y = node.xpos() + COLUMN * (column - 2), node.ypos()
    with undoable(f"add key {key}"):
        if result:  # a Read of its own, since the node's output cannot feed its input
            plate = read_sequence(parent, result, "edit" if source == "result" else source, at=(x, y - ROW * 4))
        hold = make(parent, "FrameHold", plate, at=(x, y - ROW * 2))
        (hold.knob("firstFrame") or hold["first_frame"]).setValue(frame)
        paint = make(parent, "RotoPaint", hold, at=(x, y - ROW), label=f"key {key}", cliptype="bbox")
        paint["toolbox"].fromScript(TOOLBOX)
        socket = make(node, "Input", at=(COLUMN * column, 0), name=key.name)
        if result and source in PASSES:
            socket.addKnob(nuke.String_Knob(PAINTED_ON, "painted on"))
            socket[PAINTED_ON].setValue(encode({"folder": str(result.folder)}))
        node.setInput(input_number(node, key.name), paint)
    return paint


def remove_key(node: Node, frame: int, source: str = "plate") -> None:
    """Removes the input, and leaves the nodes that fed it."""
    key, others = _key(frame, source), keys_of(node)
    if key not in others:
        raise LinkError(f"{node.name()} has no key {key}; its keys are: {', '.join(map(str, others)) or 'none'}")
    with undoable(f"remove key {key}"):
        for other in others:  # later inputs are about to be renumbered
            node.setInput(input_number(node, other.name), None)
        nuke.delete(node.node(key.name))
        del others[key]
        for other, feed in others.items():
            node.setInput(input_number(node, other.name), feed)


def check_holds(node: Node) -> None:
    """A key that skips nodes added above the plate input differs from the plate everywhere, and would undo them."""
    plate: Node = past_dots(plate_of(node))
    above = list(upstream(plate))
    for key, feed in live_keys(node).items():
        nodes = list(upstream(feed))
        for hold in nodes if plate not in nodes else ():
            if hold.Class() == "FrameHold" and hold not in above and past_dots(hold.input(0)) in above:
                raise LinkError(
                    f"The key {key} bypasses {plate.name()}, so the edit would undo it: connect {hold.name()} to it"
                )


def painted_on(node: Node) -> Path | None:
    """The decomposition under the node's pass keys. The server takes each as a change against it."""
    under = {key: _under(node, key, feed) for key, feed in live_keys(node).items() if key.part != PICTURE}
    if len(set(under.values())) > 1:
        listed = ", ".join(f"{key} on {folder.name}" for key, folder in under.items())
        raise LinkError(f"The pass keys are painted on different versions ({listed}): point their Reads at one")
    return next(iter(under.values()), None)


def _under(node: Node, key: Key, feed: Node) -> Path:
    """The key's Read may have been pointed at another decomposition, or replaced by a file painted elsewhere."""
    files = (Path(nuke.filename(read) or "") for read in upstream(feed) if read.Class() == "Read")
    for folder in (file.parent.parent for file in files if file.parent.name == key.part):
        with suppress(LinkError):
            if read_result(folder).kind == "decompose":
                return folder
    return Path(decode(node.node(key.name)[PAINTED_ON].value(), node.name())["folder"])


def _key(frame: int, source: str) -> Key:
    if source not in KEY_SOURCES:
        raise LinkError(f"A key cannot start from {source!r}: choose one of {', '.join(KEY_SOURCES)}")
    return Key(int(frame), source if source in PASSES else PICTURE)


def _current_edit(node: Node, frame: int) -> Result:
    run = shown(node)
    result = read_result(run.folder) if run else None
    if not result or result.kind != "edit" or frame not in result.frames:
        raise LinkError(f"{node.name()} shows no edit at frame {frame}: render or preview it, or paint on the plate")
    return result


def _passes(node: Node, frame: int) -> Result:
    """Never an edit's passes: a change against those would drop the edit that they already hold."""
    made = [run.folder for run in history(node).versions if run.kind == "decompose"]
    folder = painted_on(node) or (made[-1] if made else None)
    if not folder:
        raise LinkError(f"{node.name()} has no passes to paint on: press Decompose first")
    result = read_result(folder)
    if frame not in result.frames:
        raise LinkError(f"{folder} has no frame {frame}: decompose again, and point any pass keys' Reads at the result")
    return result
