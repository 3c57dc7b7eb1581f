"""What the checks share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from replate_nuke.dag import Node, make, rgb

import nuke

WIDTH, HEIGHT = 96, 64
POINTS = ((12.5, 12.5), (28.5, 12.5), (60.5, 44.5))


class Different(Exception):
    """This Nuke does not do what the plug-in counts on."""


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Different(otherwise)


def expect_close(found: list[float], wanted: list[float], what: str, tolerance: float = 1e-3) -> None:
    expect(max(abs(a - b) for a, b in zip(found, wanted)) <= tolerance, f"{what}: found {found}, not {wanted}")


@contextmanager
def expect_error(otherwise: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError:
        return
    raise Different(otherwise)


def checkerboard() -> Node:
    nuke.addFormat(f"{WIDTH} {HEIGHT} 1 replate_selftest")
    return make(nuke.root(), "CheckerBoard2", format="replate_selftest", boxsize=16)


def write_node(source: Node, pattern: Path) -> Node:
    return make(nuke.root(), "Write", source, file=pattern.as_posix(), file_type="exr", raw=True)


def read_node(pattern: Path, first: int, last: int) -> Node:
    return make(nuke.root(), "Read", file=pattern.as_posix(), first=first, last=last, origfirst=first, origlast=last)


def samples(node: Node, frame: int, layer: str = "rgba") -> list[float]:
    nuke.frame(frame)
    return [node.sample(channel, x, y, 1, 1, frame) for x, y in POINTS for channel in rgb(layer)]
