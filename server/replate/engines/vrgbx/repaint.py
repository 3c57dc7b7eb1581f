"""Derive a key's picture from painted passes, with a renderer that sees only one pass a frame."""

from collections.abc import Collection, Mapping
from itertools import cycle, islice

from torch import Tensor

from replate.engines.protocol import RenderWindow
from replate.passes import PASSES, Pass

STILL_FRAMES = 9  # shows every pass twice
DARK = 0.02  # keeps the gain between two nearly black pixels near 1


def still_window(passes: Mapping[Pass, Tensor], painted: Collection[Pass], longest: int) -> RenderWindow:
    """A locked-off shot without a key, which takes the passes in turn, the painted ones first."""
    stale = ("irradiance",) if "normal" in painted else ()  # it was shaded with the old normals
    names = [name for name in PASSES if name in painted]
    names += [name for name in PASSES if name in passes and name not in (*painted, *stale)]
    length = min(STILL_FRAMES, longest)
    return RenderWindow(
        length,
        {name: passes[name].expand(length, -1, -1, -1) for name in names},
        interleave=list(islice(cycle(names), length)),
    )


def carry_change(picture: Tensor, drawn_before: Tensor, drawn_after: Tensor) -> Tensor:
    """Apply the difference between two drawings to the picture, so that the errors they share cancel."""
    missed = picture - drawn_before
    # What the model missed darkens with the surface, or it would ghost through dark paint. It is never amplified.
    gain = ((drawn_after + DARK) / (drawn_before + DARK)).clamp(max=1)
    return (picture + (drawn_after - drawn_before) + missed * (gain - 1)).clamp(0, 1)
