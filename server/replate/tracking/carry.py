"""Lay a key's change on another frame, at the plate's full size."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from replate.imaging import (
    Image,
    Size,
    box,
    grow,
    picked,
    pixel_grid,
    put_back,
    ramp,
    resize,
    sample,
    shrink,
    size_of,
    tripled,
)
from replate.tracking.appearance import appearance, contrast, distance
from replate.tracking.bands import EVERYWHERE, Area, Band, areas, bounds, for_each_band
from replate.tracking.change import Change, lit
from replate.tracking.edges import drawn_outline, silhouettes, unmix
from replate.tracking.grain import grain
from replate.tracking.guess import Guess, Guesser, Points
from replate.tracking.guide import Guide
from replate.tracking.sight import Sight
from replate.tracking.softness import extra_blur
from replate.tracking.spread import Fallback
from replate.tracking.track import Track, guide_size

SOFTNESS_CONTEXT = 12  # pixels around the edit that show how soft it should be
SILHOUETTE_CONTEXT = 5  # pixels at half the tracking size
TEAR = 14  # pixels in the key, between neighbours
RUN_ON = 27  # pixels at the tracking size, across
SAMPLES_ACROSS = 600  # for the fit around a silhouette


@dataclass
class Carried:
    difference: Image  # (H,W,3) to add to the plate; exactly 0 outside the edit's region
    coverage: Image  # (H,W)
    seen: Image  # (h,w) at the tracking size: the key shows this point
    area: Area = field(default_factory=lambda: EVERYWHERE)  # nothing changes outside it

    @classmethod
    def nothing(cls, size: Size, seen: Image) -> "Carried":
        return cls(np.zeros((*size[::-1], 3), np.float32), np.zeros(size[::-1], np.float32), seen, np.s_[0:1, 0:1])


class Carrier:
    def __init__(self, change: Change, key_plate: Image, exposure: float, fallback: Fallback = "auto") -> None:
        """The change may be of the plate or of one of its passes; the plate tells surfaces apart either way."""
        self.change, self.key_plate, self.exposure = change, key_plate, exposure
        self.size = guide_size(change.size)
        self.scale = np.divide(change.size, self.size, dtype=np.float32)
        key = Guide(resize(key_plate, self.size) * exposure)
        self.key_tone, self.guesser = key.tone, Guesser(change, key, fallback)
        self.covered = covered = self.guesser.spread.covered
        self.drawn = drawn_outline(covered, key.looks)
        self.outline = ramp(grow(covered, 1) - shrink(covered, 1), 0.3, 0.6)
        edges = contrast(key.looks, 1)
        overrun = self.guesser.spread.steps * grow(ramp(edges, 1.5, 2.2), 2)  # paint that just misses a clear edge
        self.outline = np.maximum(self.outline * ramp(edges, 0.3, 0.6), overrun) * (1 - self.drawn)

    def tracked_coverage(self, track: Track) -> Image:
        return sample(self.covered, track.source) * track.visible

    def carry(self, pixels: Image, sight: Sight) -> Carried:
        if not self.change.is_smooth:
            sight = replace(sight, track=self._run_on(sight.track))
        track, size, guess = sight.track, size_of(pixels), self.guesser.guess(sight)
        carried = Carried.nothing(size, track.visible)
        if not guess.active.any():
            return carried
        # The key's own silhouettes belong to what stood in front then, which may have moved on.
        rim = 1 - sample(self.outline, track.source) * (shrink(track.visible, 4) < 0.5)
        seen = np.maximum(track.visible, resize(guess.placed, self.size))
        # Between two far apart sources lies a third, which is neither's.
        rim *= np.maximum(*(grow(axis, 1) - shrink(axis, 1) for axis in cv2.split(track.source))) < TEAR
        change = self._as_soft_as(sight, guess.active)
        frame = _Frame(pixels, sight, guess, change, shrink(seen, 1) * rim, grow(seen, 2) * rim)
        for_each_band(guess.active, size, lambda band: self._lay(frame, band, carried))
        context = grow(guess.active, SILHOUETTE_CONTEXT)
        for area in areas(context, size):
            self._mend_silhouettes(frame, area, carried)
        carried.area = bounds(context, size)
        return carried

    def _run_on(self, track: Track) -> Track:
        """The edited surface keeps its motion a little way into what is hidden, such as an occluder's blurred edge."""
        sure = shrink(track.visible, 4) * sample(self.guesser.spread.strong, track.source, cv2.INTER_NEAREST)
        weight, grid = box(sure, RUN_ON), pixel_grid(self.size)
        at = np.flatnonzero((track.visible < 1) & (weight > 0.02))
        motion = picked(box((track.source - grid) * cv2.merge([sure] * 2), RUN_ON), at) / weight.take(at)[:, None]
        source = track.source.copy()
        put_back(source, at, picked(grid, at) + motion)
        return replace(track, source=source)

    def _as_soft_as(self, sight: Sight, active: Image) -> Change:
        if self.change.is_smooth:
            return self.change
        near, track = grow(resize(active, self.size), SOFTNESS_CONTEXT), sight.track
        area = bounds(near, self.size)
        plate = resize(sight.plate[bounds(near, self.change.size)], size_of(near[area]))
        key = sample(self.key_tone, track.source[area], cv2.INTER_CUBIC)
        counted = shrink(track.visible[area], 2) * (near[area] > 0)
        covariance = extra_blur(Guide(plate * self.exposure).tone, key, counted)
        return (
            self.change if covariance is None else self.change.softened(covariance * np.outer(self.scale, self.scale))
        )

    def _lay(self, frame: "_Frame", band: Band, carried: Carried) -> None:
        pixels, visible = np.ascontiguousarray(frame.pixels[band.area]), band.enlarged(frame.visible)
        source = pixel_grid(band.size)[band.area] + band.enlarged(frame.sight.motion)
        difference, coverage = _tracked(frame.change, pixels, source, visible, band.enlarged(frame.sight.track.shading))
        inside = band.enlarged(frame.guess.active)
        at = np.flatnonzero((visible < 1) & (inside > 0))
        if len(at):
            source, features = picked(source, at), picked(band.enlarged(frame.sight.light), at)
            plate = pixels if frame.pixels is frame.sight.plate else frame.sight.plate[band.area]
            features[:, :3] = appearance(picked(plate, at) * self.exposure) - features[:, :3]
            points = Points(picked(pixels, at), features, self._small(source))
            guessed, covered = self.guesser.laid(frame.guess, band, at, points)
            # On the rim of what the key shows, each full-size pixel decides for itself.
            seen = band.enlarged(frame.maybe).take(at)
            rim = np.flatnonzero(seen)
            mismatch = self._mismatch(features.take(rim, 0)[:, :3], source.take(rim, 0))
            seen[rim] = np.maximum(visible.take(at[rim]) * ramp(mismatch, 4, 2), seen[rim] * ramp(mismatch, 1, 0.5))
            put_back(difference, at, guessed + seen[:, None] * (picked(difference, at) - guessed))
            coverage.put(at, covered + seen * (coverage.take(at) - covered))
        cv2.copyTo(difference[band.keep], inside[band.keep], carried.difference[band.area][band.keep])
        cv2.copyTo(coverage[band.keep], inside[band.keep], carried.coverage[band.area][band.keep])

    def _mend_silhouettes(self, frame: "_Frame", area: Area, carried: Carried) -> None:
        pixels, difference, sight = frame.pixels[area], carried.difference[area], frame.sight
        doubt = silhouettes(pixels, difference, float(self.scale[0]), self.change.exposure)
        if not doubt.any():
            return
        at = np.flatnonzero(doubt)
        rows, columns = np.divmod(at, doubt.shape[1])
        places = np.stack([columns + area[1].start, rows + area[0].start], -1).astype(np.float32)
        small = self._small(places)
        source, seen = places + sample(sight.motion, small), sample(frame.maybe, small)
        looks = appearance(sample(sight.plate, places) * self.exposure) - sample(sight.light, small / 2)[:, :3]
        # The outline of tracked lettering is the key's own, whatever lines of the plate it happens to cross.
        drawn = sample(self.drawn, self._small(source)) * seen
        doubt.put(
            at, doubt.take(at) * np.maximum(ramp(self._mismatch(looks, source), 0.2, 0.7) * (1 - drawn), 1 - seen)
        )
        stride = max(round(max(self.change.size) / SAMPLES_ACROSS), 1)
        unmix(frame.pixels, carried.difference, carried.coverage, area, doubt, stride, self.change.black)

    def _small(self, positions: Image) -> Image:
        return (positions + 0.5) / self.scale - 0.5

    def _mismatch(self, looks: Image, source: Image) -> Image:
        """How far each look, as lit in the key, is from the key's pixel at its place."""
        return distance(looks, appearance(sample(self.key_plate, source) * self.exposure))


