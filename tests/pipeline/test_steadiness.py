"""No specks, no ghosts of outlines, and nothing that lasts just one frame."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from pipeline.shots import RED, Pan, edit, mottled, over, psnr, read, write, write_sequence
from replate.errors import ReplateError
from replate.imaging import grow, pixel_grid, resize
from replate.tracking.appearance import length
from replate.tracking.carried import Carried
from replate.tracking.edges import unmix
from replate.tracking.flow import FAR, checked_flow, optical_flow
from replate.tracking.guide import Guide
from replate.tracking.sight import Sight
from replate.tracking.steady import Moment, steadied
from replate.tracking.track import Track

OCHRE, CLAY, TEAL = np.float32([0.42, 0.3, 0.05]), np.float32([0.48, 0.29, 0.11]), np.float32([0.08, 0.3, 0.45])
SOFA = mottled(144, 256, 1) ** 0.5


@pytest.mark.parametrize("scale", [1, 5])
def test_paint_that_misses_an_outline_leaves_no_ghost_when_the_object_moves_away(scale):
    def disc(index, radius):
        drawn = cv2.circle(np.zeros((144, 256), np.float32), (70 + 12 * index, 72), radius, 1, -1)
        return cv2.GaussianBlur(drawn, (0, 0), 0.6)

    def frame(index, colour=OCHRE):
        return over(colour * SOFA, CLAY * np.roll(mottled(144, 256, 2), 12 * index, 1) ** 0.3, disc(index, 30))

    def large(picture):
        return resize(picture, (256 * scale, 144 * scale))

    key = over(TEAL * SOFA, frame(0), disc(0, 31))
    plate = write_sequence("plate", [large(frame(index)) for index in range(7)])
    got = read(edit(plate, {1: write("key.exr", large(key))}, frames=(7, 7)), "edit", 7)
    left_behind = np.s_[:, : 105 * scale]
    assert (got[left_behind][..., 0] > 0.16).mean() < 2e-4


def test_lettering_on_a_rough_wall_survives_as_it_shrinks_to_hairlines():
    wall = OCHRE * mottled(288, 512, 3, grain=2)
    letters = cv2.putText(np.zeros((288, 512), np.uint8), "EXIT", (190, 165), cv2.FONT_HERSHEY_SIMPLEX, 2, 255, 2)
    key = over(wall, TEAL, letters / np.float32(255))

    def seen(picture, index):
        width = 256 + 32 * index
        return resize(picture[144 - width * 9 // 32 :, 256 - width // 2 :][: width * 9 // 16, :width], (256, 144))

    plate = write_sequence("plate", [seen(wall, index) for index in range(9)])
    got = read(edit(plate, {1: write("key.exr", seen(key, 0))}, frames=(8, 8)), "edit", 8)
    assert psnr(got, seen(key, 7)) > psnr(seen(wall, 7), seen(key, 7)) + 8


@pytest.mark.parametrize("drawing", ["seams inked", "grout left bare", "a rim light"])
def test_thin_marks_that_follow_the_plates_own_lines_are_kept(drawing):
    seams, rim = np.zeros((2, 144, 256), np.float32)
    seams[:, 30::24] = seams[:, 31::24] = 1
    ball = cv2.circle(np.zeros_like(rim), (150, 72), 30, 1, -1)
    wall = over(0.45 * SOFA.repeat(3, 2) ** 0.2 * (1 - 0.25 * seams[..., None]), OCHRE, ball)
    key = {
        "seams inked": over(wall, 0.01, seams * (1 - ball)),
        "grout left bare": over(wall, TEAL * wall, (1 - seams) * (1 - ball)),
        "a rim light": over(wall, 0.9, cv2.circle(rim, (150, 72), 28, 1, 2)),
    }[drawing]
    plate = write_sequence("plate", [wall[:, index : index + 240] for index in range(5)])
    got = read(edit(plate, {1: write("key.exr", key[:, :240])}, frames=(4, 4)), "edit", 4)
    assert psnr(got[:, :230], key[:, 3:233]) > 40


def test_lettering_that_the_keys_edge_cuts_does_not_spread_over_the_wall_beyond():
    shot = Pan(width=256, height=144, speed=8)
    shot.albedo[:] = 0.4
    letters = cv2.putText(
        np.zeros((144, 1024), np.uint8), "WHOLESALE", (150, 80), cv2.FONT_HERSHEY_SIMPLEX, 0.9, 255, 3
    )
    key = shot.frame(0, over(shot.albedo * shot.light, RED, letters / np.float32(255)))
    result = edit(shot.write(12), {1: write("key.exr", key)}, frames=(12, 12))
    assert read(result, "matte", 12)[:, 100:160].any()
    assert not read(result, "matte", 12)[:, 180:].any()


def test_flow_that_runs_away_along_wires_is_mostly_caught():
    def frame(shift):
        wires = np.zeros((270, 480), np.uint8)
        for x in range(120, 330, 40):
            cv2.line(wires, (16 * x + shift, 0), (16 * x + shift + 130, 16 * 270), 255, 2, cv2.LINE_AA, 4)
        return Guide(over(0.4 * mottled(270, 480, 4).repeat(3, 2) ** 0.2, 0.03, wires / np.float32(255))).grey

    on_wall = grow((frame(0) < 170).view(np.uint8), 8) == 0
    plain, checked = (length(solve(frame(26), frame(0))[on_wall]) > FAR for solve in (optical_flow, checked_flow))
    assert plain.mean() > 0.3
    assert checked.mean() < 0.1


def test_a_lamp_on_the_edge_of_a_darkened_wall_is_not_turned_black():
    pixels = np.full((60, 60, 3), 0.1, np.float32) * mottled(60, 60, 6) ** 0.1
    pixels[30:] *= 4.5
    coverage, doubt = np.zeros((60, 60), np.float32), np.zeros((60, 60), np.uint8)
    coverage[30:], doubt[26:34] = 1, 255
    difference = pixels * coverage[..., None] * np.float32([-0.95, -0.9, -0.8])
    pixels[28:30, 28:32] = 1
    unmix(pixels, difference, coverage, np.s_[0:60, 0:60], doubt, 1, 0.008)
    assert not difference[28:30, 28:32].any()


def moments(gains, scale=1, visible=0.0):
    """A pan of four pixels a frame, in which one patch has each of these gains in turn."""
    made = []
    for index, gain in enumerate(gains):
        plate = resize(np.roll(OCHRE * SOFA, -4 * index, 1), (256 * scale, 144 * scale))
        track = Track.of_key((256, 144))
        track = replace(track, visible=visible * track.visible, flow=track.flow + np.float32([2, 0]))
        carried = Carried.nothing((256 * scale, 144 * scale), track.visible)
        if gain:
            patch = carried.area = np.s_[40 * scale : 80 * scale, (100 - 4 * index) * scale : (140 - 4 * index) * scale]
            carried.difference[patch], carried.coverage[patch] = gain * plate[patch], 1
        made.append(Moment(Sight(plate, track, 1.0), carried))
    return made


@pytest.mark.parametrize("scale", [1, 3])
def test_a_doubtful_patch_that_lasts_one_frame_goes_without_trace(scale):
    trio = moments([0, 0.8, 0], scale)
    carried = steadied(*trio)
    assert not carried.difference.any() and not carried.coverage.any()
    assert trio[1].carried.difference.any()


@pytest.mark.parametrize("scale", [1, 3])
def test_a_doubtful_patch_that_drops_out_for_one_frame_is_filled(scale):
    carried, whole = steadied(*moments([0.8, 0, 0.8], scale)), moments([0.8] * 3, scale)[1].carried
    assert np.allclose(carried.difference, whole.difference, atol=1e-3)
    assert np.array_equal(carried.coverage, whole.coverage)


@pytest.mark.parametrize("case", ["a fade", "plainly seen", "delicate", "the plate changes too"])
def test_steadying_leaves_alone(case):
    trio = moments([0.2, 0.5, 0.8] if case == "a fade" else [0, 0.8, 0], visible=float(case == "plainly seen"))
    own = trio[1].carried
    if case == "delicate":
        own.delicate[:] = grow(resize(own.coverage, (128, 72)), 1) > 0
    if case == "the plate changes too":
        trio[1].sight.plate[own.area] = RED
    inner = (np.abs(pixel_grid((256, 144)) - (116, 60)) < 16).all(-1)
    assert np.array_equal(steadied(*trio).difference[inner], own.difference[inner])


@pytest.mark.parametrize(("width", "height"), [(1, 1), (7, 5), (301, 9), (11, 203)])
def test_a_plate_of_any_shape_is_steadied(width, height):
    wall = OCHRE * mottled(height + 8, width + 8, 5)[:height, :width]
    result = edit(write_sequence("plate", [wall] * 5), {1: write("key.exr", wall * (0.5, 1, 2))})
    assert psnr(read(result, "edit", 3), wall * (0.5, 1, 2)) > 45


@pytest.fixture
def job():
    shot = Pan(post=True, grain=0.02)
    return shot.write(14), {1: write("key.exr", shot.frame(0, shot.repainted()))}


def test_a_preview_is_steadied_by_frames_outside_it_and_made_again_when_they_change(job):
    whole = read(edit(*job), "edit", 11)
    assert np.array_equal(read(edit(*job, frames=(11, 11), output="preview"), "edit", 11), whole)
    write("plate/plate.0012.exr", np.zeros_like(whole))
    assert not np.array_equal(read(edit(*job, frames=(11, 11), output="again"), "edit", 11), whole)


@pytest.mark.parametrize("kept", [0, 100, -2000], ids=["empty", "half a header", "half the pixels"])
def test_a_damaged_frame_just_past_the_range_stops_nothing(job, kept):
    path = Path("plate/plate.0012.exr")
    path.write_bytes(path.read_bytes()[:kept])
    got = read(edit(*job, frames=(10, 11)), "edit", 11)
    with pytest.raises(ReplateError, match="0012"):
        edit(*job, frames=(10, 12), output="longer")
    path.unlink()
    assert np.array_equal(read(edit(*job, frames=(10, 11), output="without"), "edit", 11), got)


def test_nor_does_one_with_garbled_pixels_that_would_have_set_the_exposure(job):
    path = Path("plate/plate.0008.exr")
    content = path.read_bytes()
    path.write_bytes(content[:3000] + bytes(2000) + content[5000:])
    assert read(edit(*job, frames=(6, 7)), "matte", 7).any()
    with pytest.raises(ReplateError, match="0008"):
        edit(*job, frames=(6, 8), output="longer")


def test_a_holdout_need_not_run_past_the_range(job):
    holdout = write_sequence("holdout", [np.zeros((96, 160))] * 11)
    assert read(edit(*job, frames=(11, 11), holdout=holdout), "matte", 11).any()
