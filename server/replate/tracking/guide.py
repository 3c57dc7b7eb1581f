"""A frame at the tracking size, and what the tracker derives from it."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from replate.imaging import Image, Size, blur, box, grow, halved, labelled, resize, shrink, size_of
from replate.tracking.appearance import appearance, contrast, grey, length
from replate.tracking.flow import detail, gradients, roughness
from replate.tracking.planes import grip

MOST_NOISE = 0.6
PLAIN = 0.35  # in looks
TONE = np.array([1, 0.06, -0.06], np.float32)
CLEAR_EDGE = 0.04  # stronger than grain and soft shadows


@dataclass(frozen=True)
class Guide:
    linear: Image  # well exposed
    occluder: Image | None = None  # (H,W) 0..1, from the user's holdout

    def derive_all(self) -> None:
        _ = self.roughness, self.busyness, self.grip, self.hold, self.layers, self.slack, self.plain_areas

    @cached_property
    def calm(self) -> Image:
        """The picture, blurred if its colour noise alone would tell each pixel from its neighbour."""
        pairs = appearance(self.linear[::8])[..., 1:]
        noise = float(np.median(length(np.diff(pairs, axis=1)))) if pairs.shape[1] > 1 else 0.0
        return blur(self.linear, min(noise + noise**2 / 3, 16.0)) if noise > MOST_NOISE else self.linear

    @cached_property
    def looks(self) -> Image:
        return appearance(self.calm)

    @cached_property
    def grey(self) -> Image:
        return grey(self.looks)

    @cached_property
    def tone(self) -> Image:
        return self.looks @ TONE

    @cached_property
    def texture(self) -> Image:
        return detail(self.tone)

    @cached_property
    def roughness(self) -> Image:
        return roughness(self.texture)

    @cached_property
    def busyness(self) -> Image:
        return box(np.abs(self.texture), 11)

    @cached_property
    def grip(self) -> Image:
        return grip(self.texture)

    @cached_property
    def hold(self) -> Image:
        """(H,W,3) xx, xy, yy of the texture's gradient, levelled so that a clear edge has a trace near 1."""
        dx, dy = gradients(self.texture)
        tensor = box(cv2.merge([dx * dx, dx * dy, dy * dy]), 7)
        return tensor / (tensor[..., :1] + tensor[..., 2:] + CLEAR_EDGE**2)

    @cached_property
    def layers(self) -> Image:
        """(H,W,4): looks and texture together, so that one warp moves both."""
        return cv2.merge([self.looks, self.texture])

    @cached_property
    def slack(self) -> Image:
        """How far a pixel's look can move when the picture shifts by a fraction of a pixel."""
        return 0.25 * length(grow(self.looks, 1) - shrink(self.looks, 1))

    @property
    def size(self) -> Size:
        return size_of(self.linear)

    @property
    def half_size(self) -> Size:
        return halved(self.size)

    @cached_property
    def half_looks(self) -> Image:
        return appearance(resize(self.calm, self.half_size))

    @cached_property
    def plain_areas(self) -> Image:
        """At half size: a number for each area that no edge crosses, and 0 on edges."""
        plain = contrast(blur(self.half_looks, 0.8), 1) < PLAIN
        return labelled(plain, 4)[1]
