"""Between timeline frames and the plate's frame numbers. No other module touches a strip's timing."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from bpy.types import Scene, Strip

_OLD_NAMES = {
    "content_start": "frame_start",
    "content_duration": "frame_duration",
    "content_trim_start": "animation_offset_start",
    "content_trim_end": "animation_offset_end",
    "left_handle": "frame_final_start",
    "right_handle": "frame_final_end",
}
_IS_RENAMED = "left_handle" in Strip.bl_rna.properties
SAME_RATE = 1e-5


def _get(strip: Strip, name: str) -> float:
    return getattr(strip, name if _IS_RENAMED else _OLD_NAMES[name])


def _set(strip: Strip, name: str, value: float) -> None:
    setattr(strip, name if _IS_RENAMED else _OLD_NAMES[name], value)


def visible(strip: Strip) -> range:
    return range(int(_get(strip, "left_handle")), int(_get(strip, "right_handle")))


def content(strip: Strip) -> range:
    start = math.floor(_get(strip, "content_start"))
    return range(start, start + int(_get(strip, "content_duration")))


def set_visible(strip: Strip, frames: range) -> None:
    # Blender keeps each handle on its own side of the other, so the order matters.
    ends = [("right_handle", frames.stop), ("left_handle", frames.start)]
    for name, frame in ends if frames.stop > visible(strip).start else reversed(ends):
        _set(strip, name, frame)


def shift(strip: Strip, frames: int) -> None:
    _set(strip, "content_start", _get(strip, "content_start") + frames)


def overlap(first: range, second: range) -> int:
    """The frames in common. A gap counts as negative."""
    return min(first.stop, second.stop) - max(first.start, second.start)


def hull(*frames: int) -> range:
    return range(min(frames), max(frames) + 1)


@dataclass(frozen=True)
class Numbering:
    """Of an image strip whose files count up in ones."""

    pattern: str
    first: int

    @classmethod
    def of(cls, strip: Strip) -> "Numbering | None":
        names = [element.filename for element in strip.elements] if strip.type == "IMAGE" else [""]
        match = re.fullmatch(r"((?:[^#@%$]*[^#@%$0-9])?)([0-9]{1,7})", Path(names[0]).stem)
        if not match:
            return None
        before, width, first, suffix = match[1], len(match[2]), int(match[2]), Path(names[0]).suffix
        if any(name != f"{before}{number:0{width}}{suffix}" for number, name in enumerate(names, first)):
            return None
        return cls(before + "#" * width + suffix, first)


@dataclass(frozen=True)
class Clock:
    """A strip that plays its source frame for frame, either way, has the source's numbers.

    Any other has one plate frame for each of its frames on the timeline. Those numbers hold only while `timing` does.
    """

    origin: int  # the plate frame at timeline frame 0
    step: int
    frames: range  # of the plate
    timing: str

    @classmethod
    def of(cls, scene: Scene, strip: Strip) -> "Clock":
        whole, shown = content(strip), visible(strip)
        if timing := _irregularity(scene, strip):
            span = hull(whole[0], whole[-1], shown[0], shown[-1])
            origin = 1 - whole.start
            return cls(origin, 1, range(span.start + origin, span.stop + origin), timing)
        first = numbering.first if (numbering := Numbering.of(strip)) else 1
        start = first + int(_get(strip, "content_trim_start"))
        frames = range(start, start + len(whole))
        if strip.use_reverse_frames:
            return cls(frames[-1] + whole.start, -1, frames, "")
        return cls(start - whole.start, 1, frames, "")

    def plate(self, frame: int) -> int:
        """Beyond its content, a strip holds the end frames."""
        return min(max(self.origin + self.step * frame, self.frames[0]), self.frames[-1])

    def timeline(self, number: int) -> int:
        return (number - self.origin) * self.step

    def covering(self, frames: range, handles: int = 0) -> range:
        return hull(self.plate(frames[0] - handles), self.plate(frames[-1] + handles))


def _irregularity(scene: Scene, strip: Strip) -> str:
    rate, start = scene.render.fps / scene.render.fps_base, _get(strip, "content_start")
    causes = {
        "rate": round(strip.fps / rate, 7) if strip.type == "MOVIE" and abs(strip.fps - rate) > SAME_RATE else 0,
        "strobe": strip.strobe if strip.strobe > 1 else 0,
        "retiming": [key.timeline_frame - math.floor(start) for key in strip.retiming_keys],
        "fraction": round(start % 1, 3),
    }
    if not any(causes.values()):
        return ""
    trims = [_get(strip, name) for name in ("content_trim_start", "content_trim_end", "content_duration")]
    return repr([*causes.values(), strip.use_reverse_frames, *trims])
