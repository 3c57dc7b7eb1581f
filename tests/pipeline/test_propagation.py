import cv2
import numpy as np
import pytest

from pipeline.shots import GREEN, PURPLE, RED, Pan, edit, half, mottled, psnr, read, write, write_sequence


def lettered(shot):
    wall = shot.repainted()
    letters = cv2.putText(np.zeros(wall.shape[:2], np.uint8), "AB", (74, 60), cv2.FONT_HERSHEY_SIMPLEX, 0.8, 255, 2)
    return wall + (0.8 - wall) * (letters[..., None] / np.float32(255))


def test_a_surface_gets_its_edit_back_after_an_occluder_and_the_occluder_gets_none():
    shot = Pan(post=True, speed=1)
    result = edit(shot.write(24), {1: write("key.exr", shot.frame(0, lettered(shot)))})
    for index in (12, 16, 23):
        got = read(result, "edit", index + 1)
        assert psnr(got, shot.frame(index, lettered(shot))) > 32
        assert psnr(got[shot.post_mask(index)], shot.frame(index)[shot.post_mask(index)]) > 36


def test_a_part_hidden_in_the_key_takes_its_surfaces_colour():
    shot = Pan(post=True, speed=1)
    result = edit(shot.write(16), {16: write("key.exr", shot.frame(15, shot.repainted()))})
    inside = shot.on_panel(0, -2)
    assert psnr(read(result, "edit", 1)[inside], shot.frame(0, shot.repainted())[inside]) > 32
    assert result.confidence[16] == 1
    assert result.confidence[1] < 0.7
    assert result.next_key < 12
    confidence = read(result, "confidence", 1)[..., 0]
    assert confidence[50, 100] == 0  # behind the post in the key
    assert confidence[50, 78] == confidence[10, 100] == 1


def test_a_long_shot_does_not_drift():
    shot = Pan(speed=0, grain=0.02)
    shifts = [np.float32([[1, 0, 9 * np.sin(index / 5)], [0, 1, 4 * np.sin(index / 3)]]) for index in range(70)]

    def moved(index, wall=None):
        return cv2.warpAffine(shot.frame(index, wall), shifts[index], (160, 96), borderMode=cv2.BORDER_REFLECT)

    plate = write_sequence("plate", [moved(index) for index in range(70)])
    result = edit(plate, {1: write("key.exr", moved(0, lettered(shot)))}, frames=(70, 70))
    assert psnr(read(result, "edit", 70), moved(69, lettered(shot))) > 35


def test_new_paint_lies_under_a_shadow_that_arrives_later():
    shot = Pan(speed=0)
    shadows = [np.where(np.arange(160) < 12 * index, 0.55, 1).astype(np.float32)[:, None] for index in range(9)]
    plate = write_sequence("plate", [shot.frame(index) * shadows[index] for index in range(9)])
    result = edit(plate, {1: write("key.exr", shot.frame(0, lettered(shot)))})
    assert psnr(read(result, "edit", 9), shot.frame(8, lettered(shot)) * shadows[8]) > 33


def test_a_change_of_light_falls_on_what_enters_later():
    shot, warm = Pan(speed=0), np.float32([1.5, 1.0, 0.5])
    frames = [shot.frame(index) for index in range(3)]
    frames[2][20:60, 10:30] = PURPLE
    result = edit(write_sequence("plate", frames), {1: write("key.exr", frames[0] * warm)})
    assert read(result, "edit", 3)[40, 20] == pytest.approx(PURPLE * warm, rel=0.05)


def test_an_edit_stops_at_a_cut_and_resumes_after_a_cutaway():
    shot = Pan(speed=0)
    patches = np.random.default_rng(1).random((4, 6, 3), np.float32) ** 2
    elsewhere = cv2.resize(patches, (160, 96), interpolation=cv2.INTER_NEAREST) * mottled(96, 160, 5)
    elsewhere[shot.panel] = GREEN
    plate = write_sequence("plate", [shot.frame(0), shot.frame(1), elsewhere, elsewhere, shot.frame(4)])
    result = edit(plate, {1: write("key.exr", shot.frame(0, shot.repainted()))})
    assert not read(result, "matte", 3).any() and not read(result, "matte", 4).any()
    assert psnr(read(result, "edit", 5), shot.frame(4, shot.repainted())) > 38
    assert "frames 3-4" in result.warnings[0]


def test_lights_that_go_down_at_once_are_no_cut():
    shot = Pan(speed=0)
    shot.light *= cv2.resize(np.random.default_rng(0).random((3, 24), np.float32) ** 3 + 0.02, (640, 96))[..., None]
    plate = write_sequence("plate", [shot.frame(0), shot.frame(1), shot.frame(2) / 10])
    result = edit(plate, {1: write("key.exr", shot.frame(0, shot.repainted()))})
    assert result.warnings == []
    assert psnr(10 * read(result, "edit", 3), shot.frame(2, shot.repainted())) > 30


