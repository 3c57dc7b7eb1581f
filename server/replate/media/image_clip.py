"""A clip made of image files."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from replate.errors import ReplateError
from replate.media.box import check_size
from replate.media.channels import layer_names
from replate.media.clip import HALF_BITS, Clip
from replate.media.encoding import Encoding, Reading
from replate.media.frame import Frame, Part, develop
from replate.media.image_file import ImageFile, open_reader
from replate.media.names import Sequence
from replate.media.space import convert


class ImageClip(Clip):
    def __init__(self, sequence: Sequence, reading: Reading, layer: str | None, prefer: str | None) -> None:
        self._sequence, self._reading, self._layer, self._prefer = sequence, reading, layer, prefer
        self.source = str(sequence.pattern)
        self.frames = range(min(sequence.files), max(sequence.files) + 1)
        self.is_still = sequence.is_still
        with self._open(self._first_sound_frame()) as file:
            encoding = self._encoding(file)
            self.display, self.canvas = file.display, file.display.union(file.window)
            self.pixel_aspect, self.rate = file.pixel_aspect, file.rate
            self.space, self.bits, self.lossy = encoding.space, file.bits, file.lossy
            self.needs_float = _needs_float(file, encoding)
            self.layers = layer_names(file.choices)
            self.warnings = tuple(self._doubts(file))
        self._reading = replace(reading, like=self.space)  # for a frame that was saved again without its tag

    def _first_sound_frame(self) -> int:
        """A bad first frame is no error unless it is asked for."""
        for frame in sorted(self._sequence.files):
            with suppress(ReplateError), self._open(frame):
                return frame
        return self.frames[0]

    def _doubts(self, file: ImageFile) -> Iterator[str]:
        origin = self.space.origin
        if file.format == "dpx" and origin and origin.bits and not origin.stated and not origin.declared:
            yield f"{self.source} names no colour space and is read as sRGB; if it is log, give --colorspace"
        if file.deep_parts:
            yield f"{self.source} has deep parts, which are not carried over: {', '.join(file.deep_parts)}"

    def path(self, frame: int) -> Path:
        if self.is_still:
            return self._sequence.pattern
        if frame not in self._sequence.files:
            self.check(range(frame, frame + 1))
        return self._sequence.files[frame]

    @contextmanager
    def _open(self, frame: int) -> Iterator[ImageFile]:
        path = self.path(frame)
        where = str(path) if self.is_still else f"{path} (frame {frame})"
        with open_reader(path, where) as reader:
            yield ImageFile(reader, path, self._layer, self._prefer, where)

    def _encoding(self, file: ImageFile) -> Encoding:
        stated = file.stated_space if self._reading.kind == "picture" else None
        return self._reading.encoding(stated, file.bits, file.where)

    def _check_fit(self, file: ImageFile) -> None:
        self._check_display(file.display, file.where)
        check_size(file.window.union(self.canvas), file.where)

    def check(self, frames: range) -> None:
        super().check(frames)
        if gaps := self._sequence.gaps(frames):
            raise ReplateError(
                f"{self.source} is missing frame {gaps}; restore it, or choose an unbroken range with --frames"
            )
        for frame in frames:
            with self._open(frame) as file:
                self._check_fit(file)
                self._encoding(file)
                file.check_whole()

    def read(self, frame: int) -> Frame:
        with self._open(frame) as file:
            self._check_fit(file)
            encoding = self._encoding(file)
            picture = develop(*file.read_picture(), file.straight_alpha, encoding, file.window)
            picture = replace(picture, rgb=convert(picture.rgb, encoding.space, self.space))
            return self._frame(picture, file.timecode, _needs_float(file, encoding), partial(self._read_rest, frame))

    def _read_rest(self, frame: int) -> list[Part]:
        with self._open(frame) as file:
            return file.read_rest()

    def close(self) -> None:
        """No file stays open between reads."""


def _needs_float(file: ImageFile, encoding: Encoding) -> bool:
    return file.bits > HALF_BITS if file.bits else not (file.is_half and encoding.curve is None)
