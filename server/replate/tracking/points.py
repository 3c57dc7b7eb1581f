"""Single pixels of a frame, compared with the key's plate at full size."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from replate.imaging import Image, sample, size_of
from replate.tracking.appearance import appearance, distance
from replate.tracking.sight import Sight


@dataclass(frozen=True)
class Points:
    sight: Sight
    key_plate: Image
    places: Image  # (N,2) in the plate
    sources: Image  # (N,2) in the key's plate

    @cached_property
    def positions(self) -> Image:
        """At half the tracking size."""
        scale = np.divide(size_of(self.sight.visible), size_of(self.sight.plate), dtype=np.float32)
        return (self.places + 0.5) * scale - 0.5

    @cached_property
    def tracked_sources(self) -> Image:
        """At the tracking size."""
        return self.sight.at_tracking_size(self.sources)

    @cached_property
    def looks(self) -> Image:
        """As lit in the key."""
        sight = self.sight
        own = appearance(sample(sight.plate, self.places, cv2.INTER_NEAREST) * sight.exposure)
        return own - sample(sight.light, self.positions)

    @cached_property
    def mismatch(self) -> Image:
        return distance(self.looks, appearance(sample(self.key_plate, self.sources) * self.sight.exposure))

    def terms(self, covered: Image) -> Image:
        """(N,6) for the judge's tests: each look less its surroundings'; its mismatch; the tracked coverage; and 1."""
        detail = self.looks - sample(self.sight.features, self.positions)[:, :3]
        return np.column_stack([np.clip(detail, -3, 3), np.minimum(self.mismatch, 3), covered, np.ones_like(covered)])
