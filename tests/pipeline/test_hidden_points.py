"""What the key does not show: newcomers, silhouettes and revealed surface."""

import cv2
import numpy as np

from pipeline.shots import PURPLE, RED, Pan, correlation, edit, half, mottled, psnr, read, write, write_sequence
from replate import srgb

WHITE, PAINT = np.float32([0.6, 0.6, 0.62]), np.float32([0.08, 0.35, 0.2])


def room(wall):
    """A plain wall over a textured floor."""
    picture = np.float32([0.3, 0.1, 0.03]) * mottled(96, 160, 0)
    picture[:60] = wall
    return picture


def coat(index):
    mask = np.zeros((96, 160), bool)
    mask[max(104 - 6 * index, 0) : 140 - 6 * index, 60:100] = True
    return mask


def test_a_grey_coat_that_walks_in_takes_none_of_a_white_walls_paint():
    frames = [np.where(coat(index)[..., None], 0.65 * WHITE, room(WHITE)) for index in range(16)]
    result = edit(write_sequence("plate", frames), {1: write("key.exr", room(PAINT))}, frames=(16, 16))
    got = read(result, "edit", 16)
    assert np.array_equal(got[18:46, 64:96], half(frames[15])[18:46, 64:96])
    assert psnr(got, np.where(coat(15)[..., None], frames[15], room(PAINT))) > 30


def test_a_soft_shadow_as_dark_as_that_coat_still_takes_the_paint():
    shades = [1 - 0.35 * cv2.GaussianBlur(np.float32(coat(index)), (0, 0), 4)[..., None] for index in range(16)]
    plate = write_sequence("plate", [room(WHITE) * shade for shade in shades])
    result = edit(plate, {1: write("key.exr", room(PAINT))}, frames=(16, 16))
    assert psnr(read(result, "edit", 16), room(PAINT) * shades[15]) > 40


def test_a_soft_edged_object_keeps_no_fringe_of_its_old_colour_over_a_new_background():
    behind = np.where(np.arange(160)[:, None] < 70, WHITE, np.float32([0.5, 0.35, 0.1])) * mottled(96, 160, 1) ** 0.2

    def frame(index, colour):
        disc = cv2.circle(np.zeros((96, 160), np.float32), (36 + 7 * index, 48), 22, 1, -1)
        alpha = cv2.GaussianBlur(disc, (0, 0), 1.0 + 0.1 * index)[..., None]
        return behind + alpha * (colour * np.roll(mottled(96, 160, 2) ** 0.4, 7 * index, 1) - behind)

    blue = np.float32([0.02, 0.2, 0.6])
    plate = write_sequence("plate", [frame(index, blue) for index in range(11)])
    got = read(edit(plate, {1: write("key.exr", frame(0, RED))}, frames=(11, 11)), "edit", 11)
    assert np.abs(srgb.encode(got) - srgb.encode(frame(10, RED))).max() < 0.08


def bare_pan():
    shot = Pan(width=200, height=120, speed=3)
    shot.albedo[:], shot.light = WHITE / 2, shot.light**0.3
    return shot


def test_a_new_pattern_continues_behind_what_hid_it_and_past_the_frames_edge():
    shot = bare_pan()
    rows, columns = np.mgrid[:120, :800]
    papered = np.where(np.sin(columns / 3 + np.sin(rows / 8))[..., None] > 0, PAINT, WHITE) * shot.light
    frames, key = [shot.frame(index) for index in range(8)], shot.frame(0, papered)
    frames[0][30:, 90:115] = key[30:, 90:115] = PURPLE
    got = read(edit(write_sequence("plate", frames), {1: write("key.exr", key)}, frames=(8, 8)), "edit", 8)
    for revealed in (np.s_[35:, 72:91], np.s_[:, 182:]):
        assert correlation(got[revealed][..., 0], shot.frame(7, papered)[revealed][..., 0]) > 0.85


def test_lettering_is_not_repeated_into_revealed_wall():
    shot = bare_pan()
    letters = cv2.putText(np.zeros((120, 800), np.uint8), "HELLO", (120, 60), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 255, 2)
    painted = np.where(letters[..., None] > 0, RED, PAINT) * shot.light
    result = edit(shot.write(10), {1: write("key.exr", shot.frame(0, painted))}, frames=(10, 10))
    assert psnr(read(result, "edit", 10)[:, 176:], shot.frame(9, painted)[:, 176:]) > 35


