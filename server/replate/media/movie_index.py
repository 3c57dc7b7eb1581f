"""What a movie holds, and when each frame is shown. Worked out once for each version of a file."""

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from replate.errors import ReplateError
from replate.files import stamp
from replate.media.box import Box, check_size
from replate.media.files import damaged, require_content
from replate.media.tags import video_space
from replate.media.timecode import Timecode

Packet = tuple[int | None, bool, bool]  # timestamp, whether it is a keyframe, whether an edit list hides it

DEFAULT_RATE = Fraction(24)
# FFmpeg goes by content, and would follow a playlist that is named like a movie to other files or hosts.
CONTAINERS = "mov,matroska,avi,mxf,mpegts,mpeg,mpegvideo,ogg,asf,flv,yuv4mpegpipe,gif,h264,hevc"
# Exif orientations, by the signs of the display matrix's upper left corner.
ORIENTATIONS = {
    **{(1, 0, 0, 1): 1, (-1, 0, 0, 1): 2, (-1, 0, 0, -1): 3, (1, 0, 0, -1): 4},
    **{(0, 1, 1, 0): 5, (0, 1, -1, 0): 6, (0, -1, -1, 0): 7, (0, -1, 1, 0): 8},
}


@dataclass(frozen=True, eq=False)
class MovieIndex:
    stamps: np.ndarray  # each frame's timestamp, in the order shown
    keyframes: np.ndarray  # timestamps that decoding can start from
    seekable: bool  # if not, timestamps are missing or unreliable, and frames are counted from the start
    time_base: Fraction
    rate: Fraction
    display: Box
    orientation: int
    pixel_aspect: float
    bits: int
    stated_space: str | None
    timecode: Timecode | None

    def seconds(self, position: int) -> Fraction:
        """When a frame, counted from 0, appears. One past the last frame is the movie's end."""
        last = min(position, len(self.stamps) - 1)
        return int(self.stamps[last]) * self.time_base + (position - last) / self.rate


def open_movie(path: Path) -> InputContainer:
    return av.open(str(path), container_options={"format_whitelist": CONTAINERS}, metadata_errors="replace")


def video_stream(container: InputContainer, path: Path) -> VideoStream:
    stream = container.streams.best("video")
    if not isinstance(stream, VideoStream) or stream.codec_context is None:
        raise ReplateError(f"{path} holds no video that replate can decode; convert it to EXR or ProRes")
    if not stream.codec_context.is_open:
        stream.thread_type = "AUTO"
    return stream


def movie_index(path: Path) -> MovieIndex:
    require_content(path, str(path))
    try:
        return _build(path, stamp(path))
    except av.FFmpegError as error:
        raise damaged(str(path), error) from error


@lru_cache(maxsize=16)
def _build(path: Path, version: str) -> MovieIndex:
    with open_movie(path) as container:
        stream = video_stream(container, path)
        check_size(Box(0, 0, stream.width, stream.height), str(path))
        first = next(container.decode(stream), None)
        if first is None:
            raise damaged(str(path), "no frame can be decoded")
        rate = Fraction(stream.guessed_rate or stream.average_rate or DEFAULT_RATE)
        aspect = float(stream.sample_aspect_ratio or 1)
        labels = [entry.metadata.get("timecode", "") for entry in (stream, *container.streams)]
        timecode = Timecode.parse(next(filter(None, labels), container.metadata.get("timecode", "")))
        time_base = Fraction(stream.time_base or 1 / rate)
    orientation = _orientation(first)
    turned = orientation >= 5
    stamps, keyframes = _timestamps(path)
    seekable = len(keyframes) > 0
    return MovieIndex(
        stamps=stamps,
        keyframes=keyframes,
        seekable=seekable,
        time_base=time_base if seekable else 1 / rate,
        rate=rate,
        display=Box(0, 0, first.height, first.width) if turned else Box(0, 0, first.width, first.height),
        orientation=orientation,
        pixel_aspect=1 / aspect if turned else aspect,
        bits=max(first.format.components[0].bits, 8),
        stated_space=video_space(first.color_primaries, first.color_trc),
        timecode=timecode,
    )


def _orientation(frame: av.VideoFrame) -> int:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 1
    a, b, _, c, d = np.sign(np.frombuffer(bytes(matrix), np.int32)[:5]).tolist()
    return ORIENTATIONS.get((a, b, c, d), 1)


def _timestamps(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Every frame's timestamp and the keyframes', or else 0, 1, 2... and no keyframes."""
    with open_movie(path) as container:
        stream = video_stream(container, path)
        size = path.stat().st_size
        if any(entry.pos + entry.size > size for entry in stream.index_entries):
            raise damaged(str(path), "it ends before its last frame")
        packets = _from_table(container, stream) or _scan(container, stream, path)
        stamps = [pts for pts, _, _ in packets if pts is not None]
        keyframes = sorted(pts for pts, is_key, _ in packets if is_key and pts is not None)
        in_decode_order = container.format.name == "avi" and stream.codec_context.has_b_frames
    if keyframes and len(set(stamps)) == len(packets) and not in_decode_order:
        # Frames shown before the first keyframe depend on pictures that were cut away.
        shown = sorted(pts for pts, _, hidden in packets if pts is not None and not hidden and pts >= keyframes[0])
        return np.array(shown), np.array(keyframes)
    with open_movie(path) as container:
        return np.arange(sum(1 for _ in container.decode(video_stream(container, path)))), np.array([])


def _from_table(container: InputContainer, stream: VideoStream) -> list[Packet]:
    """QuickTime's own table, which saves reading a huge ProRes file through. Its times are decoding times."""
    entries = stream.index_entries
    if "mov" not in container.format.name or not stream.codec_context.codec.intra_only or len(entries) != stream.frames:
        return []
    return [(entry.timestamp, True, entry.is_discard) for entry in entries]


def _scan(container: InputContainer, stream: VideoStream, path: Path) -> list[Packet]:
    packets, end = [], 0.0
    for packet in container.demux():
        if packet.size and packet.stream_index == stream.index:
            packets.append((packet.pts, packet.is_keyframe, packet.is_discard))
        if packet.pts is not None and packet.time_base:
            end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
    # Matroska keeps its index last, so a half-copied file shows only in the duration that its header promises.
    slack = 2 * end / max(len(packets), 1) + 0.05
    if "matroska" in container.format.name and end + slack < (container.duration or 0) / av.time_base:
        raise damaged(str(path), f"it ends after frame {len(packets)}")
    return packets
