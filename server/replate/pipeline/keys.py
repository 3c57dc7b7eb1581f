"""Prepared keys: the whole picture at each keyed frame, and its passes, with the missing side derived."""

from itertools import compress

import numpy as np

from replate.imaging import Image, blur, grow, resize, size_of, strongest
from replate.passes import DATA_PASSES, PASSES, Pass
from replate.pipeline.decomposition import Decomposition, Passes
from replate.pipeline.key_picture import Encoding, Underlay, whole_picture
from replate.pipeline.memo import remembered
from replate.pipeline.registration import Registration
from replate.pipeline.sources import Source
from replate.pipeline.store import Arrays, entry_name
from replate.pipeline.work import Work, packed, to_tensor, unpacked
from replate.tracking.appearance import BLACK

SUSPICIOUS_SHIFT = 0.012  # of the width; image generators shift less
EVERYWHERE = 0.9  # of a frame
FAINT = 3 / 255  # display-referred


class Keys:
    def __init__(self, work: Work, decomposition: Decomposition) -> None:
        self.work, self.decomposition = work, decomposition
        self.specs = {key.frame: key for key in work.spec.keys}
        self.plate = remembered(work.plate, 2)  # under a key
        self.prepared = remembered(self._fetch, 1)

    def name(self, frame: int) -> str:
        work, spec = self.work, self.specs[frame]
        parts = [(name, work.identity(source, frame)) for name, source in self._files(frame).items()]
        under: list[object] = [work.identity(work.sources.plate, frame), work.view.identity]
        if spec.passes:
            given = [work.sources.painted_on(name) for name in PASSES]
            under += [
                work.identity(source, frame) if source else self.decomposition.identity(frame, written=True)
                for source in given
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

    def bad_pixels(self, frame: int) -> list[tuple[str, int, int]]:
        counts = zip(self._files(frame).values(), self.prepared(frame)["bad_pixels"].tolist(), strict=True)
        plate = self.work.sources.plate.path(frame)  # its own are reported with the plate
        return [(source.name, frame, count) for source, count in counts if count and source.path(frame) != plate]

    def warnings(self, frame: int) -> list[str]:
        spec, clear = self.specs[frame], self.prepared(frame)["transparent"]
        warnings = self._misfit(frame) + self._faint_noise(frame)
        warnings += [
            f"{source.name} is transparent all over, so it changes nothing: save a whole picture without alpha"
            for source in compress(self._files(frame).values(), clear)
        ]
        return warnings + [
            f"{spec.passes[name]} differs everywhere from this job's {name} pass, and all of that is taken as the "
            "edit: if it was painted on another result, name that with --passes-from"
            for name, (before, after) in self.painted(frame).items()
            if not self.work.spec.passes_from and strongest(before != after).mean() > EVERYWHERE
        ]

    def _files(self, frame: int) -> dict[Pass | None, Source]:
        return self.work.sources.key_files(self.specs[frame])

    def _misfit(self, frame: int) -> list[str]:
        spec, (shift, foreign) = self.specs[frame], self.prepared(frame)["registration"]
        if foreign:
            return [f"{spec.picture} does not match frame {frame}: it seems to come from another frame or shot"]
        if shift > SUSPICIOUS_SHIFT:
            return [
                f"{spec.picture} was moved by {shift:.1%} of the width to fit frame {frame}: is it from another frame?"
            ]
        return []

    def _faint_noise(self, frame: int) -> list[str]:
        """A float key is never cleaned, so lossy compression or another program's movie decoder becomes an edit."""
        key, plate, view = self._files(frame).get(None), self.work.sources.plate, self.work.view
        if key is None or key.clip.bits or self.work.spec.matte or not (key.clip.lossy or plate.clip.lossy):
            return []
        before, after = (picture[::4, ::4].copy() for picture in (self.plate(frame).rgb, self.picture(frame)))
        faint = np.median(strongest(np.abs(view.show(after) - view.show(before)))) < FAINT
        if not faint or strongest(before != after).mean() <= EVERYWHERE:
            return []
        return [
            f"{key.name} differs faintly from all of frame {frame}, as lossy compression or another movie decoder "
            "leaves it, and all of that is taken as the edit: give a paint layer with alpha, or add --matte"
        ]

    def _fetch(self, frame: int) -> Arrays:
        return self.work.store.fetch(self.name(frame), lambda: self._prepare(frame))

    def _prepare(self, frame: int) -> Arrays:
        work, spec, plate = self.work, self.specs[frame], self.plate(frame)
        arrays = {"picture": plate.rgb, "registration": np.zeros(2)}
        files = self._files(frame)
        bad_pixels, transparent = dict.fromkeys(files, 0), dict.fromkeys(files, False)

        def whole(name: Pass | None, pixels: Image, alpha: Image | None) -> tuple[Image, Registration]:
            key = work.read(files[name], frame)
            bad_pixels[name] = key.bad_pixels
            transparent[name] = key.alpha is not None and not (key.alpha.any() or key.rgb.any())
            under = Underlay(pixels, alpha, work.sources.plate.clip, self._encoding(name), is_plate=name is None)
            return whole_picture(key, files[name].clip, under)

        before = self._painted_on(frame, plate.rgb) if spec.passes else {}
        after: Passes = {}
        for name in spec.passes:
            painted, _ = whole(name, before[name], None)
            if not np.array_equal(painted, before[name]):
                after[name] = painted
                arrays |= {name: painted, f"{name}.before": before[name]}
        if spec.picture:
            arrays["picture"], found = whole(None, plate.rgb, plate.alpha)
            arrays["registration"] = np.array([found.shift, found.foreign], float)
        elif after:
            arrays["picture"] = self._relit(self._reshaded(plate.rgb, before, after), before, after)
        arrays["bad_pixels"], arrays["transparent"] = (
            np.array([*found.values()]) for found in (bad_pixels, transparent)
        )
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
