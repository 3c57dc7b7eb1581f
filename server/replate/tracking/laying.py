"""Carry out the judge's verdict on one frame, at the plate's full size."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from replate.imaging import Image, grow, picked, pixel_grid, put_back, ramp, resize, sample, size_of
from replate.tracking.bands import Area, Band
from replate.tracking.change import Change, base
from replate.tracking.edges import silhouettes, unmix
from replate.tracking.evidence import Witness
from replate.tracking.judge import Verdict
from replate.tracking.options import Colours, mixed
from replate.tracking.pattern import Pattern, belongs
from replate.tracking.points import Points
from replate.tracking.sight import Sight
from replate.tracking.veils import Veil, opacity
from replate.tracking.warp import sources, tracked

FAINTEST = 0.1  # of the edit
MISMATCH = 0.4, 1.0  # in looks: from a silhouette that the key has at just this place, to one that it has not
GLARE = 0.5, 1.5  # in looks: from a little above white to twice that
WIDEST_FRINGE = 2  # pixels at the tracking size
SAMPLES_ACROSS = 600  # for the fit around a silhouette


@dataclass(frozen=True)
class Laying:
    pixels: Image  # of the plate or pass that is changed
    sight: Sight
    key_plate: Image
    change: Change  # as soft as the frame
    witness: Witness
    verdict: Verdict
    pattern: Callable[[], Pattern | None]  # slow to make, and needed only for revealed surface
    difference: Image  # these two are written
    coverage: Image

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
        cv2.copyTo(difference[band.keep], inside[band.keep], self.difference[band.area][band.keep])
        cv2.copyTo(coverage[band.keep], inside[band.keep], self.coverage[band.area][band.keep])

    def _judged(self, points: Points, colours: Colours, own: Image) -> Image:
        """(N,4) difference and coverage, given the tracked ones."""
        terms = points.terms(own[:, 3])
        seen, guess = self.verdict.on(points.positions, terms)
        guessed, revealed = guess.difference(colours), np.flatnonzero((guess.edited > FAINTEST) & (seen < 1))
        if len(revealed) and (pattern := self.pattern()):
            field = pattern.at(points.tracked_sources[revealed])
            on = guess.edited[revealed] * belongs(points.looks[revealed], pattern.colour)
            patterned = field[:, :3] * base(colours.pixels[revealed, :3], self.change.black)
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
        painted = sample(self.coverage, pixel_grid(half)[area] * scale, cv2.INTER_NEAREST)
        if not (veil := Veil.find(self.sight, area, small_key, self.witness.covered, painted)):
            return
        veiled = np.zeros(half[::-1], np.uint8)
        veiled[area] = grow((veil.weight > 0).view(np.uint8), 1)
        flat = np.flatnonzero(resize(veiled, size, cv2.INTER_NEAREST).view(bool))
        places = picked(pixel_grid(size), flat)
        at = (places + 0.5) / scale - 0.5 - origin
        source = places + scale * sample(veil.motion, at)
        behind = sample(self.key_plate, source) * sample(veil.light, at)
        through = 1 - opacity(picked(self.pixels, flat), behind, sample(veil.occluder, at))[:, None]
        own = np.column_stack([picked(self.difference, flat), self.coverage.take(flat)])
        own += sample(veil.weight, at)[:, None] * (
            ramp(through, 0, FAINTEST) * through * self.change.at(source, behind) - own
        )
        put_back(self.difference, flat, own[:, :3])
        self.coverage.put(flat, own[:, 3])

    def mend_silhouettes(self, area: Area) -> None:
        sight, size = self.sight, size_of(self.pixels)
        scale = size[0] / sight.motion.shape[1]
        doubt = silhouettes(self.pixels[area], self.difference[area], scale, self.change.exposure)
        doubt *= grow((self.coverage[area] > FAINTEST).view(np.uint8), round(WIDEST_FRINGE * scale))
        if not doubt.any():
            return
        at = np.flatnonzero(doubt > 0)
        rows, columns = np.divmod(at, doubt.shape[1])
        places = np.stack([columns + area[1].start, rows + area[0].start], -1).astype(np.float32)
        points = Points(sight, self.key_plate, places, places + sample(sight.motion, sight.at_tracking_size(places)))
        seen = sample(self.verdict.seen, points.positions)
        # The outline of tracked lettering is the key's own, whatever lines of the plate it happens to cross.
        drawn = sample(self.witness.drawn, points.tracked_sources) * seen
        doubt.put(at, doubt.take(at) * np.maximum(ramp(points.mismatch, *MISMATCH) * (1 - drawn), 1 - seen))
        stride = max(round(max(size) / SAMPLES_ACROSS), 1)
        unmix(self.pixels, self.difference, self.coverage, area, doubt, stride, self.change.black)
