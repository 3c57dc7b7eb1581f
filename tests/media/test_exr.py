import resource
import signal

import numpy as np
import OpenImageIO as oiio
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from media.samples import first_frame, flat, noise, read_parts, refusal, windows, write_image, write_parts
from replate import srgb
from replate.media import COMPRESSIONS, Box, Layer, open_clip, read_matte, rec709, stored, write_frame

TIMECODE = ("timecode", (0x01020304, 7))


def rewrite(source, target, frame=None, extra=(), **options):
    """Writes a plate's frame unchanged, with any extra layers as data."""
    clip = open_clip(source, **options)
    like = clip.read(frame or clip.frames[0])
    layers = {"edit": Layer(like.rgb, clip.space, is_plate=True)} | {name: Layer(like.rgb, None) for name in extra}
    write_frame(target, layers, like)
    return read_parts(target)


def test_a_plate_comes_back_whole(tmp_path):
    pixels = noise(channels=6) * 16 - 1
    pixels[0, 0, 4] = np.inf
    attributes = {"PixelAspectRatio": 1.5, "smpte:TimeCode": TIMECODE, "FramesPerSecond": (oiio.TypeRational, (24, 1))}
    attributes |= {"lens": "35 mm", "worldtocamera": (oiio.TypeMatrix, tuple(range(16))), "nuke/full_layer_names": 0}
    source = write_image(
        tmp_path / "a.exr",
        pixels,
        ("half",) * 4 + ("float", "half"),
        names="R G B A Z mask.a",
        origin=(-2, -1),
        display=Box(0, 0, 12, 10),
        attributes=attributes,
    )
    [(before, expected)], [(after, channels)] = read_parts(source), rewrite(source, tmp_path / "b.exr")
    assert windows(after) == windows(before) and list(channels) == list(expected)
    for name, plane in expected.items():
        assert_array_equal(channels[name], plane, strict=True)
    for name in attributes:
        assert after.getattribute(name) == (None if name.startswith("nuke/") else before.getattribute(name))


def test_a_data_window_that_changes_keeps_its_overscan(tmp_path):
    display = Box(0, 0, 16, 12)
    write_image(tmp_path / "a.1.exr", noise(4, 4, 4), origin=(2, 2), display=display)
    write_image(tmp_path / "a.2.exr", noise(10, 30, 4), origin=(-5, 6), display=display)
    clip = open_clip(f"{tmp_path}/a.#.exr")
    like = clip.read(2)
    assert clip.canvas == display
    write_frame(tmp_path / "b.exr", {"edit": Layer(like.rgb * 2, clip.space, is_plate=True)}, like)
    [(spec, channels)] = read_parts(tmp_path / "b.exr")
    expected = noise(10, 30, 4)
    expected[:6, 5:21, :3] *= 2
    assert windows(spec) == (Box(-5, 6, 30, 10), display)
    assert_array_equal(np.dstack(list(channels.values())), expected)


def test_a_pass_takes_the_windows_and_timecode_but_no_channels(tmp_path):
    source = write_image(
        tmp_path / "a.exr",
        noise(channels=5),
        names="R G B A Z",
        display=Box(-1, -1, 20, 20),
        attributes={"smpte:TimeCode": TIMECODE},
    )
    like = first_frame(source)
    write_frame(tmp_path / "b.exr", {"normal": Layer(like.rgb, None)}, like)
    [(spec, channels)] = read_parts(tmp_path / "b.exr")
    assert list(channels) == ["R", "G", "B"] and windows(spec) == (like.data_window, like.display)
    assert spec.getattribute("colorInteropID") == "data" and spec.getattribute("smpte:TimeCode") == TIMECODE[1]


@pytest.mark.parametrize(("kind", "bits"), [("uint8", 8), ("uint16", 10), ("uint16", 16)])
def test_every_code_value_survives(tmp_path, kind, bits):
    codes = np.arange(2**bits).reshape(16, -1, 1).repeat(3, axis=2)
    source = write_image(tmp_path / "a.tif", codes / (2**bits - 1), kind, attributes={"oiio:BitsPerSample": bits})
    rewrite(source, tmp_path / "b.exr")
    assert_array_equal(np.rint(srgb.encode(first_frame(tmp_path / "b.exr").rgb) * (2**bits - 1)), codes)


def test_an_upright_picture_loses_its_orientation_tag(tmp_path):
    source = write_image(tmp_path / "a.jpg", noise(), attributes={"Orientation": 6})
    [(spec, _)] = rewrite(source, tmp_path / "b.exr")
    assert (spec.width, spec.get_int_attribute("Orientation", 1)) == (12, 1)


