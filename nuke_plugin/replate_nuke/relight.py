"""albedo x irradiance + residual, as stock nodes."""

from __future__ import annotations

from .dag import COLUMN, ROW, Node, channel_copies, make, rgb, undoable
from .hostlink import LinkError
from .wiring import LAYERS, PREFIX

NEEDED = ("albedo", "irradiance", "residual")


def build_relight_graph(node: Node) -> Node:
    """Returns its last node, which equals the Replate node's picture until a Grade is changed."""
    if not all(node.node(f"read_{name}") for name in NEEDED):
        raise LinkError(f"{node.name()} shows no passes: press Decompose, or render the edit with passes")
    parent, x, y = node.parent(), node.xpos(), node.ypos()
    with undoable("build relight graph"):
        albedo, irradiance, residual = (_graded(node, name, x - COLUMN * (3 - n)) for n, name in enumerate(NEEDED))
        lit = make(parent, "Merge2", irradiance, albedo, at=(x - COLUMN * 2, y + ROW * 3), operation="multiply")
        whole = make(parent, "Merge2", residual, lit, at=(x - COLUMN, y + ROW * 4), operation="plus")
        return make(parent, "Copy", node, whole, at=(x, y + ROW * 5), label="relit", **channel_copies(rgb(), rgb()))


def _graded(node: Node, name: str, x: int) -> Node:
    mappings = [(0, source, target) for source, target in zip(LAYERS[name], rgb())]
    sockets = {"in1": PREFIX + name, "out1": "rgb", "mappings": mappings}
    shuffle = make(node.parent(), "Shuffle2", node, at=(x, node.ypos() + ROW), label=name, **sockets)
    # A residual is as often negative as not.
    return make(node.parent(), "Grade", shuffle, at=(x, node.ypos() + ROW * 2), label=name, black_clamp=False)
