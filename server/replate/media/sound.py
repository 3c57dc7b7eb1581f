"""Copies a span of a plate's sound into a review movie."""

from collections.abc import Iterator
from contextlib import ExitStack
from fractions import Fraction

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer, OutputContainer

from replate.media.clip import Clip
from replate.media.movie_clip import MovieClip
from replate.media.movie_index import open_movie

SAMPLE_RATE = 48000
BLOCK = 4096
PREROLL = 2  # seconds decoded before the span, since a seek is not exact


class Sound:
    """The sound from `start` to `stop` in the plate's seconds, cut to the sample. A silent plate adds no track."""

    def __init__(self, output: OutputContainer, codec: str, plate: Clip, start: Fraction, stop: Fraction) -> None:
        self._output, self._resources = output, ExitStack()
        self._track: AudioStream | None = None
        self._blocks: Iterator[np.ndarray] = iter(())
        self._written = 0
        if not isinstance(plate, MovieClip):
            return
        container = self._resources.enter_context(open_movie(plate.path(1)))
        source = next((stream for stream in container.streams.audio if stream.codec_context is not None), None)
        if source is not None:
            self._layout = "mono" if source.channels == 1 else "stereo"
            track = output.add_stream(codec, SAMPLE_RATE, layout=self._layout)
            assert isinstance(track, AudioStream)
            self._track = track
            self._blocks = self._span(container, source, round(start * SAMPLE_RATE), round(stop * SAMPLE_RATE))

    def _span(self, container: InputContainer, source: AudioStream, start: int, stop: int) -> Iterator[np.ndarray]:
        """Blocks (channels, samples) that cover the span, silent where the source has no sound."""
        reached = start
        for position, samples in self._decoded(container, source, start):
            yield from self._silence(min(position, stop) - reached)
            reached = max(reached, min(position, stop))
            if position >= stop:
                break
            if (kept := samples[:, reached - position : stop - position]).size:
                yield kept
                reached += kept.shape[1]
        yield from self._silence(stop - reached)

    def _decoded(self, container: InputContainer, source: AudioStream, start: int) -> Iterator[tuple[int, np.ndarray]]:
        resampler = av.AudioResampler("fltp", self._layout, SAMPLE_RATE)
        position = None
        if start > PREROLL * SAMPLE_RATE:
            container.seek((start // SAMPLE_RATE - PREROLL) * av.time_base)
        for frame in container.decode(source):
            for block in resampler.resample(frame):
                stated = None if block.time is None else round(block.time * SAMPLE_RATE)
                # Timestamps are often rounded to the millisecond, so only a real jump is followed.
                if position is None or (stated is not None and abs(stated - position) > SAMPLE_RATE // 50):
                    position = stated or 0
                yield position, block.to_ndarray()
                position += block.samples

    def _silence(self, count: int) -> Iterator[np.ndarray]:
        for done in range(0, count, BLOCK):
            yield np.zeros((1 if self._layout == "mono" else 2, min(BLOCK, count - done)), np.float32)

    def copy_until(self, seconds: Fraction | None) -> None:
        while self._track is not None and (seconds is None or self._written < seconds * SAMPLE_RATE):
            if (samples := next(self._blocks, None)) is None:
                return
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", self._layout)
            frame.sample_rate, frame.pts, frame.time_base = SAMPLE_RATE, self._written, Fraction(1, SAMPLE_RATE)
            self._output.mux(self._track.encode(frame))
            self._written += frame.samples

    def finish(self) -> None:
        self.copy_until(None)
        if self._track is not None:
            self._output.mux(self._track.encode(None))

    def close(self) -> None:
        self._resources.close()
