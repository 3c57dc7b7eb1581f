"""A pixel on a silhouette is a mix of two surfaces, so it takes the same mix of their changes, and shows no fringe."""

import cv2
import numpy as np

from replate.imaging import Image, box, ramp, sample
from replate.tracking.appearance import BLACK, appearance, length

Pixels = tuple[Image, ...]  # rows and columns


def unmix(
    pixels: Image,
    plate: Image,
    difference: Image,
    coverage: Image,
    outline: Pixels,
    doubt: Image,
    exposure: float,
    radius: int,
) -> None:
    """Mends `difference` and `coverage` in place, as far as each outline pixel is in doubt. `radius` spans an edge."""
    rows, columns = outline
    at = np.stack([columns, rows], -1).astype(np.float32)
    across = _across_edge(plate, at, radius) * radius
    own, one, other = (sample(plate, at + side * across) for side in (0, 1, -1))
    # Compared as ratios, since a bright side would drown a dark one.
    scale = 1 / np.sqrt(np.abs(one + other) + 0.02 / exposure)
    span, offset = (one - other) * scale, (own - other) * scale
    share = np.clip((span * offset).sum(-1) / (np.square(span).sum(-1) + 1e-12), 0, 1)
    unexplained = length(offset - share[:, None] * span) / (length(span) + 1e-9)
    covers = [sample(coverage, at + side * across) for side in (1, -1)]
    distinct = ramp(length(appearance(one * exposure) - appearance(other * exposure)), 1.0, 2.0)
    weight = doubt * distinct * ramp(unexplained, 0.45, 0.25) * ramp(np.abs(covers[0] - covers[1]), 0.2, 0.5)

    def mix(field: Image) -> Image:
        first, second = (sample(field, at + side * across) for side in (1, -1))
        return second + share[:, None] * (first - second)

    black = BLACK / exposure
    mixed = mix(difference) * np.clip((pixels[rows, columns] + black) / (np.abs(mix(pixels)) + black), 0, 1.5)
    difference[rows, columns] += weight[:, None] * (mixed - difference[rows, columns])
    coverage[rows, columns] += weight * (covers[1] + share * (covers[0] - covers[1]) - coverage[rows, columns])


def drawn_outline(covered: Image, looks: Image) -> Image:
    """(h,w): near 1 around an outline of the change that follows none of the plate's edges, unlike a silhouette."""
    tone = cv2.split(looks)
    spread = [np.maximum(box(plane * plane, 15) - box(plane, 15) ** 2, 0) for plane in (covered, *tone)]
    shared = sum((box(covered * plane, 15) - box(covered, 15) * box(plane, 15)) ** 2 for plane in tone)
    return ramp(shared / (spread[0] * sum(spread[1:]) + 1e-4), 0.4, 0.2) * ramp(spread[0], 0.05, 0.12)


def _across_edge(plate: Image, at: Image, radius: int) -> Image:
    """(N,2) unit vectors along which the plate's colour changes most."""
    steps = np.eye(2, dtype=np.float32) * radius * 0.75
    dx, dy = (np.sqrt(np.abs(sample(plate, at + step))) - np.sqrt(np.abs(sample(plate, at - step))) for step in steps)
    angle = 0.5 * np.arctan2(2 * (dx * dy).sum(-1), (dx * dx - dy * dy).sum(-1))
    return np.stack([np.cos(angle), np.sin(angle)], -1)
