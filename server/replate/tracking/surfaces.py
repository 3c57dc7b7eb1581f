"""Averages over pixels that are near each other and alike in colour, which are most likely one surface."""

from dataclasses import dataclass

import numpy as np

from replate.imaging import Image, Size, sample

PALETTE_SAMPLES = 6000
SHADES = np.array([0.4, 1, 1, 0.7], np.float32)  # a surface spans more brightness than colour or roughness


def palette(looks: Image, count: int) -> Image:
    """(count,3) typical colours. Starts from the most unlike ones, so that small objects get their own."""
    points = looks.reshape(-1, looks.shape[-1])
    points = points[np.random.default_rng(0).integers(len(points), size=PALETTE_SAMPLES)]
    seeds, gaps = [points[0]], np.full(len(points), np.inf, np.float32)
    for _ in range(count - 1):
        gaps = np.minimum(gaps, np.square(points - seeds[-1]).sum(1))
        seeds.append(points[gaps.argmax()])
    colours = np.array(seeds)
    for _ in range(6):
        members = np.eye(count, dtype=np.float32)[nearest_colour(points, colours)]
        colours = (members.T @ points + 1e-3 * colours) / (members.sum(0)[:, None] + 1e-3)
    return colours


def colour_scores(looks: Image, colours: Image) -> Image:
    """(..., count): squared distance to each colour, less the squared length of the look itself."""
    depth = colours.shape[1]
    points = np.ones((looks.size // depth, depth + 1), np.float32)
    points[:, :depth] = looks.reshape(-1, depth)
    scores = points @ np.vstack([-2 * colours.T, np.square(colours).sum(1)])
    return scores.reshape(*looks.shape[:-1], len(colours))


def nearest_colour(looks: Image, colours: Image) -> Image:
    return colour_scores(looks, colours).argmin(-1)


@dataclass(frozen=True)
class SurfaceGrid:
    """A coarse picture for each palette colour, stacked into one tall image."""

    size: Size  # of the picture
    colours: int
    across: int = 48  # cells

    @property
    def cell(self) -> float:
        return max(max(self.size) / self.across, 1.0)

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.size[1] / self.cell) + 2, int(self.size[0] / self.cell) + 2

    def locate(self, labels: Image, positions: Image) -> Image:
        """Where pixels of these colours and positions lie in the stack."""
        rows, columns = self.shape
        x = np.clip(positions[..., 0] / self.cell, 0, columns - 1)
        y = np.clip(positions[..., 1] / self.cell, 0, rows - 1) + (labels * rows).astype(np.float32)
        return np.stack([x, y], -1)

    def gather(self, places: Image, values: Image, weight: Image, reach: dict[float, float]) -> Image:
        """The stack of weighted sums of values, weights last. `reach` maps each blur, in cells, to its share."""
        rows, columns = self.shape
        cells = np.rint(places).astype(np.intp).reshape(-1, 2)
        bins, weight = cells[:, 1] * columns + cells[:, 0], weight.ravel() / self.cell**2
        planes = [*(plane * weight for plane in values.reshape(len(bins), values.shape[-1]).T), weight]
        sums = np.array([np.bincount(bins, plane, self.colours * rows * columns) for plane in planes], np.float32)
        sums = sums.reshape(-1, rows, columns)
        spread = sum(
            share * (_spreader(rows, cells) @ sums @ _spreader(columns, cells)) for cells, share in reach.items()
        )
        return np.ascontiguousarray(np.reshape(spread, (len(planes), -1, columns)).transpose(1, 2, 0))


class Stack:
    """A gathered stack, ready to be read at many places."""

    def __init__(self, sums: Image) -> None:
        # OpenCV interpolates at most four channels at a time.
        self.groups = [np.ascontiguousarray(sums[..., first : first + 4]) for first in range(0, sums.shape[2], 4)]

    def read(self, places: Image) -> Image:
        parts = [sample(group, places).reshape(*places.shape[:-1], group.shape[2]) for group in self.groups]
        return np.concatenate(parts, -1)


def _spreader(count: int, sigma: float) -> Image:
    steps = np.arange(count, dtype=np.float32)
    # Cut off before the tail turns denormal, which makes every product slow.
    exponent = 0.5 * np.square((steps[:, None] - steps) / sigma)
    return np.where(exponent < 14, np.exp(-exponent), 0).astype(np.float32) / np.float32(2.5 * sigma)


def along_surfaces(planes: list[Image], looks: Image, steps: tuple[int, ...], alike: float) -> list[Image]:
    """Means over nearby pixels of like colour."""
    for step in steps:
        for near, far in ((np.s_[:-step], np.s_[step:]), (np.s_[:, :-step], np.s_[:, step:])):
            apart = np.square(looks[near] - looks[far]) @ np.full(3, alike**-2, np.float32)
            share = np.exp(-np.minimum(apart, 20)) / 3
            for plane in planes:
                passed = share * (plane[far] - plane[near])
                plane[near] += passed
                plane[far] -= passed
    return planes
