"""What a key does to the plate, split so that it can be laid on other frames.

    after = before + gain * before + tint * brightness(before) + texture

`gain` and `tint` act on each frame's own pixels, so its detail, grain and moving light survive. Where the key has
replaced the old texture, `gain` is -1 and `texture` holds the new one, so that nothing ghosts through.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from replate.imaging import (
    Image,
    Size,
    box,
    brightness,
    grow,
    local_slope,
    ramp,
    resize,
    sample,
    shrink,
    size_of,
    strongest,
    tripled,
)
from replate.tracking.appearance import BLACK
from replate.tracking.softness import soften

MARGIN = 24  # unchanged pixels kept around the change, so that sampling past the crop gives no change
STEEPEST_GAIN = 2.0  # relative to the change in brightness; more would amplify a nearly empty channel's noise
FAINTEST_DETAIL = 0.03
FULL_COVERAGE = 0.1  # the relative change at which the matte is solid


@dataclass(frozen=True)
class Change:
    size: Size  # of the plate
    origin: tuple[int, int]  # x, y of the crop that the fields cover
    exposure: float
    before: Image  # (h,w,3)
    gain: Image  # (h,w,3)
    tint: Image | None  # (h,w,3); None where it would be all zero
    texture: Image | None  # (h,w,3)
    coverage: Image  # (h,w)
    replaced_share: float  # of the old texture under the change, that is gone
    lowest: float  # the most negative value that the key brings in, or 0

    @classmethod
    def between(cls, before: Image, after: Image, exposure: float) -> Self | None:
        """None if the pictures are equal."""
        changed = (strongest(cv2.absdiff(before, after)) > 0).view(np.uint8)
        if not changed.any():
            return None
        x, y, width, height = cv2.boundingRect(grow(changed, MARGIN))
        crop = np.s_[y : y + height, x : x + width]
        size, before, after, black = size_of(before), before[crop], after[crop], BLACK / exposure
        was, now = lit(before, black), lit(after, black)
        replaced = _replaced_share(was, now) * changed[crop]
        kept, difference = tripled(1 - replaced), after - before
        gain = difference / (np.abs(before) + 1e-4 * black)
        np.clip(gain, -1, tripled(STEEPEST_GAIN * np.maximum(now / was, 1) - 1), out=gain)
        tint = kept * (difference - gain * before) / tripled(was)
        coverage = _coverage(strongest(np.abs(difference)) / was)
        return cls(
            size,
            (x, y),
            exposure,
            before,
            gain=kept * gain + kept - 1,
            tint=tint if np.abs(tint).max() > 1e-4 else None,
            texture=(1 - kept) * after if replaced.any() else None,
            coverage=coverage,
            replaced_share=float((replaced * coverage).sum() / (coverage.sum() + 1e-9)),
            lowest=float(np.minimum(after * (difference != 0), 0).min()),
        )

    @property
    def black(self) -> float:
        return BLACK / self.exposure

    def softened(self, covariance: Image) -> Self:
        reached = grow((self.coverage > 0).view(np.uint8), MARGIN - 2)  # the crop's border stays unchanged

        def soft(field: Image) -> Image:
            return cv2.copyTo(soften(field, covariance), reached)

        return replace(
            self,
            before=soften(self.before, covariance),
            gain=soft(self.gain),
            tint=None if self.tint is None else soft(self.tint),
            texture=None if self.texture is None else soft(self.texture),
            coverage=soft(self.coverage).clip(0),
        )

    def at(self, source: Image, pixels: Image) -> Image:
        """(N,4) difference and coverage, for (N,3) pixels whose places in the key are known."""
        at, level = source - np.array(self.origin, np.float32), lit(pixels, self.black)[:, None]
        difference = sample(self.gain, at) * pixels
        if self.tint is not None:
            difference += sample(self.tint, at) * level
        if self.texture is not None:
            difference += sample(self.texture, at) * level / lit(sample(self.before, at), self.black)[:, None]
        return np.column_stack([difference, sample(self.coverage, at)])

    @property
    def difference(self) -> Image:
        return self.before * self.gain + self.as_tint() * tripled(lit(self.before, self.black))

    def as_tint(self) -> Image:
        """Tint and texture together, for a place whose own texture must stand in for the key's."""
        tint = np.zeros_like(self.gain) if self.tint is None else self.tint
        return tint if self.texture is None else tint + self.texture / tripled(lit(self.before, self.black))

    @cached_property
    def sharp(self) -> Image:
        """(h,w) 0 or 1: around detail in the change that linear sampling would visibly soften."""
        curved = np.zeros(self.coverage.shape, bool)
        for field, base in ((self.gain, 1), (self.tint, 1), (self.texture, self.black)):
            if field is not None:
                curved |= strongest(cv2.absdiff(field, box(field, 3)) - FAINTEST_DETAIL * (np.abs(field) + base)) > 0
        return grow(curved.view(np.uint8), 1)

    @cached_property
    def is_smooth(self) -> bool:
        """As a change of light may be: blur would make no difference to it."""
        return bool(self.sharp.sum() < 0.002 * np.count_nonzero(self.coverage))

    def reduced(self, field: Image, size: Size) -> Image:
        """The field over the whole plate, at a smaller size."""
        return resize(self.uncropped(field), size)

    def uncropped(self, field: Image) -> Image:
        (x, y), (width, height) = self.origin, size_of(field)
        return cv2.copyMakeBorder(field, y, self.size[1] - y - height, x, self.size[0] - x - width, cv2.BORDER_CONSTANT)


def lit(rgb: Image, black: float) -> Image:
    """Brightness that is safe to divide by."""
    return np.maximum(brightness(rgb), 0) + np.float32(black)


def base(rgb: Image, black: float) -> Image:
    """Each channel, safe to divide by: it is helped by the others where it is nearly empty."""
    return np.abs(rgb) + np.abs(rgb) @ np.full((3, 3), 0.05, np.float32) + np.float32(black)


def _replaced_share(was: Image, now: Image) -> Image:
    """1 where the old fine detail has vanished from the key, 0 where it survives or there was none."""
    old, new = np.log(was), np.log(now)
    old -= box(old, 5)
    new -= box(new, 5)
    slope = local_slope(new, old, 7, doubt=0.004, prior=1.0)
    return box(ramp(slope, 0.7, 0.3), 3)


def _coverage(relative: Image) -> Image:
    solid = min(FULL_COVERAGE, 0.5 * float(np.quantile(relative[relative > 0][::31], 0.95)))
    return shrink(grow(np.minimum(relative / solid, 1), 2), 2)
