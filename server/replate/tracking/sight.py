"""One frame and its track, with what every change that is laid on the frame needs to know of them."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from replate.imaging import Image, halved, pixel_grid, resize, size_of
from replate.tracking.bands import rescaled_places
from replate.tracking.guide import Guide
from replate.tracking.track import Track


@dataclass(frozen=True)
class Sight:
    plate: Image
    track: Track
    exposure: float

    @cached_property
    def motion(self) -> Image:
        """(h,w,2) at the tracking size, in the plate's pixels."""
        size = size_of(self.track.source)
        return cv2.multiply(self.track.source - pixel_grid(size), np.divide(size_of(self.plate), size))

    def at_tracking_size(self, places: Image) -> Image:
        return rescaled_places(places, size_of(self.plate), size_of(self.track.source))

    # The rest is at half the tracking size.

    @cached_property
    def visible(self) -> Image:
        return resize(self.track.visible, halved(size_of(self.track.visible)))

    @cached_property
    def source(self) -> Image:
        return cv2.resize(self.track.source, size_of(self.visible), interpolation=cv2.INTER_NEAREST)

    @cached_property
    def small(self) -> Image:
        return resize(self.plate, size_of(self.visible))

    @cached_property
    def light(self) -> Image:
        return resize(self.track.light, size_of(self.visible))

    @cached_property
    def features(self) -> Image:
        """(h,w,4): looks as lit in the key, then roughness."""
        looks = Guide(self.small * self.exposure).looks - self.light
        return cv2.merge([looks, resize(self.track.roughness, size_of(looks))])
