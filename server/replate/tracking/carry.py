"""Carry a key's change to another frame: gather the evidence, judge it, and lay the change."""

from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from replate.imaging import (
    Image,
    connected_to,
    grow,
    resize,
    sample,
    shrink,
    size_of,
)
from replate.tracking.bands import Area, areas, bounds, for_each_band
from replate.tracking.carried import Carried
from replate.tracking.change import Change
from replate.tracking.changed import Changed
from replate.tracking.decals import Decals, run_on
from replate.tracking.evidence import Evidence, Witness
from replate.tracking.guide import Guide
from replate.tracking.judge import judge
from replate.tracking.laying import Laying
from replate.tracking.mending import Mending
from replate.tracking.pattern import Pattern, continued
from replate.tracking.sight import Sight
from replate.tracking.softness import comparable, extra_blur
from replate.tracking.specks import marks
from replate.tracking.spread import Fallback
from replate.tracking.track import Track, guide_size

SOFTNESS_CONTEXT = 12  # pixels around the edit that show how soft it should be
SILHOUETTE_CONTEXT, VEIL_CONTEXT = 5, 12  # pixels at half the tracking size
OCCLUDER_BLUR = 14  # pixels at the tracking size


class Carrier:
    def __init__(self, change: Change, key_plate: Image, exposure: float, fallback: Fallback = "auto") -> None:
        """The change may be of the plate or of one of its passes; the plate tells surfaces apart either way."""
        self.change, self.key_plate, self.exposure = change, key_plate, exposure
        self.size = guide_size(change.size)
        self.scale = np.divide(change.size, self.size, dtype=np.float32)
        key = Guide(resize(key_plate, self.size) * exposure)
        self.key_tone, self.witness = key.tone, Witness(change, key, fallback)
        changed = self._changed()
        self.marks = marks(changed)
        self.decals = Decals.of(Changed.reduced(changed.before, changed.difference, key.half_size, 1), self.marks)
        self.small_key = resize(key_plate, key.half_size)
        plain = connected_to(key.plain_areas > 0, self.witness.strong > 0.5)
        self.surface = resize(grow(plain.view(np.uint8), 4), self.size, cv2.INTER_NEAREST)

    @cached_property
    def pattern(self) -> Pattern | None:
        if self.change.is_smooth:
            return None
        changed = self._changed()
        return continued(changed.before, changed.after)

    def _changed(self) -> Changed:
        change, exposure = self.change, np.float32(self.change.exposure)
        return Changed(*(change.reduced(side, self.size) * exposure for side in (change.before, change.difference)))

    def tracked_coverage(self, track: Track) -> Image:
        return sample(self.witness.spread.covered, track.source) * track.visible

    def carry(self, pixels: Image, sight: Sight) -> Carried:
        sight, size = self.with_whole_decals(sight), size_of(pixels)
        carried, reach = Carried.nothing(size, sight.track.visible), self.witness.reach(sight)
        carried.delicate = self.decals.on_lines(sight.source)
        if reach is None:
            return carried
        verdict = judge(self.evidence(pixels, sight, reach))
        if not verdict.active.any():
            return carried
        change = self._as_soft_as(sight, verdict.active)
        laying = Laying(pixels, sight, self.key_plate, change, self.witness, verdict, lambda: self.pattern, carried)
        for_each_band(verdict.active, size, laying.lay)
        context = grow(verdict.active, SILHOUETTE_CONTEXT)
        for area in areas(context, size):
            Mending(laying, area, self.marks).mend()
        if pixels is sight.plate and not self.witness.spread.is_light:
            context = grow(verdict.active, VEIL_CONTEXT)
            laying.see_through(bounds(context, size_of(context)), self.small_key)
        carried.area = bounds(context, size)
        return carried

    def evidence(self, pixels: Image, sight: Sight, area: Area) -> Evidence:
        small = sight.small if pixels is sight.plate else resize(pixels, size_of(sight.visible))
        return self.witness.evidence(sight, small * np.float32(self.change.exposure), area)

    def with_whole_decals(self, sight: Sight) -> Sight:
        if self.change.is_smooth:
            return sight
        source = run_on(self.decals.smoothed(sight.track), sight.track.visible, self.witness.spread.strong, self.marks)
        return replace(sight, track=replace(sight.track, source=source))

    def _as_soft_as(self, sight: Sight, active: Image) -> Change:
        if self.change.is_smooth:
            return self.change
        near = grow(resize(active, self.size), SOFTNESS_CONTEXT)
        # In the middle of a blank surface, only its outline shows how soft it is.
        tones = self._tones(sight, near) or self._tones(sight, near | sample(self.surface, sight.track.source))
        if tones is None or (covariance := extra_blur(*tones)) is None:
            return self.change
        return self.change.softened(covariance * np.outer(self.scale, self.scale))

    def _tones(self, sight: Sight, near: Image) -> tuple[Image, Image, Image] | None:
        area, track = bounds(near, self.size), sight.track
        plate = resize(sight.plate[bounds(near, self.change.size)], size_of(near[area]))
        key = sample(self.key_tone, track.source[area], cv2.INTER_CUBIC)
        # An occluder's own blur says nothing of the surface's.
        occluded = grow(shrink(1 - track.visible[area], 3), OCCLUDER_BLUR)
        counted = shrink(track.visible[area], 2) * (1 - occluded) * (near[area] > 0)
        return comparable(Guide(plate * self.exposure).tone, key, counted)
