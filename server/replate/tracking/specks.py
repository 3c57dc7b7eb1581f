"""Specks, and the ghost of an outline that has moved away: thin marks in a carried change that nobody drew.

A thin part of the change is a speck if the pixels of its colour around it agree on another change, and it takes
theirs. The key vouches for any edge of its own change, unless that followed the outline of something that has left.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from replate.imaging import Image, box, grow, ramp, sample, shrink, strongest
from replate.tracking.appearance import appearance, contrast, length
from replate.tracking.changed import Changed
from replate.tracking.edges import explained

HALF_WIDTH = 3  # pixels at the tracking size
FAINTEST, PLAINEST = 0.07, 0.3  # of a relative change, and in looks
ALIKE = 1.1, 0.6  # in looks
FEWEST = 0.2, 0.35  # of the ring, that are of its colour
MOST = 0.55, 0.7  # of those, that agree on another change
AGREED = 0.7, 0.4  # a change's distance from the usual one, over the pixel's own
REPLACED = 0.6  # in looks
REVEALED, NO_EDGE = (0.1, 0.2), (0.6, 0.75)  # of the whole ring
EXPLAINED = 0.3  # the share of its variance from which an edge of the change follows the plate
LEAST_DRAWN = 0.3  # of the edges around it; less is a flaw in an outline
ON_OUTLINE, DRAWN = 1, 2

_TURNS = np.arange(16) * np.pi * (3 - np.sqrt(5))
RING = np.rint(np.linspace(4, 9, 16) * [np.cos(_TURNS), np.sin(_TURNS)]).T.astype(np.float32)


def thin(picture: Changed) -> Image:
    """A mask of the marks that the change makes, and that stand out more than anything in the plate there."""
    found = _prominence(picture.relative, 127) > 127 * FAINTEST
    if found.any():
        after, before = (_prominence(looks, 8) for looks in (appearance(picture.after), picture.looks))
        found &= after > 1.5 * before + 8 * PLAINEST
    return found.view(np.uint8)


def _prominence(field: Image, steps: float) -> Image:
    """How far each pixel lies above or below its broader surroundings, in steps. Bytes are quicker to grow."""
    field = cv2.convertScaleAbs(field, alpha=steps, beta=128)
    closed, opened = shrink(grow(field, HALF_WIDTH), HALF_WIDTH), grow(shrink(field, HALF_WIDTH), HALF_WIDTH)
    return strongest(np.maximum(closed - field, field - opened))


def marks(key: Changed) -> Image:
    """Around each edge of the key's change: ON_OUTLINE if it follows one of the plate's, and else DRAWN."""
    steps = (contrast(key.relative, 1) > FAINTEST).astype(np.float32)
    drawn = steps * (grow(explained(cv2.split(key.relative), key.looks, 9)[0], 1) < EXPLAINED)
    drawn *= box(drawn, 31) > LEAST_DRAWN * box(steps, 31)
    return np.maximum(DRAWN * grow(drawn, 3), ON_OUTLINE * grow(steps, 2)).astype(np.uint8)


def has_left(looks: Image, places: Image, key_looks: Image, sources: Image) -> Image:
    """(N,) 0..1: something of another colour stood beside each place in the key, and now its own surface runs on there.

    All are at half the tracking size.
    """
    own = sample(looks, places)[:, None]
    now, was = _around(looks, places, RING / 2), _around(key_looks, sources, RING / 2)
    is_alike = length(now - own) < ALIKE[0]
    is_revealed = is_alike & (length(was - now) > REPLACED) & (length(was - own) > REPLACED)
    return ramp(is_revealed.mean(1), *REVEALED) * ramp(is_alike.mean(1), *NO_EDGE)


@dataclass(frozen=True)
class Poll:
    """What the K pixels of a ring say of each of N pixels."""

    pixels: Changed
    places: Image  # (N,2) in the picture
    picture: Changed

    @cached_property
    def alike(self) -> Image:
        return ramp(length(self._around(self.picture.looks) - self.pixels.looks[:, None]), *ALIKE)

    @cached_property
    def apart(self) -> Image:
        """(N,K,3) their relative change, less its own."""
        return self._around(self.picture.relative) - self.pixels.relative[:, None]

    @cached_property
    def agreed(self) -> Image:
        """(N,K) 0..1: it has the change that most of those of the pixel's colour have, and the pixel has not."""
        usual = _mean(self.apart, self.alike)
        for _ in range(2):
            usual = _mean(self.apart, self.alike / (np.square(length(self.apart - usual[:, None])) + 1e-3))
        return ramp(length(self.apart - usual[:, None]) / (length(usual)[:, None] + 1e-6), *AGREED)

    def share(self, votes: Image) -> Image:
        return (self.alike * votes).sum(1) / (self.alike.sum(1) + 1e-6)

    def is_speck(self) -> Image:
        """(N,) 0..1, if the key does not vouch for it."""
        return ramp(self.alike.mean(1), *FEWEST) * ramp(self.share(self.agreed), *MOST)

    def mean(self, field: Image) -> Image:
        """(N,C) over those that agree."""
        return _mean(self._around(field), self.alike * self.agreed)

    def _around(self, field: Image) -> Image:
        return _around(field, self.places, RING)


def _around(field: Image, places: Image, ring: Image) -> Image:
    at = (places[:, None] + ring).reshape(-1, 2)
    return sample(field, at, cv2.INTER_NEAREST).reshape(len(places), len(ring), field.shape[2])


def _mean(values: Image, weights: Image) -> Image:
    return (weights[:, None] @ values)[:, 0] / (weights.sum(1, keepdims=True) + 1e-9)