@dataclass(frozen=True)
class _Frame:
    pixels: Image
    sight: Sight
    guess: Guess
    change: Change  # as soft as the frame
    visible: Image  # (h,w) at the tracking size: surely seen in the key
    maybe: Image  # seen, or on the rim of what is


def _tracked(change: Change, pixels: Image, source: Image, visible: Image, shading: Image) -> tuple[Image, Image]:
    """The difference and coverage, were every pixel seen in the key."""
    at = cv2.subtract(source, np.array(change.origin, float))
    coverage, sharp = sample(change.coverage, at), np.flatnonzero(sample(change.sharp, at, cv2.INTER_NEAREST))
    difference = _sharply(change.gain, at, sharp, 1) * pixels
    if change.tint is not None:
        difference += _sharply(change.tint, at, sharp, 0) * tripled(lit(pixels, change.black))
    if change.texture is not None and (texture := _sharply(change.texture, at, sharp, 0)).any():
        noise = grain(pixels, sample(change.before, at), visible, change.black)
        difference += texture * tripled(np.exp(shading)) * (1 + noise)
    return cv2.copyTo(difference, (coverage > 0).view(np.uint8)), coverage


def _sharply(values: Image, at: Image, sharp: Image, base: float) -> Image:
    """Cubic sampling keeps a key's edges sharp; held near the linear value, it cannot ring beside bright lettering.

    It is slow, so only the pixels whose flat indices are `sharp` get it.
    """
    sampled = sample(values, at)
    smooth = picked(sampled, sharp)
    leeway = 0.2 * np.abs(smooth + base)
    crisp = sample(values, picked(at, sharp), cv2.INTER_CUBIC)
    put_back(sampled, sharp, np.minimum(np.maximum(crisp, smooth - leeway), smooth + leeway))
    return sampled
