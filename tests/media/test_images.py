import struct

import numpy as np
import OpenImageIO as oiio
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from media.samples import first_frame, flat, noise, refusal, write_deep, write_image, write_parts
from replate import srgb
from replate.media import Box, open_clip, read_matte

STRAIGHT = {"oiio:UnassociatedAlpha": 1}


def sequence(folder, frames, suffix=".exr", size=(12, 16), tile=0):
    for frame in frames:
        write_image(folder / f"a.{frame:04}{suffix}", noise(*size, seed=frame), tile=tile)
    return str(folder)


@pytest.mark.parametrize("size", [(1, 1), (3, 5)])
def test_frames_keep_their_numbers_in_any_order(tmp_path, size):
    clip = open_clip(sequence(tmp_path, range(1001, 1005), size=size))
    assert clip.frames == range(1001, 1005) and not clip.is_still and clip.path(1003).name == "a.1003.exr"
    for frame in (1004, 1001, 1003):
        assert_array_equal(clip.read(frame).rgb, noise(*size, seed=frame))


@pytest.mark.parametrize(
    ("display", "canvas"),
    [
        (Box(2, 2, 10, 8), Box(0, 0, 16, 12)),
        (Box(-4, -3, 25, 19), Box(-4, -3, 25, 19)),
        (Box(20, 0, 5, 12), Box(0, 0, 25, 12)),
    ],
)
def test_the_canvas_holds_both_windows(tmp_path, display, canvas):
    clip = open_clip(write_image(tmp_path / "a.exr", noise(), display=display, attributes={"PixelAspectRatio": 2.0}))
    assert (clip.canvas, clip.display, clip.pixel_aspect) == (canvas, display, 2)
    expected = np.zeros((canvas.height, canvas.width, 3))
    expected[-canvas.y : 12 - canvas.y, -canvas.x : 16 - canvas.x] = noise()
    assert_array_equal(clip.read(1).rgb, expected)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied(tmp_path, orientation):
    attributes = {"Orientation": orientation}
    source = write_image(tmp_path / "a.tif", noise(), "float", attributes=attributes)
    expected = oiio.ImageBufAlgo.reorient(oiio.ImageBuf(source)).get_pixels()
    assert_array_equal(first_frame(source).rgb, expected)
    assert open_clip(source).canvas == Box(0, 0, expected.shape[1], expected.shape[0])


@pytest.mark.parametrize(("name", "channels"), [("a.png", "Y"), ("a.exr", "Y"), ("a.exr", "G"), ("a.exr", "A")])
def test_one_channel_is_grey(tmp_path, name, channels):
    frame = first_frame(write_image(tmp_path / name, noise(channels=1), names=channels), kind="data")
    assert_allclose(frame.rgb, np.repeat(noise(channels=1), 3, axis=2), atol=0.002)
    assert frame.alpha is None and frame.rgb.flags.c_contiguous


def test_tiled_exr(tmp_path):
    assert_array_equal(first_frame(write_image(tmp_path / "a.exr", noise(40, 50), tile=16)).rgb, noise(40, 50))


def test_the_fourth_ink_of_cmyk_is_not_alpha(tmp_path):
    frame = first_frame(write_image(tmp_path / "a.tif", flat(1, 0, 0), attributes={"tiff:ColorSpace": "CMYK"}))
    assert_array_equal(frame.rgb, flat(1, 0, 0))
    assert frame.alpha is None


@pytest.mark.parametrize(
    ("name", "values", "attributes"),
    [
        ("a.png", (0.8, 0.8, 0.8, 0.4), STRAIGHT),
        ("a.png", (0.8, 0.4), STRAIGHT),
        ("a.tga", (0.8, 0.8, 0.8, 0.4), STRAIGHT),
        ("a.tif", (0.8, 0.8, 0.8, 0.4), STRAIGHT),
        ("a.tif", (0.32, 0.32, 0.32, 0.4), {}),
    ],
)
def test_alpha_is_multiplied_in_linear_light(tmp_path, name, values, attributes):
    names = "Y A" if len(values) == 2 else "R G B A"
    frame = first_frame(write_image(tmp_path / name, flat(*values), names=names, attributes=attributes))
    assert_allclose(frame.rgb, srgb.decode(np.float32(0.8)) * 0.4, atol=0.003)
    assert_allclose(frame.alpha, 0.4, atol=1e-6)


