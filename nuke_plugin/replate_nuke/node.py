"""The Replate Group, and what is connected to it."""

from __future__ import annotations

import re
from dataclasses import dataclass

import nuke

from .dag import COLUMN, ROW, Node, make, set_knobs, undoable
from .hostlink import LinkError
from .knobs import all_knobs
from .state import HISTORY
from .wiring import wire

INPUTS = ("plate", "matte", "holdout")
PICTURE = "picture"
KEY_INPUT = re.compile(r"key_(minus)?([0-9]+)(?:_([a-z]+))?")
TILE_COLOUR = 0x5F9EA0FF


@dataclass(frozen=True, order=True)
class Key:
    """A key is an Input node, so that undo, copying and saving need no help."""

    frame: int
    part: str  # picture, or a pass

    @property
    def name(self) -> str:
        frame = str(self.frame).replace("-", "minus")
        return f"key_{frame}" if self.part == PICTURE else f"key_{frame}_{self.part}"

    def __str__(self) -> str:
        return str(self.frame) if self.part == PICTURE else f"{self.frame} {self.part}"


def create(plate: Node | None = None) -> Node:
    if nuke.env["nc"] or nuke.env["indie"]:
        raise LinkError("Replate needs a full licence: Indie and Non-commercial let Python use only 10 nodes")
    parent = plate.parent() if plate else nuke.thisGroup()
    with undoable("create node"):
        group = make(parent, "Group", name="Replate1", label="[value status]", tile_color=TILE_COLOUR)
        for knob in all_knobs():
            group.addKnob(knob)
        for column, name in enumerate(INPUTS):
            make(group, "Input", at=(COLUMN * column, 0), name=name)
        make(group, "Output", at=(0, ROW * 14), name="Output1")
        wire(group, None, "")
        set_knobs(group, first=(plate or nuke.root()).firstFrame(), last=(plate or nuke.root()).lastFrame())
        if plate:
            group.setInput(0, plate)
            group.setXYpos(plate.xpos(), plate.ypos() + ROW * 5)
    return group


def is_replate(node: Node) -> bool:
    return node.Class() == "Group" and node.knob(HISTORY) is not None


def replate_nodes(group: Node | None = None) -> list[Node]:
    """At any depth."""
    groups = nuke.allNodes("Group", group or nuke.root())
    return [found for node in groups for found in ([node] if is_replate(node) else replate_nodes(node))]


def input_number(node: Node, name: str) -> int:
    socket = node.node(name)
    if socket is None:
        raise LinkError(f"{node.name()} has lost the Input named {name} inside it: put it back, or make a new node")
    return int(socket["number"].value())


def connected(node: Node, name: str) -> Node | None:
    return node.input(input_number(node, name))


def plate_of(node: Node) -> Node:
    plate = connected(node, "plate")
    if plate is None:
        raise LinkError(f"{node.name()} has no plate: connect the shot to its plate input")
    return plate


def keys_of(node: Node) -> dict[Key, Node | None]:
    """Each key, and the node that feeds it."""
    names = (KEY_INPUT.fullmatch(inner.name()) for inner in nuke.allNodes("Input", node))
    keys = sorted(Key(-int(name[2]) if name[1] else int(name[2]), name[3] or PICTURE) for name in names if name)
    return {key: connected(node, key.name) for key in keys}


def live_keys(node: Node) -> dict[Key, Node]:
    return {key: source for key, source in keys_of(node).items() if source is not None}


def frames_of(node: Node) -> range:
    if not node["use_limit"].value():
        return plate_frames(node)
    first, last = int(node["first"].value()), int(node["last"].value())
    if first > last:
        raise LinkError(f"{node.name()}'s range {first}-{last} runs backwards: put the first frame first")
    return range(first, last + 1)


def check_frame(node: Node, frame: int) -> None:
    """Past its ends a plate is only held, and every frame out to there would have to be rendered."""
    has = plate_frames(node)
    if frame not in has and frame not in frames_of(node):
        raise LinkError(
            f"Frame {frame} is outside {node.name()}'s plate, {has[0]}-{has[-1]}: "
            "use a frame of the plate, or limit the node to a range that holds this one"
        )


def plate_frames(node: Node) -> range:
    return range(plate_of(node).firstFrame(), plate_of(node).lastFrame() + 1)


def view_of(node: Node) -> str:
    view: str = node["eye"].value().strip() or nuke.views()[0]
    if view not in nuke.views():
        raise LinkError(f"The script has no view {view!r}: set the stereo view to one of {', '.join(nuke.views())}")
    return view
