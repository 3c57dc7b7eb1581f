"""What a key does to the plate, split so that it can be laid on other frames.

    after = before + gain * before + tint * brightness(before) + texture

`gain` and `tint` act on each frame's own pixels, so its detail, grain and moving light survive. Where the key has
replaced the old texture, `gain` is -1 and `texture` holds the new one, so that nothing ghosts through.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from replate.imaging import Image, Size, box, brightness, grow, local_slope, ramp, shrink, size_of, strongest
from replate.tracking.appearance import BLACK

MARGIN = 8  # unchanged pixels kept around the change, so that sampling past the crop gives no change
STEEPEST_GAIN = 2.0  # relative to the change in brightness; more would amplify a nearly empty channel's noise
FULL_COVERAGE = 0.1  # the relative change at which the matte is solid


@dataclass(frozen=True)
class Change:
    size: Size  # of the plate
    origin: tuple[int, int]  # x, y of the crop that the fields cover
    exposure: float
    before: Image  # (h,w,3)
    gain: Image  # (h,w,4): gain, then coverage
    tint: Image  # (h,w,4): tint, then the share of the old texture that is replaced
    texture: Image  # (h,w,3)
    lowest: float  # the most negative value that the key brings in, or 0

    @classmethod
    def between(cls, before: Image, after: Image, exposure: float) -> Self | None:
        """None if the pictures are equal."""
        changed = (strongest(cv2.absdiff(before, after)) > 0).view(np.uint8)
        if not changed.any():
            return None
        x, y, width, height = cv2.boundingRect(grow(changed, MARGIN))
        crop = np.s_[y : y + height, x : x + width]
        size, before, after, black = size_of(before), before[crop].copy(), after[crop], BLACK / exposure
        was, now = lit(before, black), lit(after, black)
        replaced = _replaced_share(was, now) * changed[crop]
        kept, difference = (1 - replaced)[..., None], after - before
        steepest = STEEPEST_GAIN * np.maximum(now / was, 1)[..., None] - 1
        gain = np.clip(difference / (np.abs(before) + 0.05 * black), -1, steepest)
        tint = kept * (difference - gain * before) / was[..., None]
        return cls(
            size,
            (x, y),
            exposure,
            before,
            gain=np.dstack([kept * gain + kept - 1, _coverage(strongest(np.abs(difference)) / was)]),
            tint=np.dstack([tint, replaced]),
            texture=replaced[..., None] * after,
            lowest=float(after[difference != 0].min(initial=0)),
        )

    @property
    def black(self) -> float:
        return BLACK / self.exposure

    @cached_property
    def replaced_share(self) -> float:
        return float((self.tint[..., 3] * self.gain[..., 3]).sum() / (self.gain[..., 3].sum() + 1e-9))

    def coverage(self) -> Image:
        return self.uncropped(self.gain[..., 3])

    def uncropped(self, field: Image) -> Image:
        (x, y), (width, height) = self.origin, size_of(field)
        return cv2.copyMakeBorder(field, y, self.size[1] - y - height, x, self.size[0] - x - width, cv2.BORDER_CONSTANT)


def lit(rgb: Image, black: float) -> Image:
    """Brightness that is safe to divide by."""
    return np.maximum(brightness(rgb), 0) + np.float32(black)


def _replaced_share(was: Image, now: Image) -> Image:
    """1 where the old fine detail has vanished from the key, 0 where it survives or there was none."""
    old, new = np.log(was), np.log(now)
    old -= box(old, 5)
    new -= box(new, 5)
    slope = local_slope(new, old, 7, doubt=0.004, prior=1.0)
    return box(ramp(slope, 0.7, 0.3), 3)


def _coverage(relative: Image) -> Image:
    solid = min(FULL_COVERAGE, 0.5 * float(np.quantile(relative[relative > 0][::7], 0.95)))
    return shrink(grow(np.minimum(relative / solid, 1), 2), 2)