def test_a_matte_riding_in_alpha_leaves_the_colour_alone(tmp_path):
    frame = first_frame(write_image(tmp_path / "a.tif", flat(0.8, 0.8, 0.8, 0.2)))
    assert_allclose(frame.rgb, srgb.decode(np.float32(0.8)), atol=1e-6)


def test_layers(tmp_path):
    names = " ".join(
        f"View.{layer}.{c}" for layer, cs in [("AO", "RGB"), ("Combined", "RGBA"), ("N", "XYZ")] for c in cs
    )
    pixels = noise(channels=10)
    source = write_image(tmp_path / "a.exr", pixels, names=names)
    assert_array_equal(first_frame(source).rgb, pixels[..., 3:6])
    assert_array_equal(first_frame(source).alpha, pixels[..., 6])
    assert_array_equal(first_frame(source, layer="ao").rgb, pixels[..., :3])
    assert_array_equal(first_frame(source, layer="View.N", kind="normal").rgb, pixels[..., 7:])
    assert "View.AO" in refusal(open_clip, source, layer="spec")


def test_layers_with_no_clear_picture_ask_for_a_choice(tmp_path):
    source = write_image(tmp_path / "a.exr", noise(channels=6), names="key.R key.G key.B fill.R fill.G fill.B")
    message = refusal(open_clip, source)
    assert "--layer" in message and "key" in message and "fill" in message


def test_parts_and_views(tmp_path):
    parts = [
        (noise(channels=1), {"names": "Z", "attributes": {"name": "depth_left", "view": "left"}}),
        (noise(seed=1), {"attributes": {"name": "rgba_right", "view": "right"}}),
        (noise(seed=2), {"attributes": {"name": "rgba_left", "view": "left"}}),
    ]
    source = write_parts(tmp_path / "a.exr", parts)
    for layer, seed in ((None, 1), ("left", 2), ("rgba_left", 2)):
        assert_array_equal(first_frame(source, layer=layer).rgb, noise(seed=seed))


@pytest.mark.parametrize("colorspace", [None, "ACEScct", "sRGB"])
def test_bad_pixels_are_counted_and_do_not_spread(tmp_path, colorspace):
    clean = first_frame(write_image(tmp_path / "a.exr", flat(0.5, 0.25, 0.125, 1)), colorspace=colorspace)
    pixels = flat(0.5, 0.25, 0.125, 1)
    pixels[0, 0, 0], pixels[5, 5, :3], pixels[5, 6, 2], pixels[7, 7, 3] = np.nan, np.inf, -np.inf, np.nan
    frame = first_frame(write_image(tmp_path / "b.exr", pixels), colorspace=colorspace)
    assert (frame.bad_pixels, clean.bad_pixels) == (4, 0)
    assert_array_equal(frame.rgb, clean.rgb)
    assert_array_equal(frame.alpha, clean.alpha)


def test_a_gap_matters_only_inside_the_range(tmp_path):
    clip = open_clip(sequence(tmp_path, [1, 2, 4, 5, 99_999_999]))
    clip.check(range(4, 6))
    assert "frame 3,6-99999998" in refusal(clip.check, clip.frames)
    assert "frame 3" in refusal(clip.read, 3)
    assert "no frame 0" in refusal(clip.check, range(3))


def test_a_bad_first_frame_matters_only_inside_the_range(tmp_path):
    sequence(tmp_path, [2, 3])
    (tmp_path / "a.0001.exr").touch()
    clip = open_clip(str(tmp_path))
    clip.check(range(2, 4))
    assert "a.0001.exr (frame 1) is empty" in refusal(clip.check, clip.frames)


