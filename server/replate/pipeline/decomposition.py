"""RGB→X over a shot: the model's windows, and full-size passes from them."""

import hashlib
from collections.abc import Sequence

import numpy as np

from replate.engines.protocol import OnProgress
from replate.imaging import Image, by_rows, resize
from replate.media import stored
from replate.passes import DATA_PASSES, PASSES, Pass
from replate.pipeline.enlarge import Enlarger
from replate.pipeline.memo import remembered
from replate.pipeline.plan import pass_grid
from replate.pipeline.store import entry_name
from replate.pipeline.work import Work, packed, to_tensor, unpacked

Passes = dict[Pass, Image]


class Decomposition:
    def __init__(self, work: Work) -> None:
        self.work = work
        self.grid = pass_grid(work.job)
        self._window_identity = remembered(self._identify, 8)
        self._step = remembered(self._measure_step, 8)
        self._pictures = remembered(self._read_window, 1)

    def model_copy(self, linear: Image) -> Image:
        return self.work.view.show(resize(linear, self.work.job.engine.work_size))

    def identity(self, frame: int, written: bool) -> list[str]:
        """Of a frame's passes, as modelled or as written."""
        numbers = self.grid.covering([frame], neighbours=written and self.work.job.engine.redraws)
        return [self._window_identity(number) for number in numbers]

    def ensure_window(self, number: int, passes: Sequence[Pass], on_progress: OnProgress) -> None:
        work = self.work
        missing = [name for name in passes if work.store.get(self._name(number, name), ()) is None]
        if missing:
            wanted = missing if work.job.engine.redraws else PASSES
            for name, frames in self.of_pictures(self._pictures(number), wanted, on_progress).items():
                work.store.put(self._name(number, name), {str(index): frame for index, frame in enumerate(frames)})

    def as_modelled(self, frame: int, name: Pass) -> Image:
        """At the work size, as the model sees it."""
        return np.sum(
            [self._stored(n, frame, name) * np.float32(share) for n, share in self.grid.shares(frame).items()], 0
        )

    def levelled(self, frame: int, name: Pass) -> Image:
        """The same, for writing. A model that samples picks its own scale for paint and light in each window.

        So each window is scaled, smoothly along its length, to meet both of its neighbours half way.
        """
        if name in DATA_PASSES or not self.work.job.engine.redraws or not self.grid.overlap:
            return self.as_modelled(frame, name)
        parts = []
        for number, share in self.grid.shares(frame).items():
            into = frame - self.grid.window(number).start - self.grid.overlap + 1
            along = np.clip(into / (self.grid.length - 2 * self.grid.overlap + 1), 0, 1)
            gain = self._step(number - 1, name) ** (-(1 - along) / 2) * self._step(number, name) ** (along / 2)
            parts.append(self._stored(number, frame, name) * (share * gain).astype(np.float32))
        return np.sum(parts, 0)

    def at_full_size(self, frame: int, plate: Image, passes: Sequence[Pass]) -> Passes:
        """Scene-linear, with the values that they have once written."""
        view, float32 = self.work.view, self.work.sources.plate.clip.needs_float
        if not passes:
            return {}
        enlarger = Enlarger(by_rows(view.show, plate), self.work.job.engine.work_size)

        def written(name: Pass) -> Image:
            shown = enlarger.enlarge(self.levelled(frame, name), name == "albedo")
            return by_rows(lambda rows: stored(view.unshow_pass(name, rows), float32), shown)

        return {name: written(name) for name in passes}

    def of_still(self, picture: Image, passes: Sequence[Pass] = PASSES) -> Passes:
        """One model copy on its own, such as a key, or the plate's frame that every later key is compared with."""
        work, content = self.work, hashlib.sha256(picture.tobytes()).hexdigest()
        entry = entry_name("still", content, passes, work.engine_identity | {"ref_guidance": None})
        made = work.store.fetch(entry, lambda: dict(self.of_pictures([picture], passes, work.pulse).items()))
        return {name: unpacked(made[name][0]) for name in passes}

    def of_pictures(self, pictures: Sequence[Image], passes: Sequence[Pass], on_progress: OnProgress) -> Passes:
        """(T,H,W,3) each, in their stored form."""
        made = self.work.load_engine().decompose(to_tensor(pictures), passes, self.work.job.engine, on_progress)
        return {name: packed(made[name]) for name in passes}

    def _stored(self, number: int, frame: int, name: Pass) -> Image:
        index = str(frame - self.grid.window(number).start)
        while (arrays := self.work.store.get(self._name(number, name), [index])) is None:
            self.ensure_window(number, [name], self.work.pulse)
        return unpacked(arrays[index])

    def _measure_step(self, number: int, name: Pass) -> Image:
        """(3,): the next window's scale over this one's, on the frames that they share."""
        if not 0 <= number < self.grid.last:
            return np.ones(3)
        shared = self.grid.window(number)[-self.grid.overlap :]
        this, after = (np.mean([self._stored(n, f, name) for f in shared], (0, 1, 2)) for n in (number, number + 1))
        return np.clip((after + 1e-3) / (this + 1e-3), 0.25, 4)

    def _name(self, number: int, name: Pass) -> str:
        return entry_name("pass", name, self._window_identity(number))

    def _identify(self, number: int) -> str:
        work = self.work
        frames = [work.identity(work.sources.plate, frame) for frame in self.grid.window(number)]
        return entry_name(frames, work.view.identity, work.engine_identity | {"ref_guidance": None})

    def _read_window(self, number: int) -> list[Image]:
        pictures = []
        for frame in self.grid.window(number):
            self.work.pulse()
            pictures.append(self.model_copy(self.work.plate(frame).rgb))
        return pictures
