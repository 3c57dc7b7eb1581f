"""The finish step of an edit: only the change reaches the plate, and only inside its region."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from replate.imaging import Image, resize, size_of, strongest, tripled
from replate.passes import Pass
from replate.pipeline.absorb import absorb
from replate.pipeline.decomposition import Passes
from replate.pipeline.propagation import Propagation, Sights
from replate.pipeline.view import unit
from replate.tracking.bands import EVERYWHERE, Area
from replate.tracking.carried import Carried

FAINTEST_COVERAGE = 1e-3  # of any pixel that differs from the plate
FADE_FRAMES = 3  # the model's own changes come in over this many frames from a key, so that none pops

Crop = Area


@dataclass(frozen=True)
class Drawn:
    """The model's picture of one frame, or of a crop of it."""

    picture: Image
    crop: Crop


@dataclass(frozen=True)
class Edited:
    picture: Image
    matte: Image
    seen: Image  # (h,w) at the tracking size: a key shows this point
    area: Area  # the matte is 0 outside it

    @property
    def confidence(self) -> Image:
        """1 wherever the picture is the plate's or a key's, and 0 where an edit is only inferred."""
        confidence = np.ones_like(self.matte)
        confidence[self.area] -= self.matte[self.area] * (1 - resize(self.seen, size_of(self.matte))[self.area])
        return confidence


class Editor:
    def __init__(self, propagation: Propagation) -> None:
        self.propagation, self.work, self.keys = propagation, propagation.work, propagation.keys

    def edit(self, frame: int, plate: Image, carried: Carried | None, drawn: Drawn | None) -> Edited:
        """Nothing is carried to a key's own frame."""
        if carried is None:
            carrier, picture = self.propagation.carrier(frame), self.keys.picture(frame).copy()
            matte = (
                carrier.change.uncropped(carrier.change.coverage) if carrier else np.zeros(plate.shape[:2], np.float32)
            )
            seen, area = np.ones((1, 1), np.float32), EVERYWHERE
        else:
            if drawn and carried.coverage.any():
                self._absorb(frame, plate, carried, drawn)
            picture, matte, seen, area = plate.copy(), carried.coverage, carried.seen, carried.area
            # A gain cannot take light away that is not there; only the plate's own negative values stay.
            floor = np.minimum(plate[area], self._floor(frame))
            np.maximum(plate[area] + carried.difference[area], floor, out=picture[area])
        before, after, covered = plate[area], picture[area], matte[area]
        if (limit := self.limit(frame)) is not None:
            weight = tripled(limit[area])
            np.copyto(after, before + weight * (after - before), where=weight != 1)
            covered *= limit[area]
        np.maximum(covered.clip(0, 1), strongest(after != before) * np.float32(FAINTEST_COVERAGE), out=covered)
        return Edited(picture, matte, seen, area)

    def passes(self, frame: int, plate: Image, names: Sequence[Pass]) -> Passes:
        sights = self.propagation.sights(frame, plate)
        passes, limit = self.keys.decomposition.at_full_size(frame, plate, names), self.limit(frame)
        for name, pixels in passes.items():
            self._edit_pass(name, pixels, sights, limit)
        return passes

    def _edit_pass(self, name: Pass, pixels: Image, sights: Sights, limit: Image | None) -> None:
        """In place, since each is 100 MB at 4K."""
        if carried := self.propagation.one_pass(name, pixels, sights):
            before, difference = pixels[carried.area], carried.difference[carried.area]
            if limit is not None:
                difference *= tripled(limit[carried.area])
            changed = strongest(difference != 0)
            moved = np.add(before, difference, out=difference)
            tidy = unit(moved) if name == "normal" else moved.clip(0, 1 if name == "material" else None, out=moved)
            cv2.copyTo(tidy, changed.view(np.uint8), before)

    def limit(self, frame: int) -> Image | None:
        matte, holdout = (self.work.mask(path, frame) for path in (self.work.spec.matte, self.work.spec.holdout))
        if holdout is None:
            return matte
        return 1 - holdout if matte is None else matte * (1 - holdout)

    def _floor(self, frame: int) -> float:
        """Zero, unless a key itself holds negative values."""
        carriers = (self.propagation.carrier(key) for key in self.propagation.neighbours(frame))
        return min((carrier.change.lowest for carrier in carriers if carrier), default=0.0)

    def _absorb(self, frame: int, plate: Image, carried: Carried, drawn: Drawn) -> None:
        keys, crop = self.propagation.neighbours(frame), drawn.crop
        carriers = (self.propagation.carrier(key) for key in keys)
        replaces = max(carrier.change.replaced_share for carrier in carriers if carrier)
        part = Carried(carried.difference[crop], carried.coverage[crop], resize(carried.seen, size_of(plate))[crop])
        absorbed = absorb(plate[crop], part, drawn.picture, self.work.view, self.work.spec.region != "auto", replaces)
        weight = _edge_fade(crop, plate.shape) * np.float32(min(min(abs(frame - key) for key in keys) / FADE_FRAMES, 1))
        part.difference += weight[..., None] * (absorbed.difference - part.difference)
        part.coverage += weight * (absorbed.coverage - part.coverage)
        carried.area = EVERYWHERE


def _edge_fade(crop: Crop, shape: tuple[int, ...]) -> Image:
    """Zero at a crop's cut edges, so that they never show."""
    fades = []
    for span, length in zip(crop, shape, strict=False):
        at, margin = np.arange(span.start, span.stop, dtype=np.float32), (span.stop - span.start) / 16
        before = (at - span.start) / margin if span.start else np.ones_like(at)
        after = (span.stop - 1 - at) / margin if span.stop < length else np.ones_like(at)
        fades.append(np.minimum(np.minimum(before, after), 1))
    return fades[0][:, None] * fades[1]