def test_paint_that_ran_over_an_objects_outline_is_not_left_behind_on_the_background():
    behind = np.float32([0.5, 0.35, 0.1]) * mottled(96, 160, 1)
    key = behind * 1.08  # a redrawn key also differs faintly around what it changes
    key[:, 70:], key[28:72, 18:52] = behind[:, 70:], RED
    frames = [behind.copy() for _ in range(11)]
    for index, frame in enumerate(frames):
        frame[30:70, 20 + 7 * index : 50 + 7 * index] = PURPLE * mottled(40, 30, 2)
    got = read(edit(write_sequence("plate", frames), {1: write("key.exr", key)}, frames=(11, 11)), "edit", 11)
    assert (got / behind)[25:75, 15:55, 1].min() > 0.8


def test_lettering_is_not_scattered_along_a_fast_occluders_blurred_edge():
    shot = Pan(width=480, height=160, speed=2, grain=0.02)
    shot.albedo[:], shot.light = WHITE / 2, shot.light**0.3
    letters = cv2.putText(np.zeros((160, 1920), np.uint8), "REPLATE", (90, 100), cv2.FONT_HERSHEY_SIMPLEX, 2, 255, 6)
    painted = np.where(letters[..., None] > 127, RED, PAINT) * shot.light

    def frame(index, wall=None):
        figure = cv2.ellipse(np.zeros((160, 480), np.float32), (50 * index - 20, 130), (45, 100), 0, 0, 360, 1, -1)
        alpha = cv2.blur(figure, (9, 1))[..., None]
        return shot.frame(index, wall) * (1 - alpha) + alpha * np.float32([0.09, 0.05, 0.04])

    result = edit(
        write_sequence("plate", [frame(index) for index in range(6)]), {1: write("key.exr", frame(0, painted))}
    )
    for index in (3, 4, 5):
        lettered = cv2.dilate(shot.seen(letters, index), np.ones((7, 7))) > 0
        assert (read(result, "edit", index + 1)[~lettered][:, 0] > 0.35).sum() < 5


def test_a_small_white_lamp_that_slides_before_a_white_wall_takes_none_of_its_paint():
    wall = mottled(120, 400, 4, 3) ** 0.25

    def frame(index, colour):
        picture, x = (colour * wall)[:, index : index + 200].copy(), 170 - 5 * index
        cv2.line(picture, (x, 0), (x, 50), (0.02, 0.02, 0.02))
        cv2.ellipse(picture, (x, 56), (9, 7), 0, 180, 360, (0.03, 0.03, 0.03), -1)
        return cv2.ellipse(picture, (x, 57), (9, 3), 0, 0, 360, (2, 2, 2), -1)

    plate = write_sequence("plate", [frame(index, WHITE) for index in range(24)])
    result = edit(plate, {1: write("key.exr", frame(0, PAINT))}, frames=(20, 24))
    for index in range(19, 24):
        around = np.s_[46:64, 158 - 5 * index : 182 - 5 * index]
        got = read(result, "edit", index + 1)[around]
        assert got[10:13, 8:17].min() > 1.3
        assert psnr(got, frame(index, PAINT)[around]) > 23  # its hard rim varies from 24 to 28 with the wall's mottle


def test_a_frame_that_equals_the_keyed_one_gives_the_key_even_where_paint_stops_short():
    shot = Pan(speed=0)
    key = shot.frame(0, shot.repainted(area=np.s_[33:67, 73:107]))
    got = read(edit(write_sequence("plate", [shot.frame(0)] * 3), {1: write("key.exr", key)}), "edit", 3)
    assert np.array_equal((got != shot.frame(0)).any(-1), (key != shot.frame(0)).any(-1))
    assert psnr(got, key) > 55


def test_a_spark_before_new_paint_stays_white():
    shot = Pan(speed=0)
    frames = [shot.frame(0), shot.frame(1)]
    frames[1][40:60:7, 80:100:7] = 8
    got = read(edit(write_sequence("plate", frames), {1: write("key.exr", shot.frame(0, shot.repainted()))}), "edit", 2)
    assert np.abs(got[40:60:7, 80:100:7] - 8).max() < 0.4
