"""What the points that a key does not show take of its change. It is decided small, and on edges pixel by pixel."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from replate.imaging import (
    Image,
    box,
    connected_to,
    grow,
    picked,
    put_back,
    ramp,
    sample,
    shrink,
    tripled,
    weighted_blur,
)
from replate.tracking.appearance import contrast, distance
from replate.tracking.bands import Band
from replate.tracking.change import Change, base, lit
from replate.tracking.guide import Guide
from replate.tracking.odds import edit_odds
from replate.tracking.pattern import Pattern, belongs, continued
from replate.tracking.sight import Sight
from replate.tracking.spread import Fallback, Spread
from replate.tracking.surfaces import SHADES

NEIGHBOURS_SAY = 3.0
UNEVEN = 0.2  # a difference in gain between neighbours


@dataclass(frozen=True)
class Guess:
    """All at half the tracking size."""

    gain: Image  # (h,w,4) with coverage last
    tint: Image  # (h,w,4) with the share that is the edited surface's last
    odds: Image  # log odds of being edited
    uneven: Image  # 0 or 255: the guess differs between neighbours
    placed: Image  # 0..1: not plainly seen in the key, but like enough to take the change at its place
    active: Image  # 0 or 255: where the change may fall


class Guesser:
    def __init__(self, change: Change, key: Guide, fallback: Fallback) -> None:
        self.change, self.size = change, key.size
        self.spread = Spread(change, cv2.merge([key.looks, key.roughness]), fallback)
        covered, edited = self.spread.covered, self.spread.strong
        self.masks = cv2.merge([covered, grow(covered, 3), edited, shrink(edited, 2)])
        self.key_looks = key.looks

    @cached_property
    def pattern(self) -> Pattern | None:
        change = self.change
        after = change.before * (1 + change.gain) + change.as_tint() * tripled(lit(change.before, change.black))
        return continued(*(change.reduced(side, self.size) * change.exposure for side in (change.before, after)))

    def guess(self, sight: Sight) -> Guess:
        visible, source = sight.visible, sight.source
        covered, near, edited, inner = np.moveaxis(cv2.remap(self.masks, source, None, cv2.INTER_LINEAR), -1, 0).copy()
        odds = edit_odds(sight.looks, edited, visible, sight.track.stranger)
        at = np.flatnonzero(shrink(visible, 3) < 1)
        heard = self.spread.hear(picked(sight.features, at), picked(source, at))

        # A hidden point tends to go the way of those around it, so no patch of a coat takes the wall's paint.
        share, weight = np.zeros_like(odds), 1 - 0.75 * visible
        share.put(at, heard.share(odds.take(at)))
        votes = ((1 - visible) * share + 0.25 * edited * visible) / weight
        odds += NEIGHBOURS_SAY * (weighted_blur(votes, weight, max(odds.shape) / 60) - 0.5)
        gain, tint = np.zeros((2, *odds.shape, 4), np.float32)
        for field, values in zip((gain, tint), heard.change(odds.take(at)), strict=True):
            put_back(field, at, values)

        # Lettering must not vanish where the tracker only doubts its wall, under a shadow perhaps.
        apart = distance(picked(sight.looks, at) * SHADES[:3], sample(self.key_looks, picked(source, at)) * SHADES[:3])
        share.put(at, picked(tint, at)[:, 3] * ramp(apart, 1.2, 0.7))
        uneven = (contrast(gain + tint, 1) > UNEVEN) * np.uint8(255)
        guessed = gain[..., 3] * (shrink(visible, 1) < 1)
        reached = ((near > 0) & (grow(visible, 1) > 0)) | (guessed > 0)
        active = _reach(reached, np.maximum(guessed, covered * visible))
        return Guess(gain, tint, odds, uneven, shrink(share * inner, 1), active)

    def laid(self, guess: Guess, band: Band, at: Image, points: "Points") -> tuple[Image, Image]:
        """The (N,3) difference and (N,) coverage of some full-size pixels, whose flat indices in the band are `at`."""
        gain, tint = (picked(band.enlarged(field), at) for field in (guess.gain, guess.tint))
        own = np.flatnonzero(band.enlarged(guess.uneven).take(at))
        heard = self.spread.hear(points.features.take(own, 0), points.source.take(own, 0))
        gain[own], tint[own] = heard.change(band.enlarged(guess.odds).take(at[own]))
        difference = gain[:, :3] * points.pixels + tint[:, :3] * lit(points.pixels, self.change.black)[:, None]
        if tint[:, 3].any() and self.pattern:
            pattern = self.pattern.at(points.source)
            on = tint[:, 3] * belongs(points.features[:, :3], self.pattern.colour)
            patterned = pattern[:, :3] * base(points.pixels, self.change.black)
            difference += on[:, None] * (patterned - pattern[:, 3:] * difference)
        return difference, gain[:, 3]


@dataclass(frozen=True)
class Points:
    pixels: Image  # (N,3) of the plate or pass that is changed
    features: Image  # (N,4): looks as lit in the key, then roughness
    source: Image  # (N,2) at the tracking size


def _reach(reached: Image, covered: Image) -> Image:
    """A faint speck away from the rest of the change is a mismatch."""
    solid = (covered > 0.3) | (box((covered > 0).astype(np.float32), 3) > 0.7)
    return grow(connected_to(reached, solid).view(np.uint8), 1) * np.uint8(255)
