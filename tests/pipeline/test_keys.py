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


def test_a_key_in_another_space_than_the_plate(shot):
    plate = shot.write(1)
    acescg, truth = open_clip(plate, colorspace="ACEScg").space, shot.frame(0, shot.repainted())
    rec709 = convert(truth, acescg, open_clip(plate).space)
    key = write("key.exr", rec709, kind="float")
    got, _ = keyed_frame(plate, key, colorspace="ACEScg", key_colorspace="Linear Rec.709 (sRGB)")
    assert got == pytest.approx(truth, rel=2e-3)
    assert np.array_equal(got[~shot.on_panel(0)], shot.frame(0)[~shot.on_panel(0)])


def test_a_lone_numbered_picture_may_be_keyed_as_frame_1(shot):
    got, _ = keyed_frame(write("IMG_0042.exr", shot.frame(0)), write("key.exr", shot.frame(0, shot.repainted())))
    assert np.array_equal(got, shot.frame(0, shot.repainted()))


def test_nan_and_inf_are_counted_and_do_not_spread(shot):
    frames = [shot.frame(0), shot.frame(1)]
    frames[1][100, 170], frames[1][5, 5, 0] = np.nan, np.inf
    result = edit(write_sequence("plate", frames), {1: write("key.exr", shot.frame(0, shot.repainted()))})
    got = read(result, "edit", 2)
    assert np.isfinite(got).all()
    assert (np.abs(got - shot.frame(1, shot.repainted())).max(-1)[90:110, 160:180] > 0.05).sum() <= 1
    assert "2 NaN or Inf pixels, in frame 2" in result.warnings[0]