def test_a_holdout_marks_an_occluder_of_the_surfaces_own_colour():
    shot = Pan(speed=0)
    holdouts = np.zeros((3, 96, 160), np.float32)
    holdouts[2, :, 80:90] = 1
    frames = [np.where(holdout[..., None] > 0, GREEN, shot.frame(0)) for holdout in holdouts]
    key = write("key.exr", shot.frame(0, shot.repainted()))
    got = read(edit(write_sequence("plate", frames), {1: key}, holdout=write_sequence("hold", holdouts)), "edit", 3)
    assert got[50, 85] == pytest.approx(GREEN, rel=1e-3)
    assert got[50, 100] == pytest.approx(shot.repainted()[50, 100], rel=0.05)


@pytest.mark.parametrize("scale", [1 / 300, 200])
def test_a_dark_or_bright_plate_edits_as_well_as_an_ordinary_one(scale):
    shot = Pan(post=True)
    plate = write_sequence("plate", [shot.frame(index) * scale for index in range(12)])
    result = edit(plate, {1: write("key.exr", shot.frame(0, shot.repainted()) * scale)})
    assert psnr(read(result, "edit", 12) / scale, shot.frame(11, shot.repainted())) > 35


@pytest.mark.parametrize("size", [(1, 1), (2, 3), (7, 5), (33, 9), (9, 301), (1200, 3)])
def test_tiny_and_odd_sizes(size):
    frames = [np.tile(GREEN, (size[1], size[0], 1))] * 3
    result = edit(write_sequence("plate", frames), {1: write("key.exr", np.tile(RED, (size[1], size[0], 1)))})
    assert read(result, "edit", 3) == pytest.approx(np.tile(RED, (size[1], size[0], 1)), rel=0.02)


@pytest.mark.parametrize("kernel", [np.ones((1, 7)) / 7, np.ones((5, 5)) / 25], ids=["motion", "defocus"])
def test_new_texture_follows_the_frames_blur(kernel):
    shot = Pan(speed=0, grain=0.01)
    plate = write_sequence("plate", [shot.frame(0), shot.frame(1, cv2.filter2D(shot.albedo * shot.light, -1, kernel))])
    result = edit(plate, {1: write("key.exr", shot.frame(0, lettered(shot)))})
    got, inside = read(result, "edit", 2), shot.on_panel(0, -3)
    blurred = shot.frame(1, cv2.filter2D(lettered(shot), -1, kernel))
    assert psnr(got[inside], blurred[inside]) > psnr(got[inside], shot.frame(1, lettered(shot))[inside]) + 8


def test_a_moving_object_gets_its_edit_back_after_being_wholly_hidden():
    shot, plain = Pan(width=240, speed=0), np.float32([0.6, 0.4, 0.03]) * mottled(28, 28, seed=3)
    marked = plain.copy()
    marked[8:20, 8:20] = RED

    def frame(index, card):
        picture = shot.frame(0)
        picture[4:32, 10 + 3 * index : 38 + 3 * index] = card
        picture[:, 44:76] = PURPLE
        return picture

    plate = write_sequence("plate", [frame(index, plain) for index in range(30)])
    result = edit(plate, {1: write("key.exr", frame(0, marked))}, frames=(30, 30))
    assert psnr(read(result, "edit", 30)[4:32, 97:125], marked) > 25


def test_a_plate_of_nothing_but_noise_holds_still_and_is_no_cut():
    frames = [half(np.random.default_rng(index).random((48, 64, 3))) for index in range(6)]
    key = frames[0].copy()
    key[16:32, 24:40] = RED
    result = edit(write_sequence("plate", frames), {1: write("key.exr", key)})
    got = read(result, "edit", 6)
    assert got[19:29, 27:37].mean((0, 1)) == pytest.approx(RED, abs=0.08)
    assert np.array_equal(got[:10], frames[5][:10])
    assert result.warnings == []


def test_heavy_grain_does_not_lose_the_track():
    shot = Pan(grain=0.2)
    result = edit(shot.write(10), {1: write("key.exr", shot.frame(0, lettered(shot)))})
    soft = [cv2.blur(picture, (3, 3)) for picture in (read(result, "edit", 10), shot.frame(9, lettered(shot)))]
    assert psnr(*soft) > 33


def test_lettering_keeps_its_outline_across_the_plates_own_lines():
    shot = Pan(speed=0, grain=0.05)
    shot.albedo[:], shot.light[:] = 0.03, shot.light**0.3
    shot.albedo[::9] = shot.albedo[:, ::9] = 0.6
    wall = shot.albedo * shot.light
    wall[30:58, 50:65] = wall[38:47, 50:110] = RED

    def moved(index, wall=None):
        shift = np.float32([[1, 0, 0.3 * index], [0, 1, 0.2 * index]])
        return cv2.warpAffine(shot.frame(index, wall), shift, (160, 96), borderMode=cv2.BORDER_REFLECT)

    result = edit(write_sequence("plate", [moved(i) for i in range(3)]), {1: write("key.exr", moved(0, wall))})
    assert psnr(read(result, "edit", 3)[26:62, 46:114], moved(2, wall)[26:62, 46:114]) > 27
