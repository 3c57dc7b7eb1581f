"""Carry the keys' changes to one frame, and blend between keys."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from replate.imaging import Image, blur, ramp, resize, size_of, strongest, tripled
from replate.passes import DATA_PASSES, Pass
from replate.pipeline.conflicts import Conflicts
from replate.pipeline.memo import remembered
from replate.pipeline.plan import written_passes
from replate.pipeline.tracks import Tracks
from replate.pipeline.windows import key_shares
from replate.tracking.bands import union
from replate.tracking.carried import Carried
from replate.tracking.carry import Carrier
from replate.tracking.change import Change
from replate.tracking.sight import Sight
from replate.tracking.spread import Fallback
from replate.tracking.track import Track

FALLBACKS: dict[str, Fallback] = {"auto": "auto", "matte": "nearby", "full": "light"}
LACKING_SHARE = 0.3  # of one key's change, missing from the next

Sights = dict[int, tuple[float, Sight]]  # for each key that reaches a frame, with its share


@dataclass(frozen=True)
class Picture:
    """The keys' changes on one frame, without regard to any other."""

    sights: Sights
    carried: Carried
    warnings: list[str]


class Propagation:
    def __init__(self, conflicts: Conflicts, tracks: Tracks) -> None:
        self.conflicts, self.keys, self.work, self.tracks = conflicts, conflicts.keys, conflicts.work, tracks
        self.key_frames = self.work.job.key_frames
        self.carrier = remembered(self._carrier, 2)
        self._pass_carriers = remembered(self._make_pass_carriers, 2)

    def neighbours(self, frame: int) -> list[int]:
        return list(key_shares(self.key_frames, frame))

    def reaching(self, frame: int) -> dict[int, tuple[float, Track]]:
        """Each key that the frame takes its look from, with its share. A key beyond a cut has none."""
        tracked = {
            key: (share, self.tracks.get(key, frame)) for key, share in key_shares(self.key_frames, frame).items()
        }
        total = sum(share for share, track in tracked.values() if not track.lost)
        return {key: (share / total, track) for key, (share, track) in tracked.items() if not track.lost}

    def sights(self, frame: int, plate: Image) -> Sights:
        exposure = self.work.view.exposure
        return {key: (share, Sight(plate, track, exposure)) for key, (share, track) in self.reaching(frame).items()}

    def picture(self, frame: int, plate: Image) -> Picture:
        sights = self.sights(frame, plate)
        carried = [_carry(self.carrier(key), plate, sight) for key, (_, sight) in sights.items()]
        if not carried:
            return Picture(sights, Carried.nothing(size_of(plate), np.zeros(self.tracks.size[::-1], np.float32)), [])
        is_halfway = len(carried) == 2 and frame - min(sights) == (max(sights) - min(sights)) // 2
        warnings = list(_lacking(list(sights), carried)) if is_halfway else []
        return Picture(sights, _blend(carried, [share for share, _ in sights.values()]), warnings)

    def prepare(self, frame: int) -> None:
        """The keys' changes, with their working memory freed before the frame's own passes are made."""
        self.tracks.rest()
        for key in self.neighbours(frame):
            self.carrier(key)
            self._pass_carriers(key)
        self.keys.prepared.cache_clear()

    def one_pass(self, name: Pass, pixels: Image, reaching: Sights) -> Carried | None:
        """None if no key changes it."""
        carriers = {key: self._pass_carriers(key).get(name) for key in reaching}
        if not any(carriers.values()):
            return None
        values = _positive(name, pixels)
        carried = [_carry(carriers[key], values, sight) for key, (_, sight) in reaching.items()]
        return _blend(carried, [share for share, _ in reaching.values()])

    def _carrier(self, key: int) -> Carrier | None:
        plate = self.keys.plate(key).rgb
        is_light = set(self.keys.painted(key)) == {"irradiance"} or self.work.spec.changed == ("irradiance",)
        return self._carrier_of(Change.between(plate, self.keys.picture(key), self.work.view.exposure), plate, is_light)

    def _make_pass_carriers(self, key: int) -> dict[Pass, Carrier]:
        plate = self.keys.plate(key).rgb
        carriers, changed = {}, self.conflicts.at_full_size(key, plate, written_passes(self.work.job))
        while changed:  # each is let go once it is used
            name, (was, now) = changed.popitem()
            exposure = self.work.view.exposure if name == "irradiance" else 1.0
            change = Change.between(_positive(name, was), _positive(name, now), exposure)
            if carrier := self._carrier_of(change, plate, name == "irradiance"):
                carriers[name] = carrier
        return carriers

    def _carrier_of(self, change: Change | None, plate: Image, is_light: bool) -> Carrier | None:
        fallback = "nearby" if is_light else FALLBACKS[self.work.spec.region]
        return Carrier(change, plate, self.work.view.exposure, fallback) if change else None


def _lacking(keys: Sequence[int], carried: Sequence[Carried]) -> Iterator[str]:
    both_see = carried[0].seen * carried[1].seen > 0.5
    covered = [resize(one.coverage, size_of(one.seen))[both_see] for one in carried]
    for has, lacks in ((0, 1), (1, 0)):
        changed = covered[has] > 0.9
        if changed.sum() > 20 and (covered[lacks][changed] < 0.1).mean() > LACKING_SHARE:
            yield (
                f"the key at frame {keys[lacks]} lacks a change that the key at frame {keys[has]} makes, so that "
                "change fades out between them: paint each key on the current result to keep it"
            )


def _carry(carrier: Carrier | None, pixels: Image, sight: Sight) -> Carried:
    return carrier.carry(pixels, sight) if carrier else Carried.nothing(size_of(pixels), sight.track.visible)


def _positive(name: Pass, pixels: Image) -> Image:
    """A change is a gain, which needs values above zero. A shift leaves differences as they are."""
    return pixels + np.float32(2 if name == "normal" else 1) if name in DATA_PASSES else pixels


def _blend(carried: Sequence[Carried], shares: Sequence[float]) -> Carried:
    if len(carried) == 1:
        return carried[0]
    first, second = carried
    # Keys with one look can stand in for each other's hidden parts; different looks must fade evenly.
    small = [resize(one.difference, size_of(one.seen)) * (first.seen * second.seen)[..., None] for one in carried]
    apart = strongest(np.abs(blur(small[0] - small[1], 2))).sum() / (
        strongest(np.abs(small[0] + small[1])).sum() + 1e-9
    )
    preference = 20 * float(ramp(np.array(apart), 0.25, 0.08))
    weights = [share * (1 + preference * one.seen) for share, one in zip(shares, carried, strict=True)]
    towards = resize(weights[1] / (weights[0] + weights[1]), size_of(first.coverage))
    area = union(first.area, second.area)
    for one, other, weight in (
        (first.difference[area], second.difference[area], tripled(towards[area])),
        (first.coverage[area], second.coverage[area], towards[area]),
    ):
        other -= one  # in place, since each is 100 MB at 4K
        other *= weight
        other += one
    seen = np.maximum(first.seen, second.seen)
    return Carried(second.difference, second.coverage, seen, area, first.delicate | second.delicate)
