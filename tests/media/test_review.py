from fractions import Fraction

import av
import numpy as np
import OpenImageIO as oiio
import pytest
from numpy.testing import assert_allclose

from media.samples import flat, noise, numbered_frames, refusal, write_image, write_video
from replate.errors import Cancelled
from replate.media import REVIEW_SUFFIXES, Box, open_clip, write_movie

pytestmark = pytest.mark.parametrize("suffix", REVIEW_SUFFIXES)


def pictures(count, height=48, width=64):
    return (flat(0.8, 0.2, 0.1, height=height, width=width) for _ in range(count))


def test_colour_rate_timecode_and_sound_follow_the_plate(tmp_path, suffix):
    rate, seconds = Fraction(24000, 1001), np.arange(4 * 44100) / 44100
    beep = np.sin(seconds * 2 * np.pi * 1000) * (seconds > 3.5) / 2
    source = write_video(
        tmp_path / "plate.mov",
        numbered_frames(24) * 4,
        rate=rate,
        sound=beep,
        prepare=lambda stream: stream.metadata.update(timecode="10:00:00:00"),
    )
    path = tmp_path / f"review{suffix}"
    with open_clip(source) as plate:
        write_movie(path, pictures(12), plate, range(79, 91))
    with open_clip(str(path), kind="data") as review:
        assert (len(review.frames), review.rate, str(review.read(1).timecode)) == (12, rate, "10:00:03:06")
        assert_allclose(review.read(12).rgb, flat(0.8, 0.2, 0.1, height=48, width=64), atol=2 / 255)
    with av.open(str(path)) as container:
        first = next(container.decode(video=0))
        assert (first.colorspace, first.color_primaries, first.color_trc, first.color_range) == (1, 1, 1, 1)
    with av.open(str(path)) as container:
        track = container.streams.audio[0]
        assert float(track.duration * track.time_base) == pytest.approx(12 / rate, abs=0.002)
        sound = np.abs(np.concatenate([block.to_ndarray()[0] for block in container.decode(track)]))
    assert np.argmax(sound > sound.max() / 2) / 48000 == pytest.approx(3.5 - 78 / rate, abs=0.002)


def test_variable_frame_times_are_kept(tmp_path, suffix):
    stamps = [0, 30, 60, 200, 230, 500, 530, 560]
    with open_clip(write_video(tmp_path / "plate.mp4", numbered_frames(8), stamps=stamps)) as plate:
        write_movie(tmp_path / f"review{suffix}", pictures(6), plate, range(2, 8))
    with av.open(str(tmp_path / f"review{suffix}")) as container:
        assert [round(frame.time * 1000) + 30 for frame in container.decode(video=0)] == stamps[1:7]


@pytest.mark.parametrize(("width", "height"), [(13, 9), (3, 3)])
def test_an_odd_sized_sequence_with_overscan(tmp_path, suffix, width, height):
    attributes = {"FramesPerSecond": (oiio.TypeRational, (25, 1)), "PixelAspectRatio": 2.0}
    source = write_image(tmp_path / "a.exr", noise(), display=Box(1, 1, width, height), attributes=attributes)
    write_movie(tmp_path / f"review{suffix}", pictures(1, 12, 16), open_clip(source), range(1, 2))
    with open_clip(str(tmp_path / f"review{suffix}")) as review:
        padding = 1 if suffix == ".mp4" else 0
        assert review.display == Box(0, 0, width + padding, height + padding)
        assert (len(review.frames), review.rate, review.pixel_aspect) == (1, 25, 2)


def test_a_movie_is_whole_or_absent(tmp_path, suffix):
    def interrupted():
        yield from pictures(2)
        raise Cancelled("stopped")

    with open_clip(write_video(tmp_path / "plate.mp4", numbered_frames(3))) as plate:
        with pytest.raises(Cancelled):
            write_movie(tmp_path / f"review{suffix}", interrupted(), plate, plate.frames)
        assert suffix in refusal(write_movie, tmp_path / "review.gif", pictures(3), plate, plate.frames)
        blocked = tmp_path / "plate.mp4" / f"review{suffix}"
        assert "cannot be written" in refusal(write_movie, blocked, pictures(3), plate, plate.frames)
    assert [path.name for path in tmp_path.iterdir()] == ["plate.mp4"]
