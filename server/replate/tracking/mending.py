"""Mend one area of a laid change by the frame's own colours: first its specks, and then its silhouettes."""

import cv2
import numpy as np

from replate.imaging import Image, grow, picked, pixel_grid, ramp, resize, sample, size_of
from replate.tracking.appearance import BLACK
from replate.tracking.bands import Area, batches, rescaled_places
from replate.tracking.change import base
from replate.tracking.changed import Changed
from replate.tracking.edges import silhouettes, unmix
from replate.tracking.laying import FAINTEST, Laying
from replate.tracking.options import mixed
from replate.tracking.points import Points
from replate.tracking.specks import ON_OUTLINE, Poll, has_left, thin

MISMATCH = 0.4, 1.0  # in looks: from a silhouette that the key has at just this place, to one that it has not
WIDEST_FRINGE = 2  # pixels at the tracking size
SAMPLES_ACROSS = 600  # for the fit around a silhouette


class Mending:
    def __init__(self, laying: Laying, area: Area, marks: Image) -> None:
        """`marks` are the key's, as in specks.py."""
        self.laying, self.area, self.marks = laying, area, marks
        self.sight, self.carried, self.exposure = laying.sight, laying.carried, laying.change.exposure
        self.origin, self.size = np.array([area[1].start, area[0].start], np.float32), size_of(laying.pixels[area])
        self.scale = laying.pixels.shape[1] / self.sight.motion.shape[1]
        width, height = (max(round(side / self.scale), 1) for side in self.size)
        self.small = Changed.reduced(laying.pixels[area], self.carried.difference[area], (width, height), self.exposure)

    def mend(self) -> None:
        if (specks := self._specks()).any():
            self._remove(resize(grow(specks, 2), self.size, cv2.INTER_NEAREST))
        self._silhouettes()

    def _specks(self) -> Image:
        """A mask at the tracking size."""
        found = thin(self.small)
        for at in batches(np.flatnonzero(found)):
            places = picked(pixel_grid(size_of(found)), at)
            asked = self._unvouched(self.origin + rescaled_places(places, size_of(found), self.size)) > 0
            found.put(at, 0)
            found.put(at[asked], Poll(self.small.at(at[asked]), places[asked], self.small).is_speck() > 0)
        return found

    def _remove(self, specks: Image) -> None:
        """Each pixel of the mask is polled again, by its own colour."""
        small, size = self.small, size_of(self.small.before)
        gains = np.dstack(
            [small.difference / base(small.before, BLACK), resize(self.carried.coverage[self.area], size)]
        )
        for places, flat in zip(*map(batches, self._listed(specks)), strict=True):
            pixels, own = picked(self.laying.pixels, flat), self.carried.at(flat)
            changed = Changed(pixels * self.exposure, own[:, :3] * self.exposure)
            poll = Poll(changed, rescaled_places(places - self.origin, self.size, size), small)
            usual = poll.mean(gains)
            usual[:, :3] *= base(pixels, self.laying.change.black)
            self.carried.put(flat, mixed(own, usual, poll.is_speck() * self._unvouched(places)))

    def _unvouched(self, places: Image) -> Image:
        """(N,) 0..1, for places in the plate."""
        at = self.sight.at_tracking_size(places)
        sources = sample(self.sight.track.source, at, cv2.INTER_NEAREST)
        marks = sample(self.marks, sources, cv2.INTER_NEAREST)
        unvouched, on = (marks == 0).astype(np.float32), np.flatnonzero(marks == ON_OUTLINE)
        looks = self.sight.features[..., :3].copy()
        unvouched[on] = has_left(looks, (at[on] - 0.5) / 2, self.laying.witness.looks, (sources[on] - 0.5) / 2)
        return unvouched * (sample(self.carried.delicate, at / 2, cv2.INTER_NEAREST) == 0)

    def _silhouettes(self) -> None:
        laying, sight, carried = self.laying, self.sight, self.carried
        doubt = resize(silhouettes(self.small), self.size)
        doubt *= grow((carried.coverage[self.area] > FAINTEST).view(np.uint8), round(WIDEST_FRINGE * self.scale))
        if not doubt.any():
            return
        at, (places, _) = np.flatnonzero(doubt > 0), self._listed(doubt)
        points = Points(sight, laying.key_plate, places, places + sample(sight.motion, sight.at_tracking_size(places)))
        seen = sample(laying.verdict.seen, points.positions)
        # The outline of tracked lettering is the key's own, whatever lines of the plate it happens to cross.
        drawn = sample(laying.witness.drawn, points.tracked_sources) * seen
        doubt.put(at, doubt.take(at) * np.maximum(ramp(points.mismatch, *MISMATCH) * (1 - drawn), 1 - seen))
        stride = max(round(max(laying.pixels.shape) / SAMPLES_ACROSS), 1)
        unmix(laying.pixels, carried.difference, carried.coverage, self.area, doubt, stride, laying.change.black)

    def _listed(self, mask: Image) -> tuple[Image, Image]:
        """The x, y and the flat indices, in the whole frame, of a mask over the area."""
        rows, columns = np.divmod(np.flatnonzero(mask > 0), mask.shape[1])
        rows, columns = rows + self.area[0].start, columns + self.area[1].start
        return np.stack([columns, rows], -1).astype(np.float32), rows * self.laying.pixels.shape[1] + columns
