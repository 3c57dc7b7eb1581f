"""The broad, see-through edge of something fast or out of focus that passes before the edit.

The key shows what lies behind it, so each pixel's colour says how much of that gets through, and it takes that much
of the change.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from replate.imaging import Image, box, grow, pixel_grid, ramp, sample, shrink, size_of
from replate.tracking.appearance import BLACK, appearance, length
from replate.tracking.bands import Area
from replate.tracking.flow import gradients
from replate.tracking.sight import Sight

BEHIND, BEFORE = 35, 21  # pixels across, from which the surface and the occluder are known
FEWEST_HIDDEN = 20  # pixels
UNEXPLAINED = 1.0, 0.6  # in looks
# Shares of the whole difference between the two, from one pixel to the next: in the frame, and in what lies behind.
LEVEL, STEEP, BUSY = (0.02, 0.05), (0.28, 0.22), (0.12, 0.06)
FAINTEST = 0.15, 0.3  # that difference, over the brighter of the two


@dataclass(frozen=True)
class Veil:
    """At half the tracking size, over an area."""

    weight: Image  # 0..1
    motion: Image  # (h,w,2) of the surface
    light: Image  # (h,w,3) on the surface, over the key's
    occluder: Image  # (h,w,3) its own colour

    @classmethod
    def find(cls, sight: Sight, area: Area, key: Image, covered: Image, painted: Image) -> Self | None:
        """`key` is its plate and `covered` its change; `painted` is how far the frame's area has taken that."""
        grid, black = pixel_grid(size_of(sight.visible))[area], np.float32(BLACK / sight.exposure)
        picture, source, visible = sight.small[area].copy(), sight.source[area] / np.float32(2), sight.visible[area]
        sure = (sample(covered, source) * painted > 0.5) * shrink(visible, 2)
        sure *= length(picture - sample(key, source)) < 0.5 * (length(picture) + black)
        motion, near = _mean(source - grid, sure, BEHIND)
        under = near * (sample(covered, grid + motion) > 0.1)
        hidden = under * (painted < 0.1)
        if shrink(hidden, 1).sum() < FEWEST_HIDDEN:
            return None
        # The edge runs on into what looks sure, so light is read well clear of anything hidden.
        behind, clear = sample(key, grid + motion), sure * (0.01 + shrink(visible * (1 - hidden), 5))
        light = (_mean(picture, clear, BEHIND)[0] + black) / (_mean(behind, clear, BEHIND)[0] + black)
        weight, occluder = _blurred_edges(picture, behind * light, near * (painted < 0.1), black)
        weight = grow(shrink(weight * grow(under, 1), 2), 2)
        return cls(weight, motion, light, occluder) if weight.any() else None


def opacity(pixels: Image, behind: Image, occluder: Image) -> Image:
    towards = occluder - behind
    return np.clip(((pixels - behind) * towards) @ np.ones(3, np.float32) / (np.square(length(towards)) + 1e-20), 0, 1)


def _blurred_edges(picture: Image, behind: Image, unpainted: Image, black: np.float32) -> tuple[Image, Image]:
    """0..1 where the picture runs slowly from what lies behind to a solid colour; and that colour."""
    apart = box(length(picture - behind), 3)
    slope = np.hypot(*gradients(apart))
    solid = unpainted * ((slope < LEVEL[1] * apart) & (apart > FAINTEST[0] * length(behind)))
    occluder, beside = _mean(picture, solid, BEFORE)
    contrast = length(occluder - behind) + 1e-6 * black
    mixed = behind + cv2.merge([opacity(picture, behind, occluder)] * 3) * (occluder - behind)
    weight = beside * grow(ramp(slope / contrast, *LEVEL) * beside, 1) * ramp(grow(slope / contrast, 3), *STEEP)
    # Fair hair also runs slowly from dark to light, but not through the colours of a mix.
    unexplained = appearance(picture * (BLACK / black)) - appearance(mixed * (BLACK / black))
    weight *= ramp(grow(length(box(unexplained, 3)), 1), *UNEXPLAINED)
    weight *= ramp(grow(np.hypot(*gradients(length(behind))), 1) / contrast, *BUSY)
    return weight * ramp(contrast / (np.maximum(length(occluder), length(behind)) + black), *FAINTEST), occluder


def _mean(field: Image, weight: Image, side: int) -> tuple[Image, Image]:
    """Around each pixel; and 0..1 for whether there was enough to go by."""
    total, depth = box(weight, side), field.shape[2]
    return box(field * cv2.merge([weight] * depth), side) / cv2.merge([total + 1e-7] * depth), ramp(total, 0.005, 0.03)
