"""One frame and its track, with what every change that is laid on the frame needs to know of them."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from replate.imaging import Image, pixel_grid, resize, size_of
from replate.tracking.guide import Guide
from replate.tracking.track import Track, halved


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

    # The rest is at half the tracking size.

    @cached_property
    def visible(self) -> Image:
        return resize(self.track.visible, halved(size_of(self.track.visible)))

    @cached_property
    def source(self) -> Image:
        return cv2.resize(self.track.source, size_of(self.visible), interpolation=cv2.INTER_NEAREST)

    @cached_property
    def looks(self) -> Image:
        """As lit in the key."""
        size = size_of(self.visible)
        return Guide(resize(self.plate, size) * self.exposure).looks - resize(self.track.light, size)

    @cached_property
    def features(self) -> Image:
        return self._with_roughness(self.looks)

    @cached_property
    def light(self) -> Image:
        """(h,w,4): the change of light since the key, then roughness."""
        return self._with_roughness(resize(self.track.light, size_of(self.visible)))

    def _with_roughness(self, looks: Image) -> Image:
        return cv2.merge([looks, resize(self.track.roughness, size_of(looks))])
