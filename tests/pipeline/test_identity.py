"""Which thing is which, among several of one colour."""

import cv2
import numpy as np
import pytest

from pipeline.shots import PURPLE, RED, edit, half, mottled, over, psnr, read, write, write_sequence

BLUE, CREAM = np.float32([0.05, 0.15, 0.5]), np.float32([0.7, 0.62, 0.5])
TABLE = np.float32([0.2, 0.18, 0.14]) * mottled(144, 256, 1)


def with_ball(picture, centre, radius, colour, seed):
    disc = cv2.GaussianBlur(cv2.circle(np.zeros((144, 256), np.float32), centre, radius, 1, -1), (0, 0), 0.7)
    return over(picture, colour * np.roll(mottled(144, 256, seed), centre[::-1], (0, 1)), disc)


@pytest.mark.parametrize(("height", "speed"), [(120, 5), (66, 17)], ids=["beside", "after crossing"])
def test_a_twin_that_enters_keeps_its_colour(height, speed):
    def frame(index, colour):
        return with_ball(with_ball(TABLE, (128, 60), 30, colour, 2), (speed * index - 22, height), 19, BLUE, 3)

    plate = write_sequence("plate", [frame(index, BLUE) for index in range(15)])
    got = read(edit(plate, {1: write("key.exr", frame(0, RED))}, frames=(15, 15)), "edit", 15)
    twin = np.s_[height - 12 : height + 12, 14 * speed - 34 : 14 * speed - 10]
    assert np.array_equal(got[twin], half(frame(14, BLUE))[twin])
    assert psnr(got, frame(14, RED)) > 40


def with_block(picture, centre, turn, letter, colour):
    face = np.tile(colour, (144, 256, 1))
    mask, ink = np.zeros((2, 144, 256), np.uint8)
    cv2.rectangle(mask, (10, 10), (50, 50), 255, -1)
    cv2.rectangle(ink, (15, 15), (45, 45), 255, -1)
    cv2.putText(ink, letter, (20, 41), cv2.FONT_HERSHEY_SIMPLEX, 1, 0, 3)
    pose = cv2.getRotationMatrix2D((30, 30), turn, 1) + np.array([[0, 0, centre[0] - 30], [0, 0, centre[1] - 30]])
    mask, ink = (cv2.warpAffine(one / np.float32(255), pose, (256, 144)) for one in (mask, ink))
    return over(picture, over(face, CREAM, ink), mask)


def test_a_block_that_is_moved_and_turned_under_a_hand_gets_its_edit_back():
    def frame(index, colour):
        picture = with_block(TABLE, (40, 100), 0, "E", BLUE)
        picture = with_block(picture, *(((130, 90), 0) if index < 3 else ((160, 62), 50)), "R", colour)
        if index > 2:
            picture = with_block(picture, (115, 110), 10, "X", BLUE)
        picture[25:135, 85:200] = PURPLE if index in (2, 3) else picture[25:135, 85:200]
        return picture

    plate = write_sequence("plate", [frame(index, BLUE) for index in range(8)])
    got = read(edit(plate, {1: write("key.exr", frame(0, RED))}, frames=(8, 8)), "edit", 8)
    moved, other = np.s_[35:90, 130:190], np.s_[92:128, 97:133]
    assert psnr(got[moved], frame(7, RED)[moved]) > 30
    assert np.array_equal(got[other], half(frame(7, BLUE))[other])
