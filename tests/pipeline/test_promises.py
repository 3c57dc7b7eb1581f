"""The eight promises of every engine, in the order of docs/architecture.md."""

import json
from pathlib import Path

import numpy as np
import OpenImageIO as oiio
import pytest

from pipeline.shots import (
    GREEN,
    RED,
    Pan,
    correlation,
    edit,
    files_here,
    fine,
    half,
    mottled,
    psnr,
    read,
    refusal,
    run,
    spec,
    write,
    write_sequence,
)
from replate import pipeline
from replate.errors import Cancelled
from replate.files import digest
from replate.media import Box
from vrgbx.golden import GOLDEN

BLUE = np.float32([0.05, 0.1, 0.5])
ENGINES = pytest.mark.parametrize("engine", [{}, {"weights": GOLDEN, "steps": 1}], ids=["lite", "vrgbx"])


def red_key(shot, index=0, colour=RED):
    return write(f"key{index}.exr", shot.frame(index, shot.repainted(colour)))


@ENGINES
def test_1_everything_but_the_change_survives(engine):
    shot = Pan(grain=0.03)

    def dressed(index, wall=None):
        rgb = shot.frame(index, wall)
        rgb[4:8, 4:8], rgb[4:8, 12:16] = 8.0, -0.125
        return np.dstack([rgb, np.full(rgb.shape[:2], 0.5), half(mottled(96, 160, index))])

    header = {
        "names": "R G B A Z",
        "origin": (-8, -6),
        "display": Box(0, 0, 144, 84),
        "attributes": {"PixelAspectRatio": 2.0, "smpte:TimeCode": ("timecode", (0x01020304, 0))},
    }
    plate = write_sequence("plate", [dressed(index) for index in range(4)], **header)
    result = edit(plate, {1: write("key.exr", dressed(0, shot.repainted()), **header)}, **engine)

    got, was, inside = read(result, "edit", 4), dressed(3), shot.on_panel(3, -4)
    assert np.array_equal(got[:20], was[:20])
    assert np.array_equal(got[..., 3:], was[..., 3:])
    assert psnr(got[inside, :3], shot.frame(3, shot.repainted())[inside]) > 30
    grain = was[..., 1] / shot.frame(3, grainy=False)[..., 1]
    assert (
        correlation(grain[inside], (got[..., 1] / shot.frame(3, shot.repainted(), grainy=False)[..., 1])[inside]) > 0.8
    )
    written = oiio.ImageBuf(str(result.path("edit", 4))).spec()
    assert (written.x, written.y, written.full_width, written.channelnames) == (-8, -6, 144, tuple("RGBAZ"))
    assert written.getattribute("PixelAspectRatio") == 2.0
    assert written.getattribute("smpte:TimeCode") == (0x01020304, 0)


@ENGINES
def test_1_new_texture_is_as_sharp_as_the_key_and_the_old_one_is_gone(engine):
    shot = Pan(width=1280, height=720, speed=7)  # twice the tracking size, and far above the model's
    wall = shot.albedo * shot.light
    stripes = np.where(np.arange(320) % 4 < 2, 0.6, 0.1)[:, None]
    wall[shot.panel] = stripes
    result = edit(shot.write(3), {1: write("key.exr", shot.frame(0, wall))}, **engine)
    got, inside = read(result, "edit", 3), shot.on_panel(2, -12)
    assert fine(got)[inside].std() > 0.85 * fine(shot.frame(2, wall))[inside].std()
    assert correlation(fine(got)[inside], fine(shot.frame(2, wall))[inside]) > 0.9
    assert abs(correlation(got[inside, 1], shot.frame(2)[inside, 1])) < 0.05


def test_1_flat_paint_takes_each_frames_own_grain():
    shot = Pan(grain=0.04, speed=0)
    shot.light[shot.panel] = 1
    key, inside = shot.frame(0), shot.on_panel(0, -5)
    key[shot.panel] = RED
    result = edit(shot.write(3), {1: write("key.exr", key)})
    got, plate = fine(read(result, "edit", 3))[inside, 0] / RED[0], fine(shot.frame(2))[inside, 0] / GREEN[0]
    assert correlation(got, plate) > 0.8
    assert 0.5 < got.std() / plate.std() < 1.3
    assert abs(correlation(got, fine(shot.frame(0))[inside, 0])) < 0.3


@ENGINES
def test_2_an_unchanged_key_returns_the_plate_exactly(engine):
    shot = Pan(grain=0.05, post=True)
    result = edit(shot.write(5), {3: "plate/plate.0003.exr"}, **engine)
    for index in range(5):
        assert np.array_equal(read(result, "edit", index + 1), shot.frame(index))
        assert not read(result, "matte", index + 1).any()


def test_2_pixels_outside_the_region_are_the_plates():
    shot = Pan(grain=0.02, post=True)
    result = edit(shot.write(20), {1: red_key(shot)})
    for index in range(20):
        same = (read(result, "edit", index + 1) == shot.frame(index)).all(-1)
        assert same[~shot.on_panel(index, 4)].all()  # the twin panel and the post among them
        assert same[read(result, "matte", index + 1)[..., 0] == 0].all()


