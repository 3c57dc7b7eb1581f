"""Fit a plane to edges, each of which fixes its motion only one way."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from replate.imaging import Image
from replate.tracking.planes import moved_by

SLACK = 1.5  # pixels that a tie may miss by
FEW = 1.5  # ties: what no more than these ask for may be chance


@dataclass(frozen=True)
class Ties:
    """Points, each known to come from somewhere on a line: through its source, and across its normal."""

    points: Image  # (N,2), as are the others
    sources: Image
    normals: Image

    @classmethod
    def both_ways(cls, points: Image, sources: Image) -> Self:
        return cls(points.repeat(2, 0), sources.repeat(2, 0), np.tile(np.eye(2, dtype=np.float32), (len(points), 1)))

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(np.vstack, zip(vars(self).values(), vars(other).values(), strict=True)))

    def only(self, kept: Image) -> Self:
        return type(self)(self.points[kept], self.sources[kept], self.normals[kept])

    def misses(self, plane: Image) -> Image:
        return ((self.sources - moved_by(plane, self.points)) * self.normals).sum(1)

    def share(self, plane: Image, slack: float = SLACK) -> float:
        """That the plane keeps."""
        return float(np.exp(-np.square(self.misses(plane) / slack)).mean()) if len(self.points) else 0.0

    def fitted(self, start: Image, shape: Image, reach: float, stiffness: float = 0.0) -> Image:
        """The plane that keeps most of those that `start` misses by up to about `reach`. It stays as `start` in
        whatever they leave open, and `stiffness` holds the (N,2) `shape` around their sources to its form."""
        axes, centre = np.linalg.cholesky(np.cov(shape.T, bias=True) + np.eye(2)), shape.mean(0)
        x, y = np.linalg.solve(axes, (moved_by(start, self.points) - centre).T)
        scale = np.sqrt(np.linalg.det(axes))
        nx, ny = (self.normals @ axes / scale).T
        outwards = (nx * x + ny * y) / 2
        terms = np.stack([nx * x, nx * y, nx, ny * x, ny * y, ny, -outwards * x, -outwards * y], -1)
        ridge = stiffness * len(terms) * np.diag([1, 1, 0, 1, 1, 0, 1, 1])
        wanted, change = self.misses(start), np.zeros(8)
        for slack in np.geomspace(reach, SLACK, 5):
            weighed = terms.T / np.square(1 + np.square((wanted - terms @ change) / slack))
            normal = weighed @ terms + ridge
            change = np.linalg.solve(normal @ normal + FEW**2 * np.eye(8), normal @ weighed @ wanted)
        units = np.vstack([np.column_stack([axes, centre]), [0, 0, 1]])
        step = np.eye(3) + np.append(change / scale, 0).reshape(3, 3) * [[1], [1], [0.5]]
        return units @ step @ np.linalg.inv(units) @ start
