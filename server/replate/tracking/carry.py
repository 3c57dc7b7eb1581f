"""Lay a key's change on another frame, at the plate's full size."""

from dataclasses import dataclass

import cv2
import numpy as np

from replate.imaging import (
    Image,
    Size,
    box,
    connected_to,
    grow,
    pixel_grid,
    ramp,
    resize,
    sample,
    shrink,
    size_of,
    strongest,
    tripled,
    weighted_blur,
)
from replate.tracking.appearance import appearance, distance
from replate.tracking.bands import Band, for_each_band
from replate.tracking.change import Change, lit
from replate.tracking.edges import Pixels, drawn_outline, unmix
from replate.tracking.grain import grain
from replate.tracking.guide import Guide
from replate.tracking.softness import extra_blur
from replate.tracking.spread import Fallback, Spread, edit_odds
from replate.tracking.track import Track, guide_size

NEIGHBOURS_SAY = 6.0
SOFTNESS_CONTEXT = 12  # pixels around the edit that show how soft it should be


@dataclass
class Carried:
    difference: Image  # (H,W,3) to add to the plate; exactly 0 outside the edit's region
    coverage: Image  # (H,W)
    seen: Image  # (h,w) at the tracking size: the key shows this point

    @classmethod
    def nothing(cls, size: Size, seen: Image) -> "Carried":
        return cls(np.zeros((*size[::-1], 3), np.float32), np.zeros(size[::-1], np.float32), seen)


class Carrier:
    def __init__(self, change: Change, key_plate: Image, exposure: float, fallback: Fallback = "auto") -> None:
        """The change may be of the plate or of one of its passes; the plate tells surfaces apart either way."""
        self.change, self.key_plate, self.exposure = change, key_plate, exposure
        size = guide_size(change.size)
        self.scale = np.divide(change.size, size, dtype=np.float32)
        key = Guide(resize(key_plate, size) * exposure)
        looks = key.looks
        self.key_tone = key.tone
        self.spread = Spread(change, cv2.merge([looks, key.roughness]), fallback)
        self.covered = resize(change.uncropped(change.coverage), size)
        self.outline = ramp(grow(self.covered, 1) - shrink(self.covered, 1), 0.3, 0.6)
        edges = ramp(strongest(grow(looks, 1) - shrink(looks, 1)), 0.3, 0.6)
        self.drawn = drawn_outline(self.covered, looks)
        self.outline *= edges * (1 - self.drawn)
        self.reach = grow((self.covered > 0).astype(np.float32), 2)

    def tracked_coverage(self, track: Track) -> Image:
        return sample(self.covered, track.source) * track.visible

    def carry(self, pixels: Image, plate: Image, track: Track) -> Carried:
        carried, size = Carried.nothing(size_of(plate), track.visible), size_of(track.visible)
        light = resize(track.light, size)
        frame = Guide(resize(plate, size) * self.exposure)
        looks, rough = frame.looks - light, frame.roughness
        odds, active = self._odds_and_reach(cv2.merge([looks, rough]), track)
        # The key's own silhouettes belong to what stood in front then, which may have moved on.
        rim = 1 - sample(self.outline, track.source) * (shrink(track.visible, 4) < 0.5)
        change = self._as_soft_as(frame.tone, track, active)
        motion = cv2.multiply(track.source - pixel_grid(size), self.scale.astype(float))
        trust = cv2.merge([shrink(track.visible, 1) * rim, grow(track.visible, 2) * rim, track.shading, odds])
        light = cv2.merge([light, rough])

        def lay(band: Band) -> None:
            source = pixel_grid(band.size)[band.area] + band.enlarged(motion)
            visible, maybe, shading, odds = cv2.split(band.enlarged(trust))
            part = _Part(pixels[band.area], plate[band.area], source, visible, maybe, odds, band.enlarged(light))
            difference, coverage = _tracked(change, part, shading)
            self._spread_over_hidden(part, difference, coverage)
            self._mend_outline(part, difference, coverage)
            inside = band.enlarged(active)[band.keep]
            cv2.copyTo(difference[band.keep], inside, carried.difference[band.area][band.keep])
            cv2.copyTo(coverage[band.keep], inside, carried.coverage[band.area][band.keep])

        for_each_band(active, size_of(plate), lay)
        return carried

    def _guessed_coverage(self, looks: Image, track: Track, odds: Image) -> Image:
        """(h,w) at the tracking size, on and around hidden points."""
        hidden, coverage = np.zeros(odds.shape, bool), np.zeros(odds.shape, np.float32)
        hidden[::2, ::2] = shrink(track.visible, 2)[::2, ::2] < 1
        at = np.nonzero(hidden)
        coverage[at] = self.spread.at(looks[at], track.source[at], odds[at])[:, 3]
        return grow(coverage, 1)

    def _odds_and_reach(self, looks: Image, track: Track) -> tuple[Image, Image]:
        """(h,w) each: the log odds that a hidden point is edited, and a mask of where the change may fall."""
        odds, tracked = (
            edit_odds(looks[..., :3].copy(), sample(self.covered, track.source), track.visible),
            self.tracked_coverage(track),
        )
        # A hidden point tends to go the way of those around it, so no patch of a coat takes the wall's paint.
        hidden = 1 - track.visible
        weight = hidden + 0.25 * track.visible
        votes = (hidden * self._guessed_coverage(looks, track, odds) + 0.25 * tracked) / weight
        odds += NEIGHBOURS_SAY * (weighted_blur(votes, weight, max(odds.shape) / 60) - 0.5)

        guessed = self._guessed_coverage(looks, track, odds)
        reached = ((sample(self.reach, track.source) > 0) & (grow(track.visible, 2) > 0)) | (guessed > 0)
        # A faint speck away from the rest of the change is a mismatch.
        covered = np.maximum(guessed, tracked)
        solid = (covered > 0.3) | (box((covered > 0).astype(np.float32), 5) > 0.7)
        return odds, grow(connected_to(reached, solid).view(np.uint8), 1) * np.uint8(255)

    def _as_soft_as(self, tone: Image, track: Track, active: Image) -> Change:
        near = grow(active, SOFTNESS_CONTEXT)
        x, y, width, height = cv2.boundingRect(near)
        if not width:
            return self.change
        area = np.s_[y : y + height, x : x + width]
        key = sample(self.key_tone, track.source[area], cv2.INTER_CUBIC)
        covariance = extra_blur(tone[area], key, shrink(track.visible[area], 2) * (near[area] > 0))
        return (
            self.change if covariance is None else self.change.softened(covariance * np.outer(self.scale, self.scale))
        )

    def _compare(self, part: "_Part", where: Pixels) -> tuple[Image, Image]:
        """These pixels' looks, as lit in the key, and how far each is from the key's pixel at its place."""
        looks = part.light[where]
        looks[:, :3] = appearance(part.plate[where] * self.exposure) - looks[:, :3]
        return looks, distance(looks[:, :3], appearance(sample(self.key_plate, part.source[where]) * self.exposure))

    def _spread_over_hidden(self, part: "_Part", difference: Image, coverage: Image) -> None:
        at = np.nonzero(part.visible < 1)
        looks, mismatch = self._compare(part, at)
        # On the rim of what the key shows, each full-size pixel decides for itself.
        seen = np.maximum(part.visible[at] * ramp(mismatch, 4.0, 2.0), part.maybe[at] * ramp(mismatch, 1.0, 0.5))
        spread, pixels = (
            self.spread.at(looks, (part.source[at] + 0.5) / self.scale - 0.5, part.odds[at]),
            part.pixels[at],
        )
        guessed = spread[:, :3] * pixels + spread[:, 4:] * lit(pixels, self.change.black)[:, None]
        difference[at] = guessed + seen[:, None] * (difference[at] - guessed)
        coverage[at] = spread[:, 3] + seen * (coverage[at] - spread[:, 3])

    def _mend_outline(self, part: "_Part", difference: Image, coverage: Image) -> None:
        radius = round(1 + self.scale[0])
        outline = np.nonzero(grow(coverage, radius) - shrink(coverage, radius) > 0.4)
        # The outline of tracked lettering is the key's own, whatever lines of the plate it happens to cross.
        drawn = sample(self.drawn, (part.source[outline] + 0.5) / self.scale - 0.5) * part.maybe[outline]
        doubt = np.maximum(ramp(self._compare(part, outline)[1], 0.15, 0.5) * (1 - drawn), 1 - part.maybe[outline])
        doubtful = tuple(axis[doubt > 0] for axis in outline)
        unmix(part.pixels, part.plate, difference, coverage, doubtful, doubt[doubt > 0], self.exposure, radius)


