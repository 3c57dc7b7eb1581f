"""Walls, floors and tables move as planes. A plane holds where flow has no texture to grip, and behind occluders."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from einops import rearrange

from replate.imaging import Image, Size, size_of
from replate.tracking.appearance import length

MOST_PLANES = 6
FEWEST_POINTS = 12
TOLERANCE, UNMOVED, FARTHEST = 0.7, 0.25, 8000  # pixels
NEARLY_ALL = 0.85
STILL = np.eye(3)


@dataclass(frozen=True)
class Planes:
    corners: Image  # (N,2) in the frame
    sources: Image  # (N,2) in the key
    found: list[Image]  # homographies from the one to the other, the best supported first

    @classmethod
    def of(cls, source: Image, strength: Image) -> Self:
        x, y = corners(strength).T
        points, sources = np.stack([x, y], -1).astype(np.float32), source[y, x]
        # Noise would tilt the plane of a locked-off shot, and most where it has no points.
        moved = length(sources - points)
        still = (moved < UNMOVED).sum()
        if still < max(0.6 * (moved < 2 * TOLERANCE).sum(), 0.1 * len(points), FEWEST_POINTS):
            return cls(points, sources, find_planes(points, sources))
        others = find_planes(points[moved > TOLERANCE], sources[moved > TOLERANCE])[: MOST_PLANES - 1]
        is_main = all((length(moved_by(plane, points) - sources) < TOLERANCE).sum() < 2 * still for plane in others)
        return cls(points, sources, [STILL, *others] if is_main else [*others, STILL])


def best_planes(sure: Planes, source: Image, strength: Image) -> list[Image]:
    """Flow follows soft shading too, so corners that are only grain may still know a plane that the sure ones miss."""
    if len(sure.corners) > NEARLY_ALL * len(corners(strength)):
        return sure.found
    rough = Planes.of(source, strength).found
    return [*rough[:1], *sure.found[:1], *rough[1 : MOST_PLANES - 1]]


def find_planes(points: Image, sources: Image) -> list[Image]:
    """Homographies that take (N,2) points to their sources, the best supported first."""
    planes: list[Image] = []
    while len(planes) < MOST_PLANES and len(points) >= FEWEST_POINTS:
        plane, fits = cv2.findHomography(points, sources, cv2.USAC_FAST, TOLERANCE, maxIters=400)
        if plane is None or fits.sum() < FEWEST_POINTS:
            break
        inside = fits.ravel() > 0
        polished, _ = cv2.findHomography(points[inside], sources[inside])
        planes.append(plane if polished is None else polished)
        points, sources = points[~inside], sources[~inside]
    return planes


def moved_by(plane: Image, points: Image) -> Image:
    """(..., 2), kept finite beyond the plane's horizon."""
    return np.clip(cv2.perspectiveTransform(points.reshape(-1, 1, 2), plane), -FARTHEST, FARTHEST).reshape(points.shape)


def grip(texture: Image) -> Image:
    """How firmly the texture around each pixel fixes its motion in both directions. 1 is just enough."""
    return cv2.cornerMinEigenVal(texture, 7) / np.float32(4e-5)


def corner_cell(size: Size) -> int:
    return max(max(size) // 56, 2)


def corners(strength: Image) -> Image:
    """(N,2) integer x, y: the pixel with the best grip in each cell of a grid."""
    cell = corner_cell(size_of(strength))
    if min(strength.shape) < cell:
        return np.empty((0, 2), int)
    rows, columns = strength.shape[0] // cell, strength.shape[1] // cell
    cells = rearrange(
        strength[: rows * cell, : columns * cell], "(row y) (column x) -> row column (y x)", y=cell, x=cell
    )
    row, column = np.nonzero(cells.max(-1) > 1)
    best = cells.argmax(-1)[row, column]
    return np.stack([column * cell + best % cell, row * cell + best // cell], -1)
