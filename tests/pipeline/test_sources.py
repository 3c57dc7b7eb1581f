"""Which pixels of its inputs a job takes, and how it sees them."""

from pathlib import Path

import numpy as np
import PyOpenColorIO as ocio
import pytest

from pipeline.shots import Pan, edit, psnr, read, run, spec, write, write_sequence
from replate import pipeline
from replate.media import open_clip
from replate.pipeline.work import Work
from vrgbx.golden import GOLDEN

SHOT = Pan(width=48, height=32, speed=0)
WHITE = np.ones((32, 48, 3), np.float32)


def layered(name, **layers):
    names = " ".join(f"{layer}.{channel}" for layer in layers for channel in "RGB")
    return write(name, np.dstack([*layers.values()]), names=names)


def test_render_takes_each_pass_from_the_layer_of_its_name():
    passes = layered("passes.exr", beauty=WHITE, albedo=0.5 * WHITE, irradiance=0.25 * WHITE)
    result = run("render", sources={"albedo": passes, "irradiance": passes})
    assert read(result, "render", 1) == pytest.approx(0.125 * WHITE, rel=0.02)


def test_a_key_is_read_from_the_plates_layer():
    plate = layered("plate.exr", beauty=WHITE, diffuse=SHOT.frame(0))
    assert not read(edit(plate, {1: plate}, layer="diffuse"), "matte", 1).any()


def test_a_multipart_result_serves_as_a_matte():
    plate = SHOT.write(1)
    edit(plate, {1: write("key.exr", SHOT.frame(0, SHOT.repainted()))}, output="first", multipart=True)
    result = edit(plate, {1: write("key.exr", 2 * SHOT.frame(0))}, matte="first/edit")
    assert np.array_equal(read(result, "matte", 1)[..., 0] > 0, SHOT.on_panel(0))


def test_a_multipart_result_with_one_pass_can_be_painted_on():
    plate = SHOT.write(1)
    run("decompose", plate, output="passes", passes=["albedo"], multipart=True)
    result = edit(plate, {1: {"passes": {"albedo": "passes/passes"}}}, passes_from="passes")
    assert not read(result, "matte", 1).any()


def test_other_inputs_need_only_cover_the_frames_asked_for():
    plate, short = SHOT.write(20), write_sequence("short", [WHITE] * 3)
    keys = {1: "plate/plate.0001.exr"}
    for fields in ({"holdout": short, "passes": ["albedo"]}, {"matte": short, "weights": GOLDEN}):
        assert pipeline.settle(spec("edit", plate, keys, frames=(1, 3), **fields)).frames == (1, 3)
    assert run("render", sources={"albedo": plate, "irradiance": short}, frames=(1, 3)).frames == (1, 3)


def test_nan_is_counted_in_every_pass_of_a_render():
    light = WHITE.copy()
    light[3, 3:5] = np.nan
    sources = {"albedo": SHOT.write(2), "irradiance": write_sequence("light", [WHITE, light])}
    for output in ("cold", "warm"):
        (warning,) = run("render", sources=sources, output=output).warnings
        assert warning.endswith("light.####.exr has 2 NaN or Inf pixels, in frame 2")


@pytest.mark.parametrize("middle", [0.002, 200, None], ids=["dip", "flash", "half-copied"])
def test_one_frame_does_not_set_the_shots_exposure(middle):
    plate = write_sequence("plate", [SHOT.frame(0) * gain for gain in (1, 1, middle or 1, 1, 1)])
    if middle is None:
        Path("plate/plate.0003.exr").write_bytes(Path("plate/plate.0003.exr").read_bytes()[:900])
    job = pipeline.settle(spec("edit", plate, {1: "plate/plate.0001.exr"}, frames=(1, 1)))
    assert Work(job, None).view.exposure == 1


def test_the_review_movie_of_a_night_shot_is_dark():
    night = SHOT.frame(0) * 0.05
    night[:8, :8] = 3
    plate = write("night.exr", night)
    edit(plate, {1: plate}, movie="mov")
    assert psnr(open_clip("out/edit.mov").read(1).rgb, night) > 30


def test_the_review_movie_of_raw_output_has_the_plates_shape():
    plate = write("wide.exr", SHOT.frame(0), attributes={"PixelAspectRatio": 2.0})
    edit(plate, {1: plate}, movie="mov", finish="raw")
    movie = open_clip("out/edit.mov")
    assert (movie.display.width, movie.display.height, movie.pixel_aspect) == (48, 32, 2)


def test_a_changed_colour_configuration_is_not_served_old_work(monkeypatch):
    plate, key = write("plate.exr", SHOT.frame(0)), write("key.exr", SHOT.frame(0, SHOT.repainted()))
    monkeypatch.setenv("OCIO", str(Path("show.ocio").absolute()))
    for power in (2, 3):
        config = ocio.Config.CreateRaw()
        config.addColorSpace(ocio.ColorSpace(name="linear"))
        config.addColorSpace(ocio.ColorSpace(name="show", toReference=ocio.ExponentTransform([power] * 4)))
        config.setRole("scene_linear", "linear")
        Path("show.ocio").write_text(config.serialize())
        result = edit(plate, {1: key}, colorspace="show", output=f"power {power}")
        assert read(result, "edit", 1) == pytest.approx(SHOT.frame(0, SHOT.repainted()) ** power, rel=0.01)


def test_render_keeps_light_above_white():
    light = 0.5 * WHITE
    light[:8, :8] = 8
    result = run(
        "render", sources={"albedo": write("albedo.exr", 0.75 * WHITE), "irradiance": write("light.exr", light)}
    )
    assert read(result, "render", 1) == pytest.approx(0.75 * light, rel=0.02)
