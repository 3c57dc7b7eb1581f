"""Keys as people make them."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from media.samples import write_image
from pipeline.shots import RED, Pan, edit, half, psnr, read, write, write_sequence
from replate import srgb
from replate.media import convert, open_clip

JPEG = {"attributes": {"Compression": "jpeg:90"}}


@pytest.fixture
def shot():
    return Pan(width=320, height=192, grain=0.01)


def with_highlights(picture):
    picture[10:20, 10:30] = [6.0, 4.0, 2.0]
    return picture


def keyed_frame(plate, key, **fields):
    result = edit(plate, {1: key}, frames=(1, 1), **fields)
    return read(result, "edit", 1), result.warnings


@pytest.mark.parametrize(("name", "options"), [("key.png", {}), ("key.jpg", JPEG), ("key.tif", {"kind": "uint16"})])
@pytest.mark.parametrize("painted", [False, True])
def test_rounding_and_clipping_are_not_an_edit(shot, name, options, painted):
    plate = with_highlights(shot.frame(0))
    key = with_highlights(shot.frame(0, shot.repainted() if painted else None))
    got, warnings = keyed_frame(write_sequence("plate", [plate]), write(name, key, **options))
    outside = ~shot.on_panel(0, 12) if painted else np.ones(plate.shape[:2], bool)
    assert np.array_equal(got[outside], plate[outside])
    assert psnr(got, key) >= min(psnr(open_clip(name).read(1).rgb, key), 50) - 1
    assert warnings == []


def test_a_graded_8_bit_key_keeps_the_plates_highlights(shot):
    plate = with_highlights(shot.frame(0))
    got, _ = keyed_frame(write_sequence("plate", [plate]), write("key.png", plate.clip(0, 1) * 0.6))
    assert got[15, 20] == pytest.approx(plate[15, 20] * 0.6, rel=0.05)
    assert psnr(got, plate * 0.6) > 45


def test_a_half_float_copy_of_an_8_bit_plate_is_unchanged(shot):
    plate = write_sequence("plate", [shot.frame(0), shot.frame(1)], suffix="png")
    result = edit(plate, {1: write("key.exr", open_clip(plate).read(1).rgb)})
    assert not read(result, "matte", 1).any() and not read(result, "matte", 2).any()


@pytest.mark.parametrize("name", ["layer.png", "layer.exr"])
def test_a_paint_layer_goes_over_the_plate(shot, name):
    alpha = shot.on_panel(0)[..., None] * np.float32(0.6)
    colour = srgb.encode(RED) if name.endswith("png") else RED
    key = write_image(Path(name), np.dstack([colour * alpha, alpha]))
    got, _ = keyed_frame(shot.write(1), key)
    assert psnr(got, shot.frame(0) * (1 - alpha) + RED * alpha) > 45
    assert np.array_equal(got[~shot.on_panel(0)], shot.frame(0)[~shot.on_panel(0)])


def test_a_whole_picture_whose_alpha_holds_its_strokes_is_not_a_layer(shot):
    key = shot.frame(0, shot.repainted())
    got, _ = keyed_frame(shot.write(1), write("key.exr", np.dstack([key, shot.on_panel(0)])))
    assert np.array_equal(got, key)


@pytest.mark.parametrize("size", [(448, 256), (240, 144), (320, 192)])
def test_a_generated_key_is_registered_and_only_its_intended_change_is_kept(shot, size):
    truth = shot.frame(0, shot.repainted())
    drift = np.float32([[1.008, 0, 1.3], [0, 0.995, -0.9]])
    shown = cv2.warpAffine(srgb.encode(truth), drift, (320, 192), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    shown = cv2.resize(shown, size, interpolation=cv2.INTER_CUBIC) * np.float32([1.015, 1, 0.99]) + 0.004
    shown += np.random.default_rng(0).normal(0, 2 / 255, shown.shape).astype(np.float32)
    got, warnings = keyed_frame(
        write_sequence("plate", [shot.frame(0)], suffix="png"), write_image(Path("key.png"), shown)
    )
    outside = ~shot.on_panel(0, 12)
    assert np.array_equal(got[outside], half(open_clip("plate").read(1).rgb)[outside])
    assert psnr(got, truth) > 37
    assert warnings == []


def test_a_small_key_recolours_without_softening_the_plate(shot):
    truth = shot.frame(0, shot.albedo * shot.light * np.float32([1.4, 1, 0.6]))
    got, _ = keyed_frame(shot.write(1), write("key.png", cv2.resize(truth, (80, 48), interpolation=cv2.INTER_AREA)))
    assert psnr(got, truth) > 38


@pytest.mark.parametrize("suffix", ["png", "exr"])
@pytest.mark.parametrize("source", ["frame", "shot"])
def test_a_key_from_elsewhere_gets_a_warning(shot, source, suffix):
    other = shot.frame(6, shot.repainted()) if source == "frame" else Pan(320, 192, seed=4).frame(90)
    _, warnings = keyed_frame(shot.write(1), write(f"key.{suffix}", other))
    assert "another frame" in warnings[0]


@pytest.mark.parametrize("kind", ["float", "half"])
def test_a_key_in_another_space_than_the_plate(shot, kind):
    plate = shot.write(1)
    acescg, truth = open_clip(plate, colorspace="ACEScg").space, shot.frame(0, shot.repainted())
    rec709 = convert(truth, acescg, open_clip(plate).space)
    key = write("key.exr", rec709, kind=kind)
    got, _ = keyed_frame(plate, key, colorspace="ACEScg", key_colorspace="Linear Rec.709 (sRGB)")
    assert got == pytest.approx(truth, rel=2e-3)
    assert np.array_equal(got[~shot.on_panel(0)], shot.frame(0)[~shot.on_panel(0)])


def test_a_lone_numbered_picture_may_be_keyed_as_frame_1(shot):
    plate, key = write("IMG_0042.exr", shot.frame(0)), write("key.exr", shot.frame(0, shot.repainted()))
    got, _ = keyed_frame(plate, key, movie="mp4")
    assert np.array_equal(got, shot.frame(0, shot.repainted()))


def test_nan_and_inf_are_counted_and_do_not_spread(shot):
    frames = [shot.frame(0), shot.frame(1)]
    frames[1][100, 170], frames[1][5, 5, 0] = np.nan, np.inf
    result = edit(write_sequence("plate", frames), {1: write("key.exr", shot.frame(0, shot.repainted()))})
    got = read(result, "edit", 2)
    assert np.isfinite(got).all()
    assert (np.abs(got - shot.frame(1, shot.repainted())).max(-1)[90:110, 160:180] > 0.05).sum() <= 1
    assert "2 NaN or Inf pixels, in frame 2" in result.warnings[0]


def test_nan_in_a_key_is_counted(shot):
    key = shot.frame(0, shot.repainted())
    key[100, 170] = np.nan
    got, warnings = keyed_frame(shot.write(1), write("key.exr", key))
    assert np.isfinite(got).all()
    assert "key.exr has 1 NaN or Inf pixels" in warnings[0]


def test_paint_covers_a_clipped_highlight(shot):
    plate, sky = with_highlights(shot.frame(0)), np.float32([0.3, 0.5, 0.85])
    key = plate.copy()
    key[10:20, 10:30] = sky
    got, _ = keyed_frame(write_sequence("plate", [plate]), write("key.png", key))
    assert got[10:20, 10:30] == pytest.approx(key[10:20, 10:30], abs=0.01)


def test_a_paint_layer_of_another_size_goes_over_the_plate(shot):
    alpha = shot.on_panel(0)[::2, ::2, None].astype(np.float32)
    got, _ = keyed_frame(shot.write(1), write("layer.exr", np.dstack([RED * alpha, alpha])))
    assert np.array_equal(got[~shot.on_panel(0, 2)], shot.frame(0)[~shot.on_panel(0, 2)])
    assert np.abs(got[shot.on_panel(0, -2)] - RED).max() < 1e-3


def test_a_key_that_is_transparent_all_over_gets_a_warning(shot):
    rgba = np.dstack([srgb.encode(shot.frame(0, shot.repainted())), np.zeros((192, 320), np.float32)])
    key = write_image(Path("key.png"), rgba, attributes={"oiio:UnassociatedAlpha": 1})
    assert "without alpha" in keyed_frame(shot.write(1), key)[1][0]


@pytest.mark.parametrize(("kind", "bits", "space"), [("uint8", 8, "sRGB"), ("uint16", 10, "Cineon")])
def test_the_last_bits_of_a_16_bit_key_are_not_an_edit(shot, kind, bits, space):
    codes = np.rint(srgb.encode(shot.frame(0)) * (2**bits - 1)) / (2**bits - 1)
    plate = write_image(Path("plate.dpx"), codes, kind, attributes={"oiio:BitsPerSample": bits})
    key = write_image(Path("key.tif"), np.rint(codes * 32768) / 32768, "uint16")  # as Photoshop holds it
    assert not read(edit(plate, {1: key}, colorspace=space), "matte", 1).any()


@pytest.mark.parametrize(("name", "options"), [("key.png", {}), ("key.jpg", JPEG)])
def test_black_bars_do_not_hide_a_keys_noise(shot, name, options):
    plate, key = shot.frame(0), shot.frame(0, shot.repainted())
    key *= np.random.default_rng(0).normal(1, 0.025, key.shape).astype(np.float32)
    plate[:48] = plate[-48:] = key[:48] = key[-48:] = 0
    got, _ = keyed_frame(write_sequence("plate", [plate]), write(name, key, **options))
    assert np.array_equal(got[~shot.on_panel(0, 12)], plate[~shot.on_panel(0, 12)])
    assert psnr(got[shot.on_panel(0, -4)], key[shot.on_panel(0, -4)]) > 35


@pytest.mark.parametrize("square", [lambda key: key[:, 64:-64], lambda key: np.pad(key, ((64, 64), (0, 0), (0, 0)))])
def test_a_key_that_was_cropped_or_padded_to_a_square(shot, square):
    truth = shot.frame(0, shot.repainted())
    key = cv2.resize(square(truth), (256, 256), interpolation=cv2.INTER_CUBIC)
    got, warnings = keyed_frame(shot.write(1), write("key.png", key))
    assert psnr(got, truth) > 38
    assert warnings == []


def test_a_pass_key_that_was_painted_on_another_pass_gets_a_warning(shot):
    result = edit(shot.write(1), {1: {"passes": {"albedo": write("albedo.exr", shot.frame(0))}}})
    assert "--passes-from" in result.warnings[0]


def test_a_glow_on_a_noisy_key_ends_without_a_step():
    plate, (y, x) = np.full((192, 320, 3), 0.3, np.float32), np.mgrid[:192, :320]
    glow = np.float32(1 + 0.8 * np.exp(-((x - 60) ** 2 + (y - 60) ** 2) / 1800))[..., None]
    noise = np.random.default_rng(0).normal(0, 3 / 255, plate.shape).astype(np.float32)
    got, _ = keyed_frame(write("plate.exr", plate), write_image(Path("key.png"), srgb.encode(plate * glow) + noise))
    codes = 255 * srgb.encode(got)[52:68, 60:180, 1].mean(0)
    assert codes[0] - codes[-1] > 40
    assert np.abs(np.diff(codes[55:])).max() < 1.3


def test_a_float_key_with_lossy_compression_gets_a_warning(shot):
    key = write("key.exr", shot.frame(0, shot.repainted()), attributes={"compression": "dwaa"})
    assert "lossy compression" in keyed_frame(shot.write(1), key)[1][0]
