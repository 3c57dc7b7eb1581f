"""Prepared keys: the whole picture at each keyed frame, and its passes, with the missing side derived."""

from functools import lru_cache

import numpy as np

from replate.imaging import Image, blur, grow, resize, size_of, strongest
from replate.passes import DATA_PASSES, PASSES, Pass
from replate.pipeline.decomposition import Decomposition, Passes
from replate.pipeline.key_picture import Encoding, Underlay, whole_picture
from replate.pipeline.store import Arrays, entry_name
from replate.pipeline.work import Work, packed, to_tensor, unpacked
from replate.tracking.appearance import BLACK

SUSPICIOUS_SHIFT = 0.012  # of the width; image generators shift less


class Keys:
    def __init__(self, work: Work, decomposition: Decomposition) -> None:
        self.work, self.decomposition = work, decomposition
        self.specs = {key.frame: key for key in work.spec.keys}
        self.prepared = lru_cache(maxsize=2)(
            lambda frame: work.store.fetch(self.name(frame), lambda: self._prepare(frame))
        )

    def name(self, frame: int) -> str:
        work, spec = self.work, self.specs[frame]
        files: list[tuple[Pass | None, str | None]] = [(None, spec.picture), *spec.passes.items()]
        parts = [(name, work.identity(work.sources.key(path, name), frame)) for name, path in files if path]
        under: list[object] = [work.identity(work.sources.plate, frame), work.view.identity]
        if spec.passes:
            given = [work.sources.painted_on(name) for name in PASSES]
            under += [
                work.identity(source, frame) if source else self.decomposition.identity(frame) for source in given
            ]
            under.append(work.engine_identity)
        return entry_name("key", parts, under)

    def picture(self, frame: int) -> Image:
        picture: Image = self.prepared(frame)["picture"]
        return picture

    def painted(self, frame: int) -> dict[Pass, tuple[Image, Image]]:
        """Each pass that the key changes, before and after."""
        arrays = self.prepared(frame)
        return {name: (arrays[f"{name}.before"], arrays[name]) for name in PASSES if name in arrays}

    def warnings(self, frame: int) -> list[str]:
        spec, (shift, foreign) = self.specs[frame], self.prepared(frame)["registration"]
        if foreign:
            return [f"{spec.picture} does not match frame {frame}: it seems to come from another frame or shot"]
        if shift > SUSPICIOUS_SHIFT:
            return [
                f"{spec.picture} was moved by {shift:.1%} of the width to fit frame {frame}: is it from another frame?"
            ]
        return []

    def _prepare(self, frame: int) -> Arrays:
        work, spec, plate = self.work, self.specs[frame], self.work.plate(frame)
        arrays = {"picture": plate.rgb, "registration": np.zeros(2)}
        before = self._painted_on(frame, plate.rgb) if spec.passes else {}
        after: Passes = {}
        for name, path in spec.passes.items():
            source = work.sources.key(path, name)
            under = Underlay(before[name], None, work.sources.plate.clip, self._encoding(name), is_plate=False)
            painted, _ = whole_picture(work.read(source, frame), source.clip, under)
            if not np.array_equal(painted, before[name]):
                after[name] = painted
                arrays |= {name: painted, f"{name}.before": before[name]}
        if spec.picture:
            source = work.sources.key(spec.picture, None)
            under = Underlay(plate.rgb, plate.alpha, work.sources.plate.clip, self._encoding(None), is_plate=True)
            arrays["picture"], found = whole_picture(work.read(source, frame), source.clip, under)
            arrays["registration"] = np.array([found.shift, found.foreign], float)
        elif after:
            arrays["picture"] = self._relit(self._reshaded(plate.rgb, before, after), before, after)
        return arrays

    def _encoding(self, name: Pass | None) -> Encoding:
        if name in DATA_PASSES:
            return Encoding(np.eye(3) / 2, False, 0.5) if name == "normal" else Encoding(np.eye(3), False)
        return Encoding(np.eye(3) * (1 if name == "albedo" else self.work.view.exposure))

    def _painted_on(self, frame: int, plate: Image) -> Passes:
        given = {name: self.work.sources.painted_on(name) for name in PASSES}
        passes = self.decomposition.at_full_size(frame, plate, [name for name in PASSES if not given[name]])
        return passes | {name: self.work.read(source, frame).rgb for name, source in given.items() if source}

    def _relit(self, picture: Image, before: Passes, after: Passes) -> Image:
        """Albedo and irradiance multiply, so their change needs no model and keeps the key's full size."""
        was = before["albedo"] * before["irradiance"]
        now = after.get("albedo", before["albedo"]) * after.get("irradiance", before["irradiance"])
        # Scaled to the real pixel, so that the old texture leaves no trace in what the passes fail to explain.
        black = np.float32(0.25 * BLACK / self.work.view.exposure)
        return picture + (now - was) * np.clip((picture + black) / (np.abs(was) + black), 0, 2.5)

    def _reshaded(self, plate: Image, before: Passes, after: Passes) -> Image:
        """The engine draws the frame with and without the painted normal or material; their ratio is the change."""
        names, work, view = [name for name in DATA_PASSES if name in after], self.work, self.work.view
        if not names:
            return plate
        size, engine = work.job.engine.work_size, work.load_engine()
        picture = to_tensor(view.show(resize(plate, size)))
        old = {name: to_tensor(view.show_pass(name, resize(before[name], size))) for name in PASSES}
        new = {name: to_tensor(view.show_pass(name, resize(after[name], size))) for name in names}
        drawn = [
            engine.repaint(picture, old, {n: side[n] for n in names}, work.job.engine, work.pulse)
            for side in (old, new)
        ]
        was, now = (view.unshow(unpacked(packed(picture))) for picture in drawn)
        black = np.float32(BLACK / view.exposure)
        painted = np.max([strongest(np.abs(after[name] - before[name])) > 0 for name in names], axis=0)
        region = (
            np.where(painted, 1, blur(grow(painted.astype(np.float32), 1), 1.0)) if work.job.engine.redraws else painted
        )
        gain = resize((now - was) / (np.abs(was) + black), size_of(plate))
        return plate + (np.abs(plate) + black) * gain * region[..., None].astype(np.float32)
