"""Carry out the judge's verdict on one frame, at the plate's full size."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from replate.imaging import Image, grow, nearest_pixels, picked, pixel_grid, put_back, ramp, resize, sample, size_of
from replate.tracking.bands import Area, Band
from replate.tracking.carried import Carried
from replate.tracking.change import Change, base
from replate.tracking.evidence import Witness
from replate.tracking.judge import Verdict
from replate.tracking.options import Colours, mixed
from replate.tracking.pattern import Pattern, belongs
from replate.tracking.points import Points
from replate.tracking.sight import Sight
from replate.tracking.veils import Veil, opacity
from replate.tracking.warp import sources, tracked

FAINTEST = 0.1  # of the edit
GLARE = 0.5, 1.5  # in looks: from a little above white to twice that


@dataclass(frozen=True)
class Laying:
    pixels: Image  # of the plate or pass that is changed
    sight: Sight
    key_plate: Image
    change: Change  # as soft as the frame
    witness: Witness
    verdict: Verdict
    pattern: Callable[[], Pattern | None]  # slow to make, and needed only for revealed surface
    carried: Carried  # is written

    def lay(self, band: Band) -> None:
        pixels, source = np.ascontiguousarray(self.pixels[band.area]), sources(self.sight, band)
        difference, coverage = tracked(self.change, pixels, source, self.sight.track, band)
        at = np.flatnonzero(band.enlarged(self.verdict.unsure) > 0)
        if len(at):
            places = picked(pixel_grid(band.size)[band.area], at)
            points = Points(self.sight, self.key_plate, places, picked(source, at))
            own = np.column_stack([picked(difference, at), coverage.take(at)])
            judged = self._judged(points, Colours.of(picked(pixels, at), self.change.black), own)
            put_back(difference, at, judged[:, :3])
            coverage.put(at, judged[:, 3])
        inside = band.enlarged(self.verdict.active)
        cv2.copyTo(difference[band.keep], inside[band.keep], self.carried.difference[band.area][band.keep])
        cv2.copyTo(coverage[band.keep], inside[band.keep], self.carried.coverage[band.area][band.keep])

    def _judged(self, points: Points, colours: Colours, own: Image) -> Image:
        """(N,4) difference and coverage, given the tracked ones."""
        terms = points.terms(own[:, 3])
        seen, guess = self.verdict.on(points.positions, terms)
        guessed, revealed = guess.difference(colours), np.flatnonzero((guess.edited > FAINTEST) & (seen < 1))
        if len(revealed) and (pattern := self.pattern()):
            field = pattern.at(points.tracked_sources[revealed])
            on = guess.edited[revealed] * belongs(points.looks[revealed], pattern.colour)
            patterned = field[:, :3] * base(colours.pixels[revealed, :3], self.change.black)
            continued = points.positions[revealed[on * field[:, 3] > 2 * FAINTEST]]
            self.carried.delicate[nearest_pixels(continued, self.carried.delicate.shape)] = 1
            guessed[revealed, :3] += on[:, None] * (patterned - field[:, 3:] * guessed[revealed, :3])
        if not self.witness.spread.is_light:  # paint is there or not, and a mere trace of it must leave no mark
            guessed *= ramp(guessed[:, 3:], FAINTEST, 2 * FAINTEST)
            seen *= ramp(seen, FAINTEST, 2 * FAINTEST)
            # A spark is new, past white, and far brighter than its surroundings. A highlight on the paint is broader.
            paint = 1 - ramp(points.looks[:, 0], *GLARE) * ramp(points.mismatch, 3, 5) * ramp(terms[:, 0], 1.5, 2.5)
            guessed, seen = guessed * paint[:, None], seen * paint
        return mixed(guessed, own, seen)

    def see_through(self, area: Area, small_key: Image) -> None:
        """Mends the veils in this area at half the tracking size."""
        size, half = size_of(self.pixels), size_of(self.sight.visible)
        scale, origin = np.divide(size, half, dtype=np.float32), np.array([area[1].start, area[0].start], np.float32)
        painted = sample(self.carried.coverage, pixel_grid(half)[area] * scale, cv2.INTER_NEAREST)
        if not (veil := Veil.find(self.sight, area, small_key, self.witness.covered, painted)):
            return
        veiled = np.zeros(half[::-1], np.uint8)
        veiled[area] = grow((veil.weight > 0).view(np.uint8), 1)
        self.carried.delicate |= veiled
        flat = np.flatnonzero(resize(veiled, size, cv2.INTER_NEAREST).view(bool))
        places = picked(pixel_grid(size), flat)
        at = (places + 0.5) / scale - 0.5 - origin
        source = places + scale * sample(veil.motion, at)
        behind = sample(self.key_plate, source) * sample(veil.light, at)
        through = 1 - opacity(picked(self.pixels, flat), behind, sample(veil.occluder, at))[:, None]
        own, veiled_change = (
            self.carried.at(flat),
            ramp(through, 0, FAINTEST) * through * self.change.at(source, behind),
        )
        self.carried.put(flat, mixed(own, veiled_change, sample(veil.weight, at)))