def test_a_chosen_layer_becomes_the_picture(tmp_path):
    pixels = noise(channels=7)
    source = write_image(tmp_path / "a.exr", pixels, names="R G B A diffuse.R diffuse.G diffuse.B")
    [(_, channels)] = rewrite(source, tmp_path / "b.exr", layer="diffuse")
    for name, index in {"R": 4, "A": 3, "original.R": 0}.items():
        assert_array_equal(channels[name], pixels[..., index])


def test_a_chosen_view_becomes_the_default_view(tmp_path):
    pixels, views = noise(channels=6), {"multiView": (oiio.TypeDesc("string[2]"), ("left", "right"))}
    source = write_image(tmp_path / "a.exr", pixels, names="R G B right.R right.G right.B", attributes=views)
    rewrite(source, tmp_path / "b.exr", layer="right")
    for layer, first in ((None, 3), ("right", 3), ("left", 0)):
        assert_array_equal(first_frame(tmp_path / "b.exr", layer=layer).rgb, pixels[..., first : first + 3])


@pytest.fixture
def multipart(tmp_path):
    ids = np.full((12, 16, 1), 0xFEDCBA98, np.uint32)
    parts = [
        (noise(channels=4), {"attributes": {"name": "main"}}),
        (noise(6, 20, seed=1), {"origin": (1, 1), "display": Box(0, 0, 16, 12), "attributes": {"name": "albedo"}}),
        (ids, {"kind": "uint", "names": "id", "attributes": {"name": "objects"}}),
    ]
    return write_parts(tmp_path / "a.exr", parts)


def test_other_parts_are_carried_over(tmp_path, multipart):
    for (before, expected), (after, channels) in zip(
        read_parts(multipart), rewrite(multipart, tmp_path / "b.exr"), strict=True
    ):
        assert windows(before) == windows(after)
        for name, plane in expected.items():
            assert_array_equal(channels[name], plane, strict=True)
    assert_array_equal(first_frame(tmp_path / "b.exr").rgb, first_frame(multipart).rgb)


def test_several_layers_follow_nukes_rules(tmp_path, multipart):
    parts = rewrite(multipart, tmp_path / "b.exr", extra=("albedo", "normal"))
    assert [" ".join(channels) for _, channels in parts] == [
        "R G B A",
        "albedo.R albedo.G albedo.B",
        "normal.R normal.G normal.B",
        "original_albedo.R original_albedo.G original_albedo.B",
        "id",
    ]
    assert len({(windows(spec), spec.getattribute("openexr:lineOrder")) for spec, _ in parts}) == 1
    assert [spec.getattribute("colorInteropID") for spec, _ in parts[:3]] == ["lin_rec709_scene", "data", "data"]


def test_passes_keep_their_names_and_spaces_without_a_picture(tmp_path):
    acescg = open_clip(write_image(tmp_path / "a.exr", noise()), colorspace="ACEScg").space
    write_frame(tmp_path / "b.exr", {"normal": Layer(noise(), None), "albedo": Layer(noise(seed=1), acescg)}, None)
    clip = open_clip(str(tmp_path / "b.exr"), layer="albedo")
    assert clip.layers == ("normal", "albedo") and clip.space.name == "ACEScg"
    assert_array_equal(clip.read(1).rgb, noise(seed=1))


def test_a_matte_is_in_colour_and_alpha(tmp_path):
    matte = noise()[..., 0]
    write_frame(tmp_path / "new" / "a.exr", {"matte": Layer(matte, None)}, None)
    [(_, channels)] = read_parts(tmp_path / "new" / "a.exr")
    assert list(channels) == list("RGBA") and all((plane == matte).all() for plane in channels.values())
    assert_array_equal(read_matte(open_clip(str(tmp_path / "new"), kind="data"), 1), matte)


@pytest.mark.parametrize("size", [(1, 1), (3, 2), (33, 70)])
@pytest.mark.parametrize("origin", [(0, 0), (-3, -21)])
@pytest.mark.parametrize("compression", ["zip", "rle", "dwaa"])
def test_a_mask_has_the_header_of_any_other_data(tmp_path, size, origin, compression):
    attributes = {"smpte:TimeCode": TIMECODE, "PixelAspectRatio": 2.0}
    like = first_frame(write_image(tmp_path / "plate.exr", noise(*size), origin=origin, attributes=attributes))
    mask = np.random.default_rng(0).random(like.rgb.shape[:2], np.float32)
    for name, pixels in (("matte", mask), ("material", np.dstack([mask] * 3))):
        write_frame(tmp_path / f"{name}.exr", {name: Layer(pixels, None)}, like, compression=compression)
    [(ours, channels)], [(other, expected)] = (read_parts(tmp_path / f"{name}.exr") for name in ("matte", "material"))
    assert windows(ours) == windows(other)
    assert {a.name for a in other.extra_attribs if ours.getattribute(a.name) != a.value} <= {"DateTime"}
    assert all(np.array_equal(channels[name], expected["R"]) for name in "RGBA")


