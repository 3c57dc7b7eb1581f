"""Make each frame's outputs and write them to the staging folder."""

import math
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import cv2

from replate.imaging import Image, resize
from replate.media import Frame, Layer, stored, write_frame
from replate.passes import DATA_PASSES, MASKS
from replate.pipeline.conflicts import Conflicts
from replate.pipeline.decomposition import Decomposition, Passes
from replate.pipeline.editing import Edited, Editor
from replate.pipeline.keys import Keys
from replate.pipeline.plan import written_passes
from replate.pipeline.propagation import Propagation
from replate.pipeline.redrawing import Redrawing
from replate.pipeline.rendering import Rendering
from replate.pipeline.report import save_thumbnails
from replate.pipeline.results import sequence_patterns
from replate.pipeline.steadying import Steadying
from replate.pipeline.tracks import Tracks
from replate.pipeline.work import Work
from replate.spec import frame_file

MOST_WAITING_PIXELS = 45_000_000

Outputs = dict[str, Image]
Files = dict[Path, dict[str, Layer]]


class Finisher:
    def __init__(self, work: Work) -> None:
        self.work, self.spec = work, work.spec
        self.decomposition = Decomposition(work)
        self.tracks = Tracks(work)
        self.keys = Keys(work, self.decomposition)
        self.conflicts = Conflicts(self.keys)
        self.editor = Editor(Propagation(self.conflicts, self.tracks))
        self.steadying = Steadying(self.editor.propagation)
        self.passes = written_passes(work.job)
        self.crowded = math.prod(work.job.size) * len(self.spec.outputs) > MOST_WAITING_PIXELS

    @cached_property
    def redrawing(self) -> Redrawing:
        return Redrawing(self.editor)

    @cached_property
    def rendering(self) -> Rendering:
        return Rendering(self.work)

    def finish(self, frames: Sequence[int]) -> None:
        """Each frame is written while the next is made, unless two would take too much memory."""
        with ThreadPoolExecutor(1) as writer:
            writing = writer.submit(lambda: None)
            for count, frame in enumerate(frames):
                self.work.on_progress(count / len(frames))
                if self.crowded:
                    writing.result()
                previous, writing = writing, writer.submit(self._write, *self._make(frame))
                previous.result()
            self.steadying.keep_for(None)
            writing.result()

    def _make(self, frame: int) -> tuple[Files, Frame | None]:
        plate = self.steadying.plate(frame) if self.spec.kind == "edit" else self.work.plate(frame)
        raw = self.spec.finish == "raw"
        if plate.bad_pixels:
            self.work.notes.bad_pixels[frame] = plate.bad_pixels
        outputs = self._raw(frame, plate) if raw else self._finished(frame, plate)
        save_thumbnails(self.work, frame, plate.rgb, {name: outputs[name] for name in self.spec.outputs})
        return self._lay_out(frame, outputs), None if raw else plate

    def _finished(self, frame: int, plate: Frame) -> Outputs:
        if self.spec.kind == "render":
            return {"render": self.rendering.at_full_size(frame, plate)}
        if self.spec.kind == "decompose":
            return self._with_residual(plate.rgb, self.decomposition.at_full_size(frame, plate.rgb, self.passes))
        if self.passes:
            self.editor.propagation.prepare(frame)
        edited = self._edited(frame, plate.rgb)
        passes = self.editor.passes(frame, plate.rgb, self.passes) if self.passes else {}
        confidence = edited.confidence
        guessed = 1 - cv2.mean(confidence)[0]
        self.work.notes.guessed[frame] = guessed
        self.work.notes.confidence[frame] = round(1 - guessed / max(cv2.mean(edited.matte)[0], 1e-9), 3)
        return {"edit": edited.picture, "matte": edited.matte, "confidence": confidence} | self._with_residual(
            edited.picture, passes
        )

    def _edited(self, frame: int, plate: Image) -> Edited:
        is_key = frame in self.keys.specs
        drawn = self.redrawing.drawn(frame) if self.work.job.engine.redraws and not is_key else None
        carried = None if is_key else self.steadying.carried(frame)
        self.steadying.keep_for(None if self.crowded else frame + 1)  # its passes need the memory
        return self.editor.edit(frame, plate, carried, drawn)

    def _raw(self, frame: int, plate: Frame) -> Outputs:
        view, engine = self.work.view, self.work.job.engine
        if self.spec.kind == "decompose":
            return {
                name: view.unshow_pass(name, self.decomposition.levelled(frame, name), tidy=False)
                for name in self.passes
            }
        if self.spec.kind == "edit" and not engine.redraws:
            return {"edit": resize(self._edited(frame, plate.rgb).picture, engine.work_size)}
        return {
            self.spec.kind: view.unshow(
                (self.rendering if self.spec.kind == "render" else self.redrawing).picture(frame)
            )
        }

    def _with_residual(self, picture: Image, passes: Passes) -> Outputs:
        outputs: Outputs = dict(passes.items())
        if "residual" in self.spec.outputs:
            float32 = self.work.sources.plate.clip.needs_float
            outputs["residual"] = picture - stored(passes["albedo"], float32) * stored(passes["irradiance"], float32)
        return outputs

    def _lay_out(self, frame: int, outputs: Outputs) -> Files:
        source = self.work.sources.plate
        files: Files = defaultdict(dict)
        for name, pattern in sequence_patterns(self.spec).items():
            is_data = name in (*DATA_PASSES, *MASKS)
            space, float32 = None if is_data else source.space, source.clip.needs_float and not is_data
            layer = Layer(outputs[name], space, float32, is_plate=name == "edit")
            files[Path(self.work.job.staging, frame_file(pattern, frame))][name] = layer
        return files

    def _write(self, files: Files, like: Frame | None) -> None:
        for path, layers in files.items():
            write_frame(path, layers, like, compression=self.spec.compression)
