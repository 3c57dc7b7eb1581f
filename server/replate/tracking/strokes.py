"""Lettering and lines end where the key does. Unlike paint, they say nothing of what lies past its edge."""

import cv2
import numpy as np

from replate.imaging import Image, grow, shrink

HALF_WIDTH, REACH = 4, 40  # pixels at half the tracking size


def among_strokes(edited: Image, drawn: Image) -> Image:
    """A mask of where the nearest part of the edit is a stroke: narrow, and with an outline of its own."""
    marked = (edited > 0.2).view(np.uint8)
    broad = grow(shrink((edited > 0.8).view(np.uint8), HALF_WIDTH), 2 * HALF_WIDTH)
    strokes = marked & (1 - broad) & grow((drawn > 0.3).view(np.uint8), HALF_WIDTH)
    to_strokes, to_rest = (cv2.distanceTransform(1 - mask, cv2.DIST_L2, 3) for mask in (strokes, marked - strokes))
    return (to_strokes < np.minimum(to_rest, REACH)).view(np.uint8)
