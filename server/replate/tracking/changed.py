"""Pixels with their change, as the steps that compare the two see them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from replate.imaging import Image, Size, picked, resize
from replate.tracking.appearance import BLACK, appearance, contrast
from replate.tracking.change import base


@dataclass(frozen=True)
class Changed:
    """Both are well exposed: a picture, or a list of pixels."""

    before: Image
    difference: Image

    @classmethod
    def reduced(cls, before: Image, difference: Image, size: Size, exposure: float) -> Self:
        return cls(*(resize(picture, size) * np.float32(exposure) for picture in (before, difference)))

    @cached_property
    def after(self) -> Image:
        return self.before + self.difference

    @cached_property
    def looks(self) -> Image:
        return appearance(self.before)

    @cached_property
    def edges(self) -> Image:
        return contrast(self.looks, 1)

    @cached_property
    def relative(self) -> Image:
        """-1..1: the change as a share of the brighter of before and after."""
        return self.difference / np.maximum(base(self.before, BLACK), base(self.after, BLACK))

    def at(self, flat: Image) -> Self:
        return type(self)(picked(self.before, flat), picked(self.difference, flat))
