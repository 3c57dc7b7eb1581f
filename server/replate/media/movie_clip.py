"""A clip made of one movie, with frame-exact random access."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from replate.media.box import Box, upright
from replate.media.clip import HALF_BITS, Clip
from replate.media.encoding import Reading
from replate.media.files import damaged
from replate.media.frame import Frame, develop
from replate.media.movie_index import movie_index, open_movie, video_stream
from replate.media.yuv import code_values

# Decoded frames kept, so that reading backwards does not start from a keyframe every time.
RECENT_FRAMES, RECENT_PIXELS = 16, 16 * 1920 * 1080


class MovieClip(Clip):
    def __init__(self, path: Path, *, reading: Reading) -> None:
        self._path, self.source = path, str(path)
        index = self.index = movie_index(path)
        self._encoding = reading.encoding(index.stated_space, index.bits, self.source)
        self.frames = range(1, len(index.stamps) + 1)
        self.canvas = self.display = index.display
        self.pixel_aspect, self.rate = index.pixel_aspect, index.rate
        self.space, self.bits, self.lossy = self._encoding.space, index.bits, True
        self.needs_float = index.bits > HALF_BITS
        self._reformatter = VideoReformatter()
        self._container: InputContainer | None = None
        self._decoded: Iterator[tuple[int, av.VideoFrame]] = iter(())
        self._recent: dict[int, av.VideoFrame] = {}  # by timestamp, oldest first

    def path(self, frame: int) -> Path:
        return self._path

    def read(self, frame: int) -> Frame:
        self.check(range(frame, frame + 1))
        where = f"{self._path} (frame {frame})"
        try:
            decoded = self._decode(int(self.index.stamps[frame - 1]))
        except av.FFmpegError as error:
            self.close()
            raise damaged(where, error) from error
        if decoded is None or decoded.is_corrupt:
            raise damaged(where, "the frame cannot be decoded")
        values, alpha = code_values(decoded, self._reformatter)
        values = upright(values, self.index.orientation)
        alpha = None if alpha is None else upright(alpha, self.index.orientation)
        self._check_display(Box(0, 0, values.shape[1], values.shape[0]), where)
        timecode = self.index.timecode and self.index.timecode.plus(frame - 1, self.index.rate)
        return self._frame(develop(values, alpha, True, self._encoding, self.canvas), timecode, self.needs_float)

    def _decode(self, stamp: int) -> av.VideoFrame | None:
        if stamp in self._recent:
            return self._recent[stamp]
        keyframes = self.index.keyframes[: np.searchsorted(self.index.keyframes, stamp, "right")].tolist()
        reached = next(reversed(self._recent), None)
        if reached is not None and reached < stamp:
            following = self.index.stamps[np.searchsorted(self.index.stamps, reached, "right")]
            if (not keyframes or keyframes[-1] <= following) and (found := self._advance(stamp)):
                return found
        # Some containers seek by decoding time or by estimate, and land late: try earlier, then from the start.
        for start in (*keyframes[:0:-1][:3], None):
            self._restart(start)
            if found := self._advance(stamp):
                return found
        return None

    def _restart(self, keyframe: int | None) -> None:
        if keyframe is None:
            self.close()
        self._container = self._container or open_movie(self._path)
        stream = video_stream(self._container, self._path)
        if keyframe is not None:
            self._container.seek(keyframe, stream=stream)
        self._recent.clear()
        self._decoded = self._stamped(self._container.decode(stream), after_seek=keyframe is not None)

    def _stamped(self, frames: Iterator[av.VideoFrame], after_seek: bool) -> Iterator[tuple[int, av.VideoFrame]]:
        for position, frame in enumerate(frames):
            after_seek = after_seek and not frame.key_frame  # what comes before a keyframe lacks its references
            stamp = frame.pts if self.index.seekable else position
            if stamp is not None and not after_seek:
                yield stamp, frame

    def _advance(self, target: int) -> av.VideoFrame | None:
        room = min(RECENT_FRAMES, max(RECENT_PIXELS // (self.canvas.width * self.canvas.height), 1))
        for stamp, frame in self._decoded:
            self._recent[stamp] = frame
            if len(self._recent) > room:
                del self._recent[next(iter(self._recent))]
            if stamp >= target:
                break
        return self._recent.get(target)

    def close(self) -> None:
        self._decoded = iter(())
        self._recent.clear()
        if self._container is not None:
            self._container.close()
            self._container = None
