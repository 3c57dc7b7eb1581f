"""The pictures that a job reads, opened by the part that they play."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from replate.errors import ReplateError
from replate.files import stamp
from replate.media import Clip, Kind, Space, colour_config_digest, open_clip, rec709
from replate.passes import Pass
from replate.pipeline.results import read_result
from replate.spec import MAX_FRAMES, JobSpec, Key

KINDS: dict[Pass | None, Kind] = {"normal": "normal", "material": "data"}

_checked: set[str] = set()  # so that a server's preview, far from its key, does not open every frame between again


@dataclass(frozen=True)
class Source:
    """A clip, addressed by the plate's frame numbers."""

    name: str
    clip: Clip
    options: tuple[object, ...]  # all that decides its pixels, besides the files
    offset: int = 0
    held: bool = False  # one image that stands for every frame
    is_mask: bool = False

    @property
    def frames(self) -> range:
        return range(self.clip.frames.start - self.offset, self.clip.frames.stop - self.offset)

    @property
    def is_movie(self) -> bool:
        frames = self.clip.frames
        return len(frames) > 1 and self.clip.path(frames[0]) == self.clip.path(frames[-1])

    @property
    def space(self) -> Space:
        """The space of pictures made from it. A data pass has none of its own."""
        return rec709() if self.clip.space.name == "data" else self.clip.space

    def own(self, frame: int) -> int:
        return self.clip.frames.start if self.held else frame + self.offset

    def path(self, frame: int) -> Path:
        return self.clip.path(self.own(frame))

    def has(self, frame: int) -> bool:
        try:
            return frame in self.frames and self.path(frame).is_file()
        except ReplateError:  # a gap
            return False

    def is_sound(self, frame: int) -> bool:
        try:
            self.check(range(frame, frame + 1), "frame")
        except ReplateError:
            return False
        return True

    def check(self, frames: range, role: str) -> None:
        first, last, has = self.own(frames[0]), self.own(frames[-1]), self.clip.frames
        if first not in has or last not in has:
            wanted = f"frame {frames[0]}" if len(frames) == 1 else f"frames {frames[0]}-{frames[-1]}"
            raise ReplateError(
                f"{self.name} has frames {has.start}-{has[-1]}, but the {role} is needed for {wanted}: "
                "number it like the plate, or change --frames"
            )
        states = {frame: self._state(frame) for frame in frames}
        if unchecked := [frame for frame, state in states.items() if state not in _checked]:
            self.clip.check(range(self.own(unchecked[0]), self.own(unchecked[-1]) + 1))
            if len(_checked) > MAX_FRAMES:
                _checked.clear()
            _checked.update(state for state in states.values() if state is not None)

    def _state(self, frame: int) -> str | None:
        """All that a check of the frame depends on."""
        try:
            return f"{self.path(frame)} {stamp(self.path(frame))} {self.own(frame)} {self._reading}"
        except (ReplateError, OSError):
            return None

    @cached_property
    def _reading(self) -> int:
        return hash(repr(self.options))


class Sources:
    def __init__(self, spec: JobSpec) -> None:
        self.spec = spec
        self._closing = ExitStack()
        self._open: dict[tuple[object, ...], Source] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closing.close()

    @property
    def first_pass(self) -> Pass | None:
        return min(self.spec.sources, key=lambda name: (name in KINDS, name), default=None)

    @property
    def plate(self) -> Source:
        """The clip that sets the job's frames, size and colour space. For `render`, that is one of its passes."""
        if name := self.first_pass:
            return self._source(self.spec.sources[name], **self._options(name, self.spec.colorspace))
        plate = self._source(self.spec.plate or "", colorspace=self.spec.colorspace, layer=self.spec.layer)
        # The number in a lone picture's name, such as IMG_0042.jpg, need not be meant as a frame.
        if plate.clip.is_still and (self.spec.frames == (1, 1) or [key.frame for key in self.spec.keys] == [1]):
            return replace(plate, offset=plate.clip.frames.start - 1)
        return plate

    def warnings(self) -> list[str]:
        """What was assumed about the clips opened so far."""
        return [warning for source in self._open.values() for warning in source.clip.warnings]

    def render_pass(self, name: Pass) -> Source:
        return self._beside_plate(self.spec.sources[name], False, **self._options(name, self.spec.colorspace))

    def mask(self, path: str | None) -> Source | None:
        return replace(self._beside_plate(path, True, kind="data", prefer="matte"), is_mask=True) if path else None

    def key_files(self, key: Key) -> dict[Pass | None, Source]:
        """The picture, under None, and each pass."""
        paths: list[tuple[Pass | None, str | None]] = [(None, key.picture), *key.passes.items()]
        return {name: self._key(path, name) for name, path in paths if path}

    def _key(self, path: str, name: Pass | None) -> Source:
        return self._beside_plate(
            path, True, **self._options(name, self.spec.key_colorspace), like_plate=name or "picture"
        )

    def painted_on(self, name: Pass) -> Source | None:
        """The pass that a pass key was painted on, if the job names a result that has it."""
        if not self.spec.passes_from:
            return None
        result = read_result(Path(self.spec.passes_from))
        if name not in result.sequences:
            return None
        source = self._source(str(Path(result.folder, result.sequences[name])), **self._options(name, None))
        return replace(source, held=self.plate.clip.is_still)

    def _options(self, name: Pass | None, colorspace: str | None) -> dict[str, Any]:
        colour = {"kind": KINDS[name]} if name in KINDS else {"colorspace": colorspace}
        return {"prefer": name or self.spec.layer, **colour}

    def _beside_plate(self, path: str, holds: bool, **options: Any) -> Source:
        source = self._source(path, **options)
        has, plate = source.clip.frames, self.plate.frames
        # A movie has no frame numbers of its own, so one as long as the plate runs beside it.
        offset = has.start - plate.start if source.is_movie and len(has) == len(plate) else 0
        return Source(path, source.clip, source.options, offset, holds and source.clip.is_still)

    def _source(self, path: str, like_plate: str | None = None, **options: Any) -> Source:
        identity = (path, like_plate, *sorted(options.items()))
        if identity not in self._open:
            like = None
            if like_plate:  # a pass is linear, even over a log plate
                like = self.plate.space if like_plate == "picture" else self.plate.space.linear
            clip = self._closing.enter_context(open_clip(path, like=like, **options))
            self._open[identity] = Source(path, clip, _read_as(clip, options))
        return self._open[identity]


def _read_as(clip: Clip, options: dict[str, Any]) -> tuple[object, ...]:
    """A clip takes its colour and header from its first frame, which a job need not read."""
    colour = clip.space.name, clip.space.curve_digest, clip.space.to_rec709.tolist()
    header = clip.canvas, clip.display, clip.pixel_aspect, clip.rate, clip.bits, clip.lossy, clip.needs_float
    may_name_others = not (clip.is_still or options.get("kind") or options.get("colorspace"))  # in later frames' tags
    return sorted(options.items()), colour, repr(header), may_name_others and colour_config_digest()
