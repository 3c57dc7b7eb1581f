"""What movies and image sequences have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Self

from replate.errors import ReplateError
from replate.media.box import Box
from replate.media.frame import Frame, Part, Picture
from replate.media.space import Space
from replate.media.timecode import Timecode

HALF_BITS = 10  # the deepest integers that survive a trip through linear half floats


class Clip(ABC):
    """Numbered frames of one size. Use one clip from one thread at a time."""

    source: str
    frames: range
    is_still: bool = False
    canvas: Box
    display: Box
    pixel_aspect: float
    space: Space
    bits: int | None
    lossy: bool
    needs_float: bool
    rate: Fraction | None
    layers: tuple[str, ...] = ()  # what `layer` may choose
    warnings: tuple[str, ...] = ()  # assumptions that the user should hear of

    @abstractmethod
    def path(self, frame: int) -> Path:
        """The file that holds the frame."""

    @abstractmethod
    def read(self, frame: int) -> Frame:
        """Any frame, in any order. A still gives its one picture for every number."""

    @abstractmethod
    def close(self) -> None: ...

    def check(self, frames: range) -> None:
        """Refuses, without decoding the shot, what would stop these frames from being read."""
        for frame in (*frames[:1], *frames[-1:]):
            if frame not in self.frames:
                raise ReplateError(
                    f"{self.source} has no frame {frame}; choose from frames {self.frames[0]}-{self.frames[-1]}"
                )

    def spread(self, count: int) -> list[int]:
        """Up to `count` frame numbers, evenly over the shot."""
        return sorted({self.frames[(len(self.frames) - 1) * step // max(count - 1, 1)] for step in range(count)})

    def samples(self, count: int) -> Iterator[Frame]:
        """Those frames, passing over any that cannot be read."""
        for frame in self.spread(count):
            with suppress(ReplateError):
                yield self.read(frame)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _check_display(self, display: Box, where: str) -> None:
        if display != self.display:
            raise ReplateError(
                f"{where} is {display}, but the shot starts at {self.display}; give every frame the same size"
            )

    def _frame(
        self,
        picture: Picture,
        timecode: Timecode | None,
        needs_float: bool,
        read_rest: Callable[[], list[Part]] = list,
    ) -> Frame:
        rgb, alpha = picture.on(self.canvas)
        return Frame(
            rgb=rgb,
            alpha=alpha,
            bad_pixels=picture.bad_pixels,
            canvas=self.canvas,
            display=self.display,
            data_window=picture.window,
            pixel_aspect=self.pixel_aspect,
            needs_float=needs_float,
            timecode=timecode,
            rate=self.rate,
            overscan=None if self.canvas.union(picture.window) == self.canvas else picture,
            read_rest=read_rest,
        )