@ENGINES
def test_2_matte_and_holdout_limit_a_change_of_light(engine):
    shot = Pan(speed=0)
    mattes, holdout = np.zeros((3, 96, 160), np.float32), np.zeros((96, 160), np.float32)
    mattes[0, :, :40], mattes[2, :, :80], mattes[2, :, 80:120], holdout[:16] = 1, 1, 0.5, 1
    limits = {"matte": write_sequence("matte", mattes), "holdout": write("holdout.png", holdout)}
    result = edit(shot.write(3), {1: write("key.exr", 2 * shot.frame(0))}, **limits, **engine)
    for index in range(3):
        gain, allowed = read(result, "edit", index + 1) / shot.frame(index), mattes[index] * (1 - holdout)
        assert (gain[allowed == 0] == 1).all()
        assert np.median(np.abs(gain - 1 - allowed[..., None])[24:, :120]) < 0.03


def test_2_region_full_reaches_what_the_key_never_showed():
    shot = Pan(speed=0)
    frames = [shot.frame(0), shot.frame(1)]
    frames[1][10:20, 10:20] = BLUE
    key = shot.frame(0)
    key[:, :120] *= 0.5
    plate, keys = write_sequence("plate", frames), {1: write("key.exr", key)}
    newcomer = {
        region: read(edit(plate, keys, output=region, region=region), "edit", 2)[15, 15] for region in ("auto", "full")
    }
    assert newcomer["auto"] == pytest.approx(BLUE, rel=0.01)
    assert newcomer["full"] == pytest.approx(BLUE / 2, rel=0.1)


@ENGINES
def test_3_a_keyed_frame_is_the_key_and_its_neighbours_match_it(engine):
    shot = Pan()
    result = edit(shot.write(5), {3: red_key(shot, 2)}, **engine)
    assert np.array_equal(read(result, "edit", 3), shot.frame(2, shot.repainted()))
    panels = [read(result, "edit", index + 1)[shot.on_panel(index, -3)] for index in (1, 2, 3)]
    for neighbour in panels[::2]:
        assert neighbour.mean(0) == pytest.approx(panels[1].mean(0), rel=0.03)
        assert np.diff(neighbour[:, 0]).std() == pytest.approx(np.diff(panels[1][:, 0]).std(), rel=0.05)


def test_3_a_float_key_is_never_cleaned_or_moved():
    shot = Pan()
    key = half(np.roll(shot.frame(0), 1, 1) * 1.01)
    assert np.array_equal(read(edit(shot.write(1), {1: write("key.exr", key)}), "edit", 1), key)


