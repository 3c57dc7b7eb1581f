"""Signs and walls with no texture to track, and what passes before them."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from pipeline.shots import GREEN, PURPLE, RED, edit, mottled, over, psnr, read, write, write_sequence
from replate.imaging import grow, pixel_grid, shrink
from replate.tracking.carry import Carrier
from replate.tracking.change import Change
from replate.tracking.sight import Sight
from replate.tracking.softness import comparable, extra_blur
from replate.tracking.track import Track

WIDTH, HEIGHT = 256, 144
WHITE = np.float32([0.6, 0.58, 0.55])


def grainy(picture, index, amount=0.01):
    return picture * (1 + amount * np.random.default_rng(index).standard_normal(picture.shape, np.float32))


def lettering(shape, at, scale):
    letters = cv2.putText(np.zeros(shape, np.uint8), "SALE", at, cv2.FONT_HERSHEY_SIMPLEX, scale, 255, 3, cv2.LINE_AA)
    return letters / np.float32(255)


def test_lettering_stays_in_place_and_sharp_on_a_blank_sign_that_turns():
    tiles = np.random.default_rng(1).random((6, 14, 3), np.float32) ** 2 * 0.3 + 0.03
    behind = cv2.resize(tiles, (WIDTH + 60, HEIGHT), interpolation=cv2.INTER_NEAREST) * mottled(HEIGHT, WIDTH + 60, 1)
    blank = np.tile(WHITE, (120, 200, 1))
    corners = np.float32([[-1, -0.6], [1, -0.6], [1, 0.6], [-1, 0.6]])

    def frame(index, face):
        turn = np.radians(2 * index)
        seen = corners * (np.cos(turn), 1) / (2.8 + corners[:, :1] * np.sin(turn)) * 200 + (128 + index, 72)
        plane = cv2.getPerspectiveTransform(corners * 100 + np.float32([100, 60]), np.float32(2 * seen))
        sign = cv2.warpPerspective(np.dstack([face, np.ones((120, 200), np.float32)]), plane, (2 * WIDTH, 2 * HEIGHT))
        sign = cv2.resize(sign, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
        return grainy(behind[:, 3 * index : 3 * index + WIDTH] * (1 - sign[..., 3:]) + sign[..., :3], index)

    painted = over(blank, RED, lettering((120, 200), (25, 80), 2))
    plate = write_sequence("plate", [frame(index, blank) for index in range(14)])
    result = edit(plate, {1: write("key.exr", frame(0, painted))})
    for index in (4, 9, 13):
        assert psnr(read(result, "edit", index + 1), frame(index, painted)) > 35


def hall(index, poster, start, speed, smear=1):
    """A locked-off shot of a flawless wall and a floor, which someone crosses."""
    picture = np.tile(WHITE, (HEIGHT, WIDTH, 1))
    picture[112:] = np.float32([0.3, 0.1, 0.03]) * mottled(HEIGHT - 112, WIDTH, 0)
    if poster:
        picture[25:90, 100:215] = GREEN
        picture = over(picture, WHITE, lettering((HEIGHT, WIDTH), (110, 70), 1.2))
    x = start + speed * index
    figure = cv2.ellipse(np.zeros((HEIGHT, WIDTH), np.float32), (x, 90), (28, 80), 0, 0, 360, 1, -1)
    coat = cv2.blur(np.roll(PURPLE * mottled(HEIGHT, WIDTH, 4), x, 1), (smear, 1))
    return grainy(over(picture, coat, cv2.blur(figure, (smear, 1))), index)


@pytest.mark.parametrize("start", [-35, 45], ids=["entering", "in the key"])
def test_a_poster_on_a_flawless_wall_is_not_dragged_by_a_passer(start):
    plate = write_sequence("plate", [hall(index, False, start, 14) for index in range(14)])
    result = edit(plate, {1: write("key.exr", hall(0, True, start, 14))})
    for index in (6, 10, 13):
        assert psnr(read(result, "edit", index + 1), hall(index, True, start, 14)) > 33


def test_the_edit_shows_through_a_passers_motion_blur():
    plate = write_sequence("plate", [hall(index, False, -45, 34, 17) for index in range(7)])
    result = edit(plate, {1: write("key.exr", hall(0, True, -45, 34, 17))}, frames=(7, 7))
    assert psnr(read(result, "edit", 7), hall(6, True, -45, 34, 17)) > 43


def test_lettering_is_not_torn_by_a_patchwork_of_motions():
    plate = np.tile(WHITE, (HEIGHT, WIDTH, 1))
    key = over(plate, RED, lettering((HEIGHT, WIDTH), (60, 90), 1.6))
    source = pixel_grid((WIDTH, HEIGHT)).copy()
    source[:72, 60:95] += (5, 3)
    track = Track.of_key((WIDTH, HEIGHT))
    track = replace(track, source=source, history=replace(track.history, match=0 * track.history.match))
    sight = Carrier(Change.between(plate, key, 1.0), plate, 1.0).with_whole_decals(Sight(plate, track, 1.0))
    motion = (sight.track.source - pixel_grid((WIDTH, HEIGHT)))[..., 0]
    assert (grow(motion, 1) - shrink(motion, 1))[key[..., 1] < 0.5].max() < 0.5


def test_a_fade_is_not_taken_for_blur():
    tone = cv2.GaussianBlur(lettering((HEIGHT, WIDTH), (60, 90), 1.6), (0, 0), 0.6)
    assert extra_blur(*comparable(0.7 * tone, tone, np.ones_like(tone))) is None
    assert extra_blur(*comparable(cv2.blur(tone, (7, 1)), tone, np.ones_like(tone)))[0, 0] == pytest.approx(4, rel=0.3)
