"""Bring a model's small output to the plate's size, with the plate's own edges and texture."""

from functools import cached_property

import cv2

from replate.imaging import Image, Size, box, brightness, local_slope, resize, size_of, tripled

SIDE = 5


class Enlarger:
    """A guided filter that adds only the detail which the small size could not hold."""

    def __init__(self, guide: Image, small_size: Size) -> None:
        self.size = size_of(guide)
        self.small = resize(guide, small_size)
        self.detail = guide - resize(self.small, self.size, cv2.INTER_CUBIC)

    @cached_property
    def _grey_detail(self) -> Image:
        return tripled(brightness(self.detail))

    def enlarge(self, field: Image, textured: bool) -> Image:
        """Where the small guide is flat, its fine detail is surface texture: only a `textured` field takes that."""
        smooth = resize(field, self.size, cv2.INTER_CUBIC)
        if field.size >= smooth.size:
            return smooth
        if textured:
            share = (box(field, SIDE) + 0.05) / (box(self.small, SIDE) + 0.05)
            slope = local_slope(field, self.small, SIDE, doubt=0.03, prior=share).clip(0, 3)
            return smooth + resize(slope, self.size) * self.detail
        grey = tripled(brightness(self.small))
        slope = local_slope(field, grey, SIDE, doubt=0.05, prior=0.0)
        return smooth + resize(slope, self.size) * self._grey_detail
