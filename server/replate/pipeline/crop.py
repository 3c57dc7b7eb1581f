"""A crop around a small edit, so that the model spends its resolution there."""

import math

from replate.imaging import Image, Size

CONTEXT = (
    2.0  # the crop's side over the edit's: room for its shadows and reflections, and for the model to read the scene
)
SHARES = (1 / 4, 1 / 3, 1 / 2, 2 / 3)  # a few sizes and places, so that a second, similar edit finds its passes stored
PLACES = 8


def crop_around(box: Image, size: Size, work_size: Size) -> tuple[slice, slice] | None:
    """`box` is x, y, width and height as shares of the frame. The crop has its shape; None is all of it."""
    least = max(CONTEXT * box[2], CONTEXT * box[3], math.sqrt(math.prod(work_size) / math.prod(size)))
    share = next((share for share in SHARES if share >= least), None)
    if share is None:
        return None
    spans = []
    for start, extent, full in zip(box[:2], box[2:], size, strict=True):
        side = round(full * share)
        first = round(((start + extent / 2) * full - side / 2) * PLACES / side) * side // PLACES
        first = min(max(first, 0), full - side)
        spans.append(slice(first, first + side))
    return spans[1], spans[0]
