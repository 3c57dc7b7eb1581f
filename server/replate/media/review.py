"""Review movies: H.264 in MP4 or ProRes in QuickTime, with the plate's rate, timecode and sound."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, pairwise
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import OutputContainer
from av.video.stream import VideoStream

from replate.errors import ReplateError
from replate.media.clip import Clip
from replate.media.files import one_line, whole_or_absent
from replate.media.movie_clip import MovieClip
from replate.media.movie_index import DEFAULT_RATE
from replate.media.sound import Sound
from replate.media.yuv import video_frame


@dataclass(frozen=True)
class Recipe:
    container: str
    codec: str
    pixel_format: str
    options: dict[str, str]
    sound_codec: str
    size_step: int


RECIPES = {
    ".mp4": Recipe("mp4", "libx264", "yuv420p", {"crf": "16", "preset": "fast"}, "aac", size_step=2),
    ".mov": Recipe("mov", "prores_ks", "yuv422p10le", {"profile": "hq", "vendor": "apl0"}, "pcm_s24le", size_step=1),
}
REVIEW_SUFFIXES = tuple(RECIPES)


def write_movie(path: Path, pictures: Iterable[np.ndarray], plate: Clip, frames: range) -> None:
    """Encodes one sRGB picture (H,W,3), 0 to 1, for each of the plate's `frames`. Overscan is cropped away."""
    recipe = RECIPES.get(path.suffix.lower())
    if recipe is None:
        raise ReplateError(f"{path} cannot be a review movie; end its name in {' or '.join(RECIPES)}")
    plate.check(frames[:1])
    with whole_or_absent(path) as partial:
        try:
            with av.open(str(partial), "w", recipe.container, container_options={"movflags": "+faststart"}) as output:
                _encode(output, recipe, (_framed(picture, plate, recipe) for picture in pictures), plate, frames)
        except av.FFmpegError as error:
            raise OSError(one_line(error)) from error


def _framed(picture: np.ndarray, plate: Clip, recipe: Recipe) -> np.ndarray:
    if picture.shape[:2] == (plate.canvas.height, plate.canvas.width):
        picture = picture[plate.canvas.slices(plate.display)]
    rows, columns = (-side % recipe.size_step for side in picture.shape[:2])
    return cv2.copyMakeBorder(picture.clip(0, 1).astype(np.float32), 0, rows, 0, columns, cv2.BORDER_REPLICATE)


def _timing(plate: Clip, frames: range) -> tuple[Fraction, list[Fraction]]:
    """The movie's time base, and when each frame starts and the last one ends, in the plate's own seconds."""
    tick = 1 / (plate.rate or DEFAULT_RATE)
    steady = [tick * position for position in range(len(frames) + 1)]
    if not isinstance(plate, MovieClip):
        return tick, steady
    times = [plate.index.seconds(frame - 1) for frame in (*frames, frames[-1] + 1)]
    if all(abs(time - times[0] - even) < tick / 4 for time, even in zip(times, steady, strict=True)):
        return tick, [times[0] + even for even in steady]
    return plate.index.time_base, times


def _add_video(output: OutputContainer, recipe: Recipe, first: np.ndarray, plate: Clip, tick: Fraction) -> VideoStream:
    stream = output.add_stream(recipe.codec, plate.rate or DEFAULT_RATE, dict(recipe.options))
    assert isinstance(stream, VideoStream)
    context = stream.codec_context
    context.height, context.width = first.shape[:2]
    context.pix_fmt, context.time_base = recipe.pixel_format, tick
    context.sample_aspect_ratio = Fraction(plate.pixel_aspect).limit_denominator(1000)
    context.colorspace = context.color_primaries = context.color_trc = context.color_range = 1  # BT.709, limited
    return stream


def _encode(
    output: OutputContainer, recipe: Recipe, pictures: Iterator[np.ndarray], plate: Clip, frames: range
) -> None:
    tick, times = _timing(plate, frames)
    first = next(pictures)
    video = _add_video(output, recipe, first, plate, tick)
    if timecode := plate.read(frames[0]).timecode:
        video.metadata["timecode"] = str(timecode)
    ticks = [round((time - times[0]) / tick) for time in times]
    durations = {start: stop - start for start, stop in pairwise(ticks)}

    def mux_video(frame: av.VideoFrame | None) -> None:
        for packet in video.encode(frame):
            packet.duration = durations[packet.pts or 0]
            output.mux(packet)

    with closing(Sound(output, recipe.sound_codec, plate, times[0], times[-1])) as sound:
        for start, picture in zip(ticks[:-1], chain([first], pictures), strict=True):
            frame = video_frame(picture, recipe.pixel_format)
            frame.pts, frame.time_base = start, tick
            mux_video(frame)
            sound.copy_until(start * tick)
        mux_video(None)
        sound.finish()