def test_deep_frames_are_refused(tmp_path):
    sequence(tmp_path, [1, 3])
    assert "is a deep EXR" in refusal(open_clip, write_deep(tmp_path / "a.0002.exr"))
    clip = open_clip(str(tmp_path))
    assert "a.0002.exr (frame 2) is a deep EXR" in refusal(clip.check, clip.frames)
    assert "is a deep EXR" in refusal(clip.read, 2)


def test_a_size_change_is_refused(tmp_path):
    sequence(tmp_path, [1], ".png")
    clip = open_clip(sequence(tmp_path, [2], ".png", size=(8, 8)))
    assert "(frame 2) is 8x8, but the shot starts at 16x12" in refusal(clip.check, clip.frames)


@pytest.mark.parametrize("window", [b"dataWindow", b"displayWindow"])
@pytest.mark.parametrize("corner", [(16384, 3), (12000, 12000), (900_000, 900_000)])
def test_a_header_past_the_limit_is_refused(tmp_path, window, corner):
    path = tmp_path / "a.exr"
    write_image(path, noise())
    content = path.read_bytes()
    start = content.index(window) + len(window) + len(b"\0box2i\0") + 4 + 8
    path.write_bytes(content[:start] + struct.pack("<2i", *corner) + content[start + 8 :])
    assert "past the limit" in refusal(open_clip, str(path))


@pytest.mark.parametrize(
    ("suffix", "tile"), [(".exr", 0), (".exr", 16), (".png", 0), (".jpg", 0), (".dpx", 0), (".tif", 0), (".tif", 16)]
)
def test_a_half_copied_frame_is_named_and_can_be_replaced(tmp_path, suffix, tile):
    clip = open_clip(sequence(tmp_path, [1, 2], suffix, size=(70, 60), tile=tile))
    expected, path = clip.read(2).rgb, clip.path(2)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    assert "(frame 2) is damaged or half-copied" in refusal(clip.check, clip.frames)
    assert "(frame 2) is damaged or half-copied" in refusal(clip.read, 2)
    path.write_bytes(whole + b"trailer")
    clip.check(clip.frames)
    assert_array_equal(clip.read(2).rgb, expected)


def test_a_file_is_read_by_its_content(tmp_path):
    write_image(tmp_path / "a.jpg", noise())
    assert open_clip(str((tmp_path / "a.jpg").rename(tmp_path / "a.png"))).lossy
    (tmp_path / "a.txt").write_text("not a picture")
    assert "not an image or movie" in refusal(open_clip, str(tmp_path / "a.txt"))


@pytest.mark.parametrize(
    "channels",
    ["shape", "shape 0 0", "0 0 0 shape", "1 1 1 shape", "shape shape shape 1", "shape shape shape 0", "shape 0 0 0"],
)
def test_a_matte_is_found_wherever_it_was_painted(tmp_path, channels):
    shape = noise(channels=1)[..., 0]
    planes = [shape if name == "shape" else np.full_like(shape, int(name)) for name in channels.split()]
    clip = open_clip(write_image(tmp_path / "a.exr", np.stack(planes, axis=-1)), kind="data")
    assert_array_equal(read_matte(clip, 1), shape)


def test_a_matte_may_fill_or_leave_the_frame(tmp_path):
    for frame, alpha in enumerate([1, 0.5, 0], start=1):
        write_image(tmp_path / f"alpha.{frame}.exr", np.dstack([noise(), flat(alpha)]))
        write_image(tmp_path / f"red.{frame}.exr", flat(alpha, alpha, alpha, 1))
    for name in ("alpha", "red"):
        clip = open_clip(f"{tmp_path}/{name}.#.exr", kind="data")
        assert [read_matte(clip, frame).mean() for frame in clip.frames] == [1, 0.5, 0]
