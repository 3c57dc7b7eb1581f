import random
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from media.samples import first_frame, noise, numbered_frames, refusal, write_video, yuv_frame
from replate import srgb
from replate.media import Box, Layer, Timecode, open_clip, write_frame

BT709, BT601, BT2020 = (0.2126, 0.0722), (0.299, 0.114), (0.2627, 0.0593)
COLOUR = np.array([0.8, 0.2, 0.1])
B_FRAMES = {"x264-params": "keyint=8:scenecut=0:bframes=3:b-adapt=0:qp=5"}
OPEN_GOP = {"x264-params": B_FRAMES["x264-params"] + ":open-gop=1"}


def number_in(clip, frame):
    return round(float(clip.read(frame).rgb.mean()) * 255 / 3)


def assert_frames(source, numbers):
    with open_clip(source, kind="data") as clip:
        assert clip.frames == range(1, len(numbers) + 1)
        shuffled = random.Random(0).sample(clip.frames, len(numbers))
        for order in (clip.frames, clip.frames[::-1], shuffled):
            assert [number_in(clip, frame) for frame in order] == [numbers[frame - 1] for frame in order]
    for frame in shuffled[:8]:
        with open_clip(source, kind="data") as clip:
            assert number_in(clip, frame) == numbers[frame - 1]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {"options": B_FRAMES}),
        ("a.mp4", {"options": OPEN_GOP}),
        ("a.mp4", {"options": B_FRAMES, "mux": {"movflags": "frag_keyframe+empty_moov"}}),
        ("a.MOV", {"codec": "libx265", "pixel_format": "yuv420p10le", "gop_size": 8}),
        ("a.mov", {"codec": "prores_ks", "pixel_format": "yuv422p10le"}),
        ("a.mkv", {"options": B_FRAMES, "rate": Fraction(30000, 1001)}),
        ("a.ts", {"options": B_FRAMES}),
        ("a.avi", {"options": B_FRAMES}),
        ("a.avi", {"codec": "mpeg4", "gop_size": 8, "qmax": 2}),
        ("a.mpg", {"codec": "mpeg2video", "gop_size": 8, "max_b_frames": 2, "qmax": 2}),
        ("a.mxf", {"codec": "mpeg2video", "gop_size": 8, "max_b_frames": 2, "qmax": 2}),
        ("é: #1 %d.mp4", {"options": B_FRAMES, "stamps": [7 + 20 * n + 300 * (n // 9) for n in range(45)]}),
    ],
)
def test_access_is_frame_exact(tmp_path, name, options):
    assert_frames(write_video(tmp_path / name, numbered_frames(45), **options), range(1, 46))


@pytest.mark.parametrize("options", [{"options": B_FRAMES}, {"codec": "prores_ks", "pixel_format": "yuv422p10le"}])
def test_frames_that_an_edit_list_trims_are_not_counted(tmp_path, options):
    stamps = [40 * (index - 3) for index in range(20)]
    assert_frames(write_video(tmp_path / "a.mov", numbered_frames(20), rate=25, stamps=stamps, **options), range(4, 21))


@pytest.mark.parametrize(
    ("size", "shares", "options"),
    [
        ((48, 64), BT601, {}),
        ((720, 1280), BT709, {"options": {"preset": "ultrafast"}}),
        ((48, 64), BT709, {"colorspace": 1}),
        ((48, 64), BT601, {"colorspace": 6, "color_range": 2}),
        ((48, 64), BT709, {"colorspace": 1, "color_range": 2, "codec": "ffv1"}),
        ((48, 64), BT709, {"colorspace": 1, "color_range": 2, "pixel_format": "yuv420p10le"}),
        ((48, 64), BT2020, {"colorspace": 9, "codec": "libx265", "pixel_format": "yuv420p10le"}),
        ((47, 63), BT709, {"colorspace": 1, "codec": "prores_ks", "pixel_format": "yuv422p10le"}),
    ],
)
def test_matrix_and_range(tmp_path, size, shares, options):
    colours = [COLOUR, np.ones(3), np.zeros(3)]
    frames = [yuv_frame(np.tile(colour, (*size, 1)), shares, options.get("color_range") == 2) for colour in colours]
    options = {**options, "options": {"qp": "0", **options.get("options", {})}} if "codec" not in options else options
    with open_clip(write_video(tmp_path / "a.mkv", frames, **options)) as clip:
        for frame, colour in zip(clip.frames, colours, strict=True):
            assert_allclose(srgb.encode(clip.read(frame).rgb).mean(axis=(0, 1), dtype=float), colour, atol=1.2 / 255)
        assert clip.lossy and clip.space.display_referred and not clip.needs_float
        assert clip.bits == (10 if "10" in options.get("pixel_format", "") else 8)


def test_ten_bits_keep_every_level_and_reach_white(tmp_path):
    ramp = np.tile(np.linspace(0, 1, 877)[None, :, None], (2, 1, 3))
    source = write_video(tmp_path / "a.mkv", [yuv_frame(ramp)], "ffv1", "yuv444p10le")
    assert_allclose(first_frame(source, kind="data").rgb, ramp, atol=2e-5)


@pytest.mark.parametrize(("codec", "pixel_format"), [("qtrle", "argb"), ("prores_ks", "yuva444p10le")])
def test_alpha(tmp_path, codec, pixel_format):
    rgba = np.full((16, 16, 4), 255, np.uint8)
    rgba[:, 8:, 3] = 102
    frame = first_frame(
        write_video(tmp_path / "a.mov", [av.VideoFrame.from_ndarray(rgba, "rgba")], codec, pixel_format)
    )
    assert_allclose(frame.alpha, rgba[..., 3] / 255, atol=0.002)
    assert_allclose(frame.rgb[..., 1], frame.alpha, atol=0.01)
    assert frame.alpha.max() == 1


def test_rgb_movies_are_exact(tmp_path):
    codes = np.uint8(noise() * 255)
    source = write_video(tmp_path / "a.mov", [av.VideoFrame.from_ndarray(codes, "rgb24")], "png", "rgb24")
    assert_allclose(first_frame(source, kind="normal").rgb, codes / 127.5 - 1, atol=1e-6)


@pytest.mark.parametrize(("transfer", "white_code"), [(16, 0.5807), (18, 0.75)])
def test_hdr_reference_white_is_203_nits(tmp_path, transfer, white_code):
    frames = [yuv_frame(np.full((48, 64, 3), white_code))]
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": transfer}
    with open_clip(write_video(tmp_path / "a.mp4", frames, "libx265", "yuv420p10le", **tags)) as clip:
        assert_allclose(clip.read(1).rgb, 2.03, rtol=0.015)
        assert clip.space.name == "Linear Rec.2020" and not clip.space.display_referred


def test_wide_gamut_with_no_curve_asks_for_a_space(tmp_path):
    source = write_video(tmp_path / "a.mp4", numbered_frames(1), colorspace=9, color_primaries=9)
    assert "--colorspace" in refusal(open_clip, source)
    assert open_clip(source, colorspace="Apple Log").space.name == "Linear Rec.2020"


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_phone_rotation(tmp_path, turns, mirrored):
    frames = [yuv_frame(noise(16, 32))]
    expected = np.rot90(first_frame(write_video(tmp_path / "a.mp4", frames)).rgb, turns)
    source = write_video(tmp_path / "b.mp4", frames, prepare=lambda s: s.set_display_rotation(90 * turns, mirrored))
    assert_array_equal(first_frame(source).rgb, expected[:, ::-1] if mirrored else expected)
    assert open_clip(source).canvas == Box(0, 0, expected.shape[1], expected.shape[0])


def test_timecode_rate_and_pixel_aspect_reach_the_exr(tmp_path):
    source = write_video(
        tmp_path / "a.mov",
        numbered_frames(4),
        rate=Fraction(30000, 1001),
        sample_aspect_ratio=Fraction(4, 3),
        prepare=lambda stream: stream.metadata.update(timecode="01:00:59;28"),
    )
    with open_clip(source) as clip:
        like = clip.read(3)
        write_frame(tmp_path / "a.exr", {"edit": Layer(like.rgb, clip.space, is_plate=True)}, like)
    frame = first_frame(tmp_path / "a.exr")
    assert (str(frame.timecode), frame.rate) == ("01:01:00;02", Fraction(30000, 1001))
    assert frame.pixel_aspect == pytest.approx(4 / 3)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(first=st.integers(0, 10**6), second=st.integers(0, 10**6), drop=st.booleans())
def test_timecode_counts_consistently(first, second, drop):
    rate, zero = Fraction(30000, 1001), Timecode(0, 0, 0, 0, drop)
    later = zero.plus(first, rate)
    assert later.plus(second, rate) == zero.plus(first + second, rate)
    assert Timecode.unpack(later.pack(rate), rate) == Timecode.parse(str(later)) == later
    assert zero.plus(107892 if drop else 108000, rate) == Timecode(1, 0, 0, 0, drop)


@pytest.mark.parametrize(("name", "mux"), [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {})])
def test_a_half_copied_movie_is_refused_until_it_is_whole(tmp_path, name, mux):
    path = tmp_path / name
    write_video(path, [yuv_frame(noise(48, 64, seed=seed)) for seed in range(30)], mux=mux)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    assert f"{name} is damaged or half-copied" in refusal(open_clip, str(path))
    path.write_bytes(whole)
    assert len(open_clip(str(path)).frames) == 30


def test_a_replaced_movie_is_indexed_again(tmp_path):
    for count in (3, 5):
        assert len(open_clip(write_video(tmp_path / "a.mp4", numbered_frames(count))).frames) == count


def test_refusals(tmp_path):
    with open_clip(write_video(tmp_path / "a.mp4", numbered_frames(3))) as clip:
        assert "choose from frames 1-3" in refusal(clip.read, 0)
        assert "no frame 4" in refusal(clip.check, range(1, 5))
    (tmp_path / "empty.mov").touch()
    assert "is empty" in refusal(open_clip, str(tmp_path / "empty.mov"))
    (tmp_path / "text.mp4").write_text("not a movie")
    assert "text.mp4" in refusal(open_clip, str(tmp_path / "text.mp4"))


def test_a_playlist_named_like_a_movie_is_not_followed(tmp_path):
    write_video(tmp_path / "a.mp4", numbered_frames(3))
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile a.mp4\n")
    assert "list.mp4" in refusal(open_clip, str(tmp_path / "list.mp4"))


def test_timecode_at_sixty_frames_a_second_counts_pairs():
    packed = Timecode(1, 2, 3, 58).pack(Fraction(60))
    assert packed == (0x01020329, 0) and Timecode.unpack(packed, Fraction(60)).frames == 58


def test_a_size_change_inside_a_movie_is_refused(tmp_path):
    write_video(tmp_path / "a.ts", numbered_frames(3), stamps=[1000, 1040, 1080])
    write_video(tmp_path / "b.ts", numbered_frames(3, size=(32, 32)), stamps=[2000, 2040, 2080])
    (tmp_path / "c.ts").write_bytes((tmp_path / "a.ts").read_bytes() + (tmp_path / "b.ts").read_bytes())
    with open_clip(str(tmp_path / "c.ts")) as clip:
        assert "(frame 4) is 32x32" in refusal(clip.read, 4)