@pytest.mark.parametrize("shape", [(1, 1), (3, 1), (1, 1, 3), (4, 1, 3), (300, 700, 3)])
def test_halves_are_rounded_as_numpy_rounds_them(shape):
    random = np.random.default_rng(0)
    halves = random.integers(0, 0x7BFF, shape, np.uint16)  # each value lies at, or midway between, two of these
    low, high = (bits.view(np.float16).astype(np.float32) for bits in (halves, halves + 1))
    pixels = (low + (high - low) * random.choice(np.float32([0, 0.4, 0.5, 0.6]), shape)) * random.choice([-1, 1], shape)
    pixels = pixels.astype(np.float32)
    pixels.flat[0] = -0.0
    assert stored(pixels, False).tobytes() == pixels.astype(np.float16).astype(np.float32).tobytes()


@pytest.mark.parametrize("float32", [False, True])
def test_stored_predicts_the_file_and_nothing_overflows(tmp_path, float32):
    pixels = np.random.default_rng(0).normal(size=(12, 16, 3)).astype(np.float32) ** 9
    pixels[0, 0] = 1.7e38, -1.7e38, 65520
    write_frame(tmp_path / "a.exr", {"a": Layer(pixels, rec709(), float32)}, None)
    frame = first_frame(tmp_path / "a.exr")
    assert frame.bad_pixels == 0 and frame.needs_float == float32
    assert_array_equal(frame.rgb, stored(pixels, float32))


def test_bad_pixels_are_written_as_repaired(tmp_path):
    pixels = noise()
    pixels[3, 3] = np.nan
    source = write_image(tmp_path / "a.exr", pixels)
    [(_, channels)] = rewrite(source, tmp_path / "b.exr")
    assert_array_equal(np.dstack(list(channels.values())), first_frame(source).rgb)


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_data_is_never_compressed_with_loss(tmp_path, compression):
    layers = {"edit": Layer(flat(0.5, 0.4, 0.3, height=64), rec709()), "normal": Layer(noise(64), None)}
    write_frame(tmp_path / "a.exr", layers, None, compression=compression)
    assert read_parts(tmp_path / "a.exr")[0][0].getattribute("compression") == compression
    assert open_clip(str(tmp_path / "a.exr")).lossy == compression.startswith("dwa")
    assert_allclose(first_frame(tmp_path / "a.exr").rgb, layers["edit"].pixels, atol=0.01)
    assert_array_equal(first_frame(tmp_path / "a.exr", layer="normal").rgb, noise(64))


@pytest.mark.parametrize("short_by", [1, 500, 20_000])
def test_a_write_that_runs_out_of_room_leaves_the_old_file(tmp_path, short_by):
    path, layers = tmp_path / "a.exr", {"a": Layer(noise(64, 64), None)}
    write_frame(path, layers, None)
    content, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(content) - short_by, limits[1]))
    try:
        message = refusal(write_frame, path, layers, None)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert "a.exr cannot be written" in message
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == content


def test_other_write_errors(tmp_path):
    (tmp_path / "file").touch()
    layers = {"a": Layer(noise(), None)}
    assert "cannot be written" in refusal(write_frame, tmp_path / "file" / "a.exr", layers, None)
    assert "piz" in refusal(write_frame, tmp_path / "a.exr", layers, None, compression="tight")


def test_metadata_in_another_encoding_does_not_stop_the_write(tmp_path):
    path = tmp_path / "a.exr"
    write_image(path, noise(), attributes={"Copyright": "(c) Rene"})
    path.write_bytes(path.read_bytes().replace(b"(c) Rene", "(©) René".encode("latin-1")))
    [(spec, _)] = rewrite(str(path), tmp_path / "b.exr")
    assert spec.getattribute("Copyright") == "(?) Ren?"


def test_carried_channels_are_never_compressed_with_loss(tmp_path):
    like = first_frame(write_image(tmp_path / "a.exr", noise(64, 64, 4), names="R G B crypto00.R"))
    write_frame(tmp_path / "b.exr", {"edit": Layer(like.rgb, rec709(), is_plate=True)}, like, compression="dwaa")
    assert_array_equal(read_parts(tmp_path / "b.exr")[0][1]["crypto00.R"], noise(64, 64, 4)[..., 3])
