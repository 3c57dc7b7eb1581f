"""The finish step of an edit: only the change reaches the plate, and only inside its region."""

from dataclasses import dataclass

import numpy as np

from replate.imaging import Image, resize, size_of, strongest, tripled
from replate.pipeline.absorb import absorb
from replate.pipeline.decomposition import Passes
from replate.pipeline.propagation import Propagation
from replate.pipeline.view import unit
from replate.tracking.carry import Carried

FAINTEST_COVERAGE = 1e-3  # of any pixel that differs from the plate
FADE_FRAMES = 3  # the model's own changes come in over this many frames from a key, so that none pops

Crop = tuple[slice, slice]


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

    @property
    def confidence(self) -> Image:
        """1 wherever the picture is the plate's or a key's, and 0 where an edit is only inferred."""
        return 1 - self.matte * (1 - resize(self.seen, size_of(self.matte)))


class Editor:
    def __init__(self, propagation: Propagation) -> None:
        self.propagation, self.work, self.keys = propagation, propagation.work, propagation.keys

    def edit(self, frame: int, plate: Image, drawn: Drawn | None) -> Edited:
        limit = self.limit(frame)
        if frame in self.keys.specs:
            carrier, picture = self.propagation.carrier(frame), self.keys.picture(frame)
            matte = (
                carrier.change.uncropped(carrier.change.coverage) if carrier else np.zeros(plate.shape[:2], np.float32)
            )
            seen = np.ones((1, 1), np.float32)
        else:
            carried = self.propagation.picture(frame, plate)
            seen = carried.seen
            if drawn and carried.coverage.any():
                self._absorb(frame, plate, carried, drawn)
            picture, matte = plate + carried.difference, carried.coverage
            # A gain cannot take light away that is not there; only the plate's own negative values stay.
            np.maximum(picture, np.minimum(plate, self._floor(frame)), out=picture)
        if limit is not None:
            weight = tripled(limit)
            picture, matte = np.where(weight == 1, picture, plate + weight * (picture - plate)), matte * limit
        differs = strongest(picture != plate)
        return Edited(picture, np.maximum(matte.clip(0, 1), differs * np.float32(FAINTEST_COVERAGE)), seen)

    def edit_passes(self, frame: int, plate: Image, passes: Passes) -> Passes:
        limit, edited = self.limit(frame), dict(passes)
        for name, difference in self.propagation.pass_differences(frame, plate, passes).items():
            difference = difference if limit is None else difference * limit[..., None]
            moved = passes[name] + difference
            tidy = unit(moved) if name == "normal" else moved.clip(0, 1 if name == "material" else None)
            edited[name] = np.where(strongest(difference != 0)[..., None], tidy, passes[name])
        return edited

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


def _edge_fade(crop: Crop, shape: tuple[int, ...]) -> Image:
    """Zero at a crop's cut edges, so that they never show."""
    fades = []
    for span, length in zip(crop, shape, strict=False):
        at, margin = np.arange(span.start, span.stop, dtype=np.float32), (span.stop - span.start) / 16
        before = (at - span.start) / margin if span.start else np.ones_like(at)
        after = (span.stop - 1 - at) / margin if span.stop < length else np.ones_like(at)
        fades.append(np.minimum(np.minimum(before, after), 1))
    return fades[0][:, None] * fades[1]
