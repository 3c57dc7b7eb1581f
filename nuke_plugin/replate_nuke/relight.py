"""albedo x irradiance + residual, as stock nodes."""

from __future__ import annotations

from .dag import COLUMN, ROW, Node, channel_copies, make, rgb, undoable
from .hostlink import LinkError
from .wiring import LAYERS, PREFIX

FACTORS = ("albedo", "irradiance")


def build_relight_graph(node: Node) -> Node:
    """Returns its last node, which equals the Replate node's picture until a Grade is changed.

    The residual is taken from that picture, so frames, views and versions that have no passes come through, not black.
    """
    if not all(node.node(f"read_{name}") for name in FACTORS):
        raise LinkError(
            f"{node.name()} shows no passes: render the edit with passes, or press Decompose and choose that version"
        )

    def add(kind: str, column: int, row: int, *inputs: Node, **knobs: object) -> Node:
        return make(node.parent(), kind, *inputs, at=(node.xpos() - COLUMN * column, node.ypos() + ROW * row), **knobs)

    def grade(source: Node, column: int, name: str) -> Node:
        return add("Grade", column, 4, source, label=name, black_clamp=False)  # a residual is often negative

    with undoable("build relight graph"):
        albedo, light = (
            add("Shuffle2", 3 - n, 1, node, label=name, **_into_rgb(name)) for n, name in enumerate(FACTORS)
        )
        explained = add("Merge2", 1, 2, light, albedo, operation="multiply")
        residual = add("Merge2", 1, 3, node, explained, operation="from")
        lit = add("Merge2", 2, 5, grade(light, 2, "irradiance"), grade(albedo, 3, "albedo"), operation="multiply")
        whole = add("Merge2", 1, 6, grade(residual, 1, "residual"), lit, operation="plus")
        return add("Copy", 0, 7, node, whole, label="relit", **channel_copies(rgb(), rgb()))


def _into_rgb(name: str) -> dict[str, object]:
    mappings = [(0, source, target) for source, target in zip(LAYERS[name], rgb())]
    return {"in1": PREFIX + name, "out1": "rgb", "mappings": mappings}