@pytest.mark.parametrize(("count", "first"), [(1, 1001), (2, 1001), (5, -2), (17, 1001), (33, 0), (82, 9990)])
def test_4_the_same_frames_come_out(count, first):
    shot = Pan(width=48, height=32, speed=0)
    frames = [shot.frame(index) for index in range(count)]
    for index, frame in enumerate(frames):
        frame[-2:, -2:] = index / 128
    key = frames[count // 2].copy()
    key[shot.panel] = RED
    result = edit(write_sequence("plate", frames, first), {first + count // 2: write("key.exr", key)})
    assert {path.name for path in Path("out/edit").iterdir()} == {f"edit.{first + i:04d}.exr" for i in range(count)}
    for index in range(count):
        got = read(result, "edit", first + index)
        assert got[-1, -1, 0] == index / 128
        assert got[15, 27] == pytest.approx(RED, abs=0.02)


def test_5_looks_blend_between_keys_and_hold_beyond_them():
    shot = Pan()
    result = edit(shot.write(9), {3: red_key(shot, 2), 7: red_key(shot, 6, BLUE)})
    for index, share in enumerate([0, 0, 0, 0.25, 0.5, 0.75, 1, 1, 1]):
        assert psnr(read(result, "edit", index + 1), shot.frame(index, shot.repainted(RED + share * (BLUE - RED)))) > 38
    assert result.warnings == []


def test_5_a_key_that_lacks_anothers_change_gets_a_warning():
    shot = Pan()
    other = write("other.exr", shot.frame(4, shot.repainted(BLUE, shot.twin)))
    warnings = edit(shot.write(5), {1: red_key(shot), 5: other}).warnings
    assert any("frame 5 lacks a change that the key at frame 1" in warning for warning in warnings)


@ENGINES
def test_5_a_pass_key_is_a_change_against_the_pass_that_it_was_painted_on(engine):
    shot = Pan()
    plate = shot.write(4)
    passes = run("decompose", plate, output="passes", **engine)
    albedo = read(passes, "albedo", 1)
    albedo[shot.panel] *= np.float32([1, 0.5, 1])
    keys = {1: {"passes": {"albedo": write("albedo.exr", albedo)}}}
    result = edit(plate, keys, passes_from="passes", passes=["albedo", "normal", "irradiance"], **engine)
    inside, outside = shot.on_panel(3, -3), ~shot.on_panel(3, 4)
    carried, original = (read(one, "albedo", 4)[inside].sum(0) for one in (result, passes))
    assert carried / original == pytest.approx([1, 0.5, 1], abs=0.05)
    for untouched in ("normal", "irradiance"):
        assert np.array_equal(read(result, untouched, 4), read(passes, untouched, 4))
    gain = read(result, "edit", 4) / shot.frame(3)
    assert np.median(gain[inside], 0)[1] < 0.8
    if not engine:  # random weights make passes that do not explain the plate
        assert np.median(gain[inside], 0) == pytest.approx([1, 0.5, 1], abs=0.05)
        assert (gain[outside] == 1).all()


@ENGINES
@pytest.mark.parametrize("kind", ["decompose", "edit"])
def test_6_the_passes_rebuild_the_picture(kind, engine):
    shot = Pan()
    frames = [shot.frame(index) for index in range(3)]
    for frame in frames:
        frame[:6, :6], frame[:6, 8:14] = 12.0, -0.0625
    key = frames[0].copy()
    key[shot.panel] = RED
    keys = {1: write("key.exr", key)} if kind == "edit" else None
    result = run(
        kind, write_sequence("plate", frames), keys, passes=["albedo", "irradiance", "normal", "residual"], **engine
    )
    rebuilt = read(result, "albedo", 3) * read(result, "irradiance", 3) + read(result, "residual", 3)
    assert rebuilt == pytest.approx(read(result, "edit", 3) if keys else frames[2], rel=2e-3, abs=1e-3)
    assert np.linalg.norm(read(result, "normal", 3), axis=-1) == pytest.approx(1, abs=2e-3)


@ENGINES
def test_7_the_same_job_gives_the_same_pixels_whatever_is_stored(engine, monkeypatch):
    shot = Pan(post=True, grain=0.02)
    plate, keys, fields = shot.write(18), {2: red_key(shot, 1)}, {"passes": ["albedo"], **engine}
    results = [edit(plate, keys, output="cold", **fields)]
    results.append(edit(plate, keys, output="warm", frames=(16, 18), **fields))  # the same job would only be copied
    monkeypatch.setenv("REPLATE_HOME", "elsewhere")
    results.append(edit(plate, keys, output="preview", frames=(17, 17), **fields))
    for name in ("edit", "matte", "albedo"):
        assert len({read(result, name, 17).tobytes() for result in results}) == 1


def test_8_a_result_keeps_its_keys_and_its_job():
    shot = Pan()
    result = edit(shot.write(2), {1: red_key(shot)}, seed=7)
    record = json.loads(Path("out/result.json").read_text())
    assert Path("out", *record["keys"]).read_bytes() == Path("key0.exr").read_bytes()
    assert record["inputs"][str(Path("plate/plate.0002.exr").absolute())] == digest(Path("plate/plate.0002.exr"))
    assert (record["job"]["seed"], record["engine"]["name"], record["engine"]["licence"]) == (7, "lite", "Apache-2.0")
    assert pipeline.read_result(Path("out")) == result
    assert {path.name for path in Path("out").iterdir()} == {
        "edit",
        "matte",
        "confidence",
        "keys",
        "result.json",
        "report.html",
    }


def test_8_a_cancelled_job_leaves_the_earlier_result_whole():
    shot = Pan()
    plate = shot.write(4)
    edit(plate, {1: red_key(shot)})
    job = pipeline.settle(spec("edit", plate, {2: red_key(shot, 1, BLUE)}, overwrite=True))
    before = files_here()

    def cancel_late(progress):
        if progress.stage == "publish":
            raise Cancelled("stop")

    with pytest.raises(Cancelled):
        pipeline.run(job, cancel_late)
    assert files_here() == before


def test_8_nothing_is_overwritten_unasked():
    shot = Pan()
    plate, keys = shot.write(3), {1: red_key(shot)}
    edit(plate, keys)
    assert "--overwrite" in refusal("edit", plate, keys)
    assert "is an input" in refusal("edit", "out/edit", keys, overwrite=True)
    Path("mine/edit").mkdir(parents=True)
    assert "in the way" in refusal("edit", plate, keys, output="mine", overwrite=True)

    Path("out/edit/notes.txt").write_text("mine")
    edit(plate, keys, frames=(1, 2), overwrite=True)
    assert {path.name for path in Path("out/edit").iterdir()} == {"edit.0001.exr", "edit.0002.exr", "notes.txt"}


@pytest.mark.parametrize("output", ["second", "first"])
def test_8_a_base_keeps_its_approved_frames(output):
    shot = Pan()
    plate = shot.write(6)
    first = edit(plate, {1: red_key(shot)}, output="first")
    approved = [first.path("edit", frame).read_bytes() for frame in range(1, 7)]
    second = edit(plate, {3: red_key(shot, 2, BLUE)}, base="first", frames=(3, 4), output=output, overwrite=True)
    same = [second.path("edit", frame).read_bytes() == approved[frame - 1] for frame in range(1, 7)]
    assert same == [True, True, False, False, True, True]
    assert second.frames == (1, 6)
