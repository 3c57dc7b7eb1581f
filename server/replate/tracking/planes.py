"""Walls, floors and tables move as planes. A plane holds where flow has no texture to grip, and behind occluders."""

import cv2
import numpy as np
from einops import rearrange

from replate.imaging import Image, Size, pixel_grid

MOST_PLANES = 6
FEWEST_POINTS = 12
TOLERANCE = 0.7  # pixels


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


def plane_sources(plane: Image, size: Size) -> Image:
    """(H,W,2), kept finite beyond the plane's horizon."""
    reach = 8 * max(size)
    return np.clip(cv2.perspectiveTransform(pixel_grid(size), plane), -reach, reach)


def grip(texture: Image) -> Image:
    """How firmly the texture around each pixel fixes its motion in both directions. 1 is just enough."""
    return cv2.cornerMinEigenVal(texture, 7) / np.float32(4e-5)


def corners(strength: Image) -> Image:
    """(N,2) integer x, y: the pixel with the best grip in each cell of a grid."""
    cell = max(max(strength.shape) // 56, 2)
    if min(strength.shape) < cell:
        return np.empty((0, 2), int)
    rows, columns = strength.shape[0] // cell, strength.shape[1] // cell
    cells = rearrange(
        strength[: rows * cell, : columns * cell], "(row y) (column x) -> row column (y x)", y=cell, x=cell
    )
    row, column = np.nonzero(cells.max(-1) > 1)
    best = cells.argmax(-1)[row, column]
    return np.stack([column * cell + best % cell, row * cell + best // cell], -1)
