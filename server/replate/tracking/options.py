"""The changes that a pixel may take in place of the tracked one, when the key does not plainly show it."""

from dataclasses import dataclass

import cv2
import numpy as np

from replate.imaging import Image, put_back, sample
from replate.tracking.change import lit


@dataclass(frozen=True)
class Option:
    """A change for each place of a small picture, laid as in change.py."""

    gain: Image  # (h,w,4) with coverage last
    tint: Image  # (h,w,4) with the share that is the edited surface's last

    def at(self, positions: Image) -> "Option":
        return Option(sample(self.gain, positions), sample(self.tint, positions))

    def but(self, at: Image, points: "Option") -> "Option":
        """With these places, given by their flat indices, replaced."""
        gain, tint = self.gain.copy(), self.tint.copy()
        put_back(gain, at, points.gain)
        put_back(tint, at, points.tint)
        return Option(gain, tint)

    def despeckled(self) -> "Option":
        return Option(cv2.medianBlur(self.gain, 3), cv2.medianBlur(self.tint, 3))

    def towards(self, other: "Option", share: Image) -> "Option":
        return Option(mixed(self.gain, other.gain, share), mixed(self.tint, other.tint, share))

    @property
    def coverage(self) -> Image:
        return self.gain[..., 3]

    @property
    def edited(self) -> Image:
        return self.tint[..., 3]

    def difference(self, colours: "Colours") -> Image:
        """(..., 4) with coverage last."""
        return self.gain * colours.pixels + self.tint * colours.level


@dataclass(frozen=True)
class Colours:
    """Pixels, laid out to take several options quickly."""

    pixels: Image  # (..., 4) with 1 last
    level: Image  # (..., 4) their brightness thrice, then 0

    @classmethod
    def of(cls, rgb: Image, black: float) -> "Colours":
        pixels = np.ones((*rgb.shape[:-1], 4), np.float32)
        pixels[..., :3] = rgb
        return cls(pixels, lit(rgb, black)[..., None] @ np.array([[1, 1, 1, 0]], np.float32))


def mixed(first: Image, second: Image, share: Image) -> Image:
    """Of two (..., 4) arrays. Repeating the share is quicker than a broadcast over so short an axis."""
    return first + np.repeat(share, 4).reshape(first.shape) * (second - first)
