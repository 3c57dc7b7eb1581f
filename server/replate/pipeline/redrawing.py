"""The windows of an edit, for an engine that draws every frame afresh."""

from functools import cached_property

import cv2
import numpy as np

from replate.engines.protocol import RenderWindow, WindowKey
from replate.imaging import Image, resize
from replate.passes import PASSES, Pass
from replate.pipeline.crop import crop_around
from replate.pipeline.drawing import Drawing
from replate.pipeline.editing import Crop, Drawn, Editor
from replate.pipeline.store import Arrays, entry_name
from replate.pipeline.work import to_tensor, unpacked


class Redrawing(Drawing):
    def __init__(self, editor: Editor) -> None:
        super().__init__(editor.work)
        self.editor, self.propagation, self.keys = editor, editor.propagation, editor.keys
        self.conflicts, self.decomposition = editor.propagation.conflicts, editor.keys.decomposition
        width, height = self.work.job.size
        self.whole: Crop = (slice(0, height), slice(0, width))

    @cached_property
    def guides(self) -> tuple[Pass, ...]:
        """The plate's passes that the windows read."""
        return tuple(name for name in PASSES if name in self.work.spec.interleave) or self.conflicts.guides()[0]

    @cached_property
    def may_crop(self) -> bool:
        """Every key's change is small enough to gain from a crop."""
        if self.work.spec.finish == "raw" or self.work.spec.region != "auto":
            return False
        changes = (carrier.change for key in self.work.job.key_frames if (carrier := self.propagation.carrier(key)))
        return all(self._around(change.uncropped(change.coverage) > 0.5) for change in changes)

    def drawn(self, frame: int) -> Drawn:
        top, bottom, left, right = self.stored(self.chains.owner[frame], "crop").tolist()
        return Drawn(self.picture(frame), (slice(top, bottom), slice(left, right)))

    def inputs(self, number: int) -> object:
        work, frames = self.work, self.chains.windows[number]
        keys = sorted({key for frame in frames for key in self.propagation.neighbours(frame)})
        keyed = [(key - frames[0], self.keys.name(key), self.conflicts.changed(key)) for key in keys]
        tracks = [
            self.propagation.tracks.name(key, end)
            for key in keys
            for end in (frames[0], frames[-1])
            if key in self.propagation.neighbours(end)
        ]
        plate = [work.identity(work.sources.plate, frame) for frame in frames]
        passes = [] if self.may_crop else [self.decomposition.identity(frame, written=False) for frame in frames]
        matte = work.sources.mask(work.spec.matte) if self.is_anchored(number) else None
        limits = work.spec.region, work.spec.finish, matte and work.identity(matte, frames[0])
        return keyed, tracks, plate, passes, self.guides, limits, self.may_crop

    def window(self, number: int) -> tuple[RenderWindow, Arrays]:
        frames = self.chains.windows[number]
        crop = (self._crop(frames) if self.may_crop else None) or self.whole
        keys = [self._key(frame, frames.index(frame), crop) for frame in frames if frame in self.keys.specs]
        if self.is_anchored(number):
            keys.insert(0, self._anchor(frames[0], crop))
        passes = {name: to_tensor(pixels) for name, pixels in self._passes(frames, crop).items()}
        bounds = np.array([crop[0].start, crop[0].stop, crop[1].start, crop[1].stop])
        return RenderWindow(len(frames), passes, keys, self.interleave(number)), {"crop": bounds}

    def _key(self, frame: int, index: int, crop: Crop) -> WindowKey:
        picture, painted = self.decomposition.model_copy(self.keys.picture(frame)[crop]), self.keys.painted(frame)
        size, view = self.work.job.engine.work_size, self.work.view
        if painted:
            passes = {name: view.show_pass(name, resize(after[crop], size)) for name, (_, after) in painted.items()}
        elif crop == self.whole:
            passes = self.conflicts.as_modelled(frame)
        else:
            passes = self.decomposition.of_still(picture, self.conflicts.changed(frame))
        return WindowKey(index, to_tensor(picture), {name: to_tensor(pixels) for name, pixels in passes.items()})

    def _anchor(self, frame: int, crop: Crop) -> WindowKey:
        """The finished frame is the plate and the tracked key wherever those are known, so windows cannot drift."""
        plate = self.work.plate(frame).rgb
        carried = self.propagation.picture(frame, plate).carried
        finished = self.editor.edit(frame, plate, carried, self.drawn(frame)).picture
        picture = self.decomposition.model_copy(finished[crop])
        changed = {name for key in self.propagation.neighbours(frame) for name in self.conflicts.changed(key)}
        passes = self.decomposition.of_still(picture, [name for name in PASSES if name in changed])
        return WindowKey(0, to_tensor(picture), {name: to_tensor(pixels) for name, pixels in passes.items()})

    def _passes(self, frames: range, crop: Crop) -> dict[Pass, Image]:
        work = self.work
        if crop == self.whole:
            return {name: np.stack([self.decomposition.as_modelled(f, name) for f in frames]) for name in self.guides}

        def decompose() -> Arrays:
            pictures = [self.decomposition.model_copy(work.plate(frame).rgb[crop]) for frame in frames]
            return dict(self.decomposition.of_pictures(pictures, self.guides, work.pulse).items())

        plate = [work.identity(work.sources.plate, frame) for frame in frames]
        name = entry_name("cropped passes", plate, repr(crop), self.guides, work.view.identity, work.engine_identity)
        arrays = work.store.fetch(name, decompose)
        return {name: unpacked(arrays[name]) for name in self.guides}

    def _crop(self, frames: range) -> Crop | None:
        """One crop for the window, around everywhere that the edit goes in it."""
        visited = np.zeros(self.propagation.tracks.size[::-1], bool)
        for frame in frames:
            self.work.pulse()
            for key, (_, track) in self.propagation.reaching(frame).items():
                if carrier := self.propagation.carrier(key):
                    visited |= carrier.tracked_coverage(track) > 0.5
        return self._around(visited)

    def _around(self, mask: Image) -> Crop | None:
        if not mask.any():
            return None
        box = np.array(cv2.boundingRect(mask.view(np.uint8))) / np.tile(mask.shape[::-1], 2)
        return crop_around(box, self.work.job.size, self.work.job.engine.work_size)
