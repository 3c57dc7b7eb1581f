"""A generated, grainy ACEScg pan with a passing occluder, written to the working folder, and the floor of its jobs."""

from pathlib import Path

import cv2
import numpy as np
from timing import timed

from replate.imaging import Image, Size
from replate.media import Layer, open_clip, rec709, write_frame
from replate.spec import JobSpec

FLOOR_FRAMES = 12


def wall(size: Size, seed: int) -> Image:
    random, (width, height) = np.random.default_rng(seed), size
    tiles = cv2.resize(random.random((5, 12, 3), np.float32) * 0.4 + 0.05, (2 * width, height), interpolation=0)
    for cells in (40, 200, 900):
        tiles *= cv2.resize(random.random((cells, 3 * cells), np.float32) * 0.3 + 0.85, (2 * width, height))[..., None]
    return tiles


def shoot(surface: Image, size: Size, index: int) -> Image:
    width, height = size
    picture = cv2.warpAffine(surface, np.array([[1, 0, -(index % 200) * width / 310], [0, 1, 0]]), size)
    cv2.ellipse(
        picture, (index * width // 30, height // 2), (width // 14, height // 2), 0, 0, 360, (0.02, 0.03, 0.2), -1
    )
    return picture * (1 + 0.03 * np.random.default_rng(index).standard_normal(picture.shape, np.float32))


def save(path: str, picture: Image) -> None:
    write_frame(Path(path), {"rgb": Layer(picture, rec709())}, None)


def save_keys(surface: Image, size: Size) -> None:
    width, height = size
    painted = surface.copy()
    painted[height // 5 : 3 * height // 5, width // 3 : 2 * width // 3] = (0.4, 0.05, 0.03)
    letters = cv2.putText(
        np.zeros(surface.shape[:2], np.uint8),
        "replate",
        (width * 3 // 8, height * 2 // 5),
        0,
        width / 500,
        255,
        width // 300 + 1,
    )
    looks = {
        "paint": painted,
        "letters": np.where(letters[..., None] > 127, np.float32(0.7), painted),
        "light": surface * np.array([1.3, 1, 0.6], np.float32),
        "warm": surface * np.array([1.4, 1.1, 0.7], np.float32),
    }
    for name, look in looks.items():
        save(f"{name}.exr", shoot(look, size, 0))


def write_shot(size: Size, count: int, seed: int = 0) -> None:
    surface = wall(size, seed)
    for index in range(count):
        save(f"plate/plate.{index + 1:04d}.exr", shoot(surface, size, index))
    save_keys(surface, size)
    save("dusk.exr", shoot(surface * np.array([0.7, 1, 1.4], np.float32), size, count - 1))


def floor(copies: int) -> float:
    """Seconds a frame to read the plate, and write it again this many times."""

    def copy(number: int) -> None:
        frame = clip.read(number)
        for name in range(copies):
            write_frame(Path(f"floor/{name}.{number}.exr"), {"rgb": Layer(frame.rgb, clip.space)}, frame)

    with open_clip("plate") as clip:
        numbers = (list(clip.frames) * 3)[:FLOOR_FRAMES]
        return timed(lambda: list(map(copy, numbers))) / len(numbers)


def lite_job(output: str, look: str | None = None, **fields: object) -> JobSpec:
    """An edit from the key with this look, or without one a decomposition."""
    edit = {"kind": "edit", "keys": [{"frame": 1, "picture": f"{look}.exr"}], "key_colorspace": "ACEScg"}
    given = edit if look else {"kind": "decompose"}
    return JobSpec.create(plate="plate", output=output, engine="lite", colorspace="ACEScg", **given | fields)
