"""A key's change as it falls on another frame."""

from dataclasses import dataclass, field

import numpy as np

from replate.imaging import Image, Size, halved, picked, put_back, size_of
from replate.tracking.bands import EVERYWHERE, Area


@dataclass
class Carried:
    difference: Image  # (H,W,3) to add to the plate; exactly 0 outside the edit's region
    coverage: Image  # (H,W)
    seen: Image  # (h,w) at the tracking size: the key shows this point
    area: Area = field(default_factory=lambda: EVERYWHERE)  # nothing changes outside it
    # A mask at half that size, of detail that optical flow cannot follow, such as lettering on a plain wall.
    delicate: Image = field(default_factory=lambda: np.zeros((1, 1), np.uint8))

    @classmethod
    def nothing(cls, size: Size, seen: Image) -> "Carried":
        difference, coverage = np.zeros((*size[::-1], 3), np.float32), np.zeros(size[::-1], np.float32)
        return cls(difference, coverage, seen, np.s_[0:1, 0:1], np.zeros(halved(size_of(seen))[::-1], np.uint8))

    def at(self, flat: Image) -> Image:
        """(N,4) difference and coverage."""
        return np.column_stack([picked(self.difference, flat), self.coverage.take(flat)])

    def put(self, flat: Image, changes: Image) -> None:
        put_back(self.difference, flat, changes[:, :3])
        self.coverage.put(flat, changes[:, 3])

    def copied(self, area: Area) -> "Carried":
        """The area holds its own. Memory outside that is never touched."""
        copy = Carried.nothing(size_of(self.coverage), self.seen)
        copy.difference[self.area], copy.coverage[self.area] = self.difference[self.area], self.coverage[self.area]
        copy.area = area
        return copy
