"""Which passes a key changes. A picture key is decomposed beside its plate frame, the same way, and compared."""

from collections.abc import Collection

import numpy as np

from replate import srgb
from replate.imaging import Image, blur, brightness, grow, ramp, resize, size_of, strongest, weighted_blur
from replate.passes import PASSES, Pass
from replate.pipeline.decomposition import Passes
from replate.pipeline.keys import Keys
from replate.pipeline.memo import remembered
from replate.pipeline.store import Arrays, entry_name
from replate.pipeline.view import unit
from replate.tracking.appearance import BLACK

LEAST_MOVE = 0.04  # mean difference, as the model sees it, where the picture changed
SHARE_OF_LARGEST = 0.5


class Conflicts:
    def __init__(self, keys: Keys) -> None:
        self.keys, self.work, self.decomposition = keys, keys.work, keys.decomposition
        self._compared = remembered(self._fetch, 2)
        self.moves = remembered(self._moves, None)

    def changed(self, frame: int) -> tuple[Pass, ...]:
        if self.keys.specs[frame].passes:
            return tuple(name for name, move in self.moves(frame).items() if move)
        if self.work.spec.changed:
            return self.work.spec.changed
        moves = self.moves(frame)
        limit = max(LEAST_MOVE, SHARE_OF_LARGEST * max(moves.values()))
        return tuple(name for name, move in moves.items() if move and (move >= limit or move == max(moves.values())))

    def guides(self) -> tuple[tuple[Pass, ...], list[str]]:
        """The passes that no key contradicts, which steer the frames between keys; and any warning."""
        frames = self.work.job.key_frames
        conflicted = {name for frame in frames for name in self.changed(frame)}
        if "normal" in conflicted:  # light falls differently on a new shape
            conflicted.add("irradiance")
        if free := tuple(name for name in PASSES if name not in conflicted):
            return free, []
        least = min(PASSES, key=lambda name: max(self.moves(frame)[name] for frame in frames))
        return (least,), [f"the keys change all four passes, so the plate's {least}, changed least, steers the shot"]

    def as_modelled(self, frame: int) -> Passes:
        """The changed passes of a picture key, at the work size."""
        compared = self._compared(frame)
        return {name: compared[name] for name in self.changed(frame) if name in compared}

    def at_full_size(self, frame: int, plate: Image, names: Collection[Pass]) -> dict[Pass, tuple[Image, Image]]:
        """The changed passes before and after. A picture key's, among `names`, are derived from the plate's."""
        if self.keys.specs[frame].passes:
            return self.keys.painted(frame)
        picture, changed, black = self.keys.picture(frame), self.changed(frame), BLACK / self.work.view.exposure / 4
        wanted = [name for name in names if name in ("albedo", "irradiance", *changed)]
        before = self.decomposition.at_full_size(frame, plate, wanted)
        ratio = (np.maximum(picture, 0) + black) / (np.maximum(plate, 0) + black)
        light = resize(self._light_share(frame, changed), size_of(plate))[..., None]
        touched = (strongest(np.abs(picture - plate)) > 0)[..., None]
        after: Passes = {}
        for name, was in before.items():
            if name == "albedo" or name == "irradiance":
                now = (was + np.float32(BLACK / 4) * (name == "albedo")) * (
                    ratio ** (light if name == "irradiance" else 1 - light) - 1
                ) + was
            else:
                compared = self._compared(frame)
                now = was + resize(compared[name] - compared[f"{name}.before"], size_of(plate)) * (
                    2 if name == "normal" else 1
                )
                now = unit(now) if name == "normal" else now.clip(0, 1)
            after[name] = np.where(touched, now, was)
        return {name: (before[name], now) for name, now in after.items()}

    def _light_share(self, frame: int, changed: Collection[Pass]) -> Image:
        """(h,w): how much of the picture's change is light rather than paint."""
        if "albedo" not in changed or "irradiance" not in changed:
            return np.full((1, 1), "albedo" not in changed, np.float32)
        compared = self._compared(frame)
        paint, light = (
            brightness(
                np.abs(
                    np.log(srgb.decode(compared[name]) + 0.02) - np.log(srgb.decode(compared[f"{name}.before"]) + 0.02)
                )
            )
            for name in ("albedo", "irradiance")
        )
        share = weighted_blur(light**2 / (light**2 + paint**2 + 1e-9), light + paint, paint.shape[1] / 16, doubt=1e-6)
        return ramp(share, 0.45, 0.65)  # the lesser of the two is more often the model's error than a second edit

    def _moves(self, frame: int) -> dict[Pass, float]:
        if self.keys.specs[frame].passes:
            painted = self.keys.painted(frame)
            return {
                name: float(np.abs(np.subtract(*painted[name])).mean()) if name in painted else 0.0 for name in PASSES
            }
        compared = self._compared(frame)
        weight = compared["weight"]
        if not weight.any():
            return dict.fromkeys(PASSES, 0.0)
        moved = {name: strongest(np.abs(compared[name] - compared[f"{name}.before"])) for name in PASSES}
        return {name: float((move * weight).sum() / weight.sum()) for name, move in moved.items()}

    def _fetch(self, frame: int) -> Arrays:
        name = entry_name("compared", self.keys.name(frame), self.work.engine_identity)
        return self.work.store.fetch(name, lambda: self._compare(frame))

    def _compare(self, frame: int) -> Arrays:
        before, after = map(self.decomposition.model_copy, (self.keys.plate(frame).rgb, self.keys.picture(frame)))
        difference = strongest(np.abs(after - before))
        arrays = {"weight": blur(grow(difference, 1), 1.0) * (difference > 0)}
        if difference.any():
            arrays |= self.decomposition.of_still(after).items()
            arrays |= {f"{name}.before": pixels for name, pixels in self.decomposition.of_still(before).items()}
        return arrays
