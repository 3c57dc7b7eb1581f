"""X→RGB from passes that the user supplies."""

from functools import partial

import numpy as np

from replate.engines.protocol import RenderWindow, WindowKey
from replate.imaging import Image, by_rows, resize
from replate.media import Frame, convert
from replate.passes import PASSES, Pass
from replate.pipeline.canvas import fitted
from replate.pipeline.drawing import Drawing
from replate.pipeline.enlarge import Enlarger
from replate.pipeline.manifest import key_sources
from replate.pipeline.sources import Source
from replate.pipeline.store import Arrays
from replate.pipeline.windows import key_shares
from replate.pipeline.work import Work, to_tensor


class Rendering(Drawing):
    def __init__(self, work: Work) -> None:
        super().__init__(work)
        self.passes = {name: work.sources.render_pass(name) for name in PASSES if name in work.spec.sources}
        self.key_files = list(key_sources(work.job, work.sources))
        self._bad: dict[tuple[str, int], int] = {}  # NaN or Inf pixels read for the window in hand

    def inputs(self, number: int) -> object:
        work, frames, keys = self.work, self.chains.windows[number], self._keys_of(number)
        passes = {name: [work.identity(source, f) for f in (*frames, *keys)] for name, source in self.passes.items()}
        keyed = [(f - frames[0], name, work.identity(source, f)) for f, name, source in self.key_files if f in keys]
        return passes, keyed, self._guides(number)

    def window(self, number: int) -> tuple[RenderWindow, Arrays]:
        frames, self._bad = self.chains.windows[number], {}
        keys = [self._key(frame, (frame - frames[0]) * frames.step) for frame in self._keys_of(number)]
        if self.is_anchored(number):
            keys.insert(0, WindowKey(0, to_tensor(self.picture(frames[0])), {}))
        passes = {
            name: to_tensor([self._shown(self.passes[name], f, name) for f in frames]) for name in self._guides(number)
        }
        bad = np.array([self._bad.get(read, 0) for read in self._reads(number)])
        return RenderWindow(len(frames), passes, keys, self.interleave(number)), {"bad_pixels": bad}

    def bad_pixels(self, number: int) -> list[tuple[str, int, int]]:
        counts = zip(self._reads(number), self.stored(number, "bad_pixels").tolist(), strict=True)
        return [(*read, count) for read, count in counts if count]

    def at_full_size(self, frame: int, first_pass: Frame) -> Image:
        """Scene-linear, with the detail of the albedo pass, which is the first wherever it is given."""
        view, picture = self.work.view, self.picture(frame)
        if "albedo" not in self.passes:
            return by_rows(view.unshow, resize(picture, self.work.job.size))
        enlarger = Enlarger(by_rows(partial(view.show_pass, "albedo"), first_pass.rgb), self.work.job.engine.work_size)
        unshow = partial(view.unshow_pass, "irradiance")  # light may pass white
        return by_rows(unshow, enlarger.enlarge(picture, textured=True))

    def _reads(self, number: int) -> list[tuple[str, int]]:
        """The source and frame of each picture that a window is made from."""
        keyed = [(source.name, frame) for frame, _, source in self.key_files if frame in self._keys_of(number)]
        return keyed + [(source.name, f) for source in self.passes.values() for f in self.chains.windows[number]]

    def _guides(self, number: int) -> list[Pass]:
        """A pass that a key repaints is out of date on every other frame."""
        if self.work.spec.interleave:
            return list(self.passes)
        conflicted = {name for _, name, _ in self.key_files}
        return [name for name in self.passes if name not in conflicted] or list(self.passes)

    def _keys_of(self, number: int) -> list[int]:
        frames, keys = self.chains.windows[number], self.work.job.key_frames
        if self.work.job.engine.redraws:
            return [frame for frame in frames if frame in keys]
        return sorted({key for frame in frames for key in key_shares(keys, frame)})

    def _key(self, frame: int, index: int) -> WindowKey:
        files = {} if self.work.job.engine.redraws else dict[Pass | None, Source](self.passes.items())
        files |= {name: source for keyed, name, source in self.key_files if keyed == frame}
        shown = {name: to_tensor(self._shown(source, frame, name)) for name, source in files.items()}
        return WindowKey(index, shown.get(None), {name: pixels for name, pixels in shown.items() if name})

    def _shown(self, source: Source, frame: int, name: Pass | None) -> Image:
        work, first = self.work, self.work.sources.plate.clip
        work.pulse()
        read = work.read(source, frame)
        self._bad[source.name, frame] = read.bad_pixels
        pixels = convert(read.rgb, source.clip.space, work.sources.plate.space)
        pixels = resize(fitted(pixels, source.clip, first, sharp=True), work.job.engine.work_size)
        return work.view.show_pass(name, pixels) if name else work.view.show(pixels)