@dataclass(frozen=True)
class _Part:
    """One band of a frame and of its track, at full size."""

    pixels: Image
    plate: Image
    source: Image
    visible: Image  # surely seen in the key
    maybe: Image  # seen, or on the rim of what is
    odds: Image
    light: Image  # (h,w,4): the change of light since the key, then roughness


def _tracked(change: Change, part: _Part, shading: Image) -> tuple[Image, Image]:
    """The difference and coverage, were every pixel seen in the key."""
    at = cv2.subtract(part.source, np.array(change.origin, float))
    coverage = sample(change.coverage, at)
    difference = _sharply(change.gain, at, 1) * part.pixels
    if change.tint is not None:
        difference += _sharply(change.tint, at, 0) * tripled(lit(part.pixels, change.black))
    if change.texture is not None and (texture := _sharply(change.texture, at, 0)).any():
        noise = grain(part.pixels, sample(change.before, at), part.visible, change.black)
        difference += texture * tripled(np.exp(shading)) * (1 + noise)
    return cv2.copyTo(difference, (coverage > 0).view(np.uint8)), coverage


def _sharply(field: Image, at: Image, base: float) -> Image:
    """Cubic sampling keeps a key's edges sharp; held near the linear value, it cannot ring beside bright lettering."""
    smooth = sample(field, at)
    leeway = 0.2 * np.abs(smooth + base)
    return smooth + np.clip(sample(field, at, cv2.INTER_CUBIC) - smooth, -leeway, leeway)
