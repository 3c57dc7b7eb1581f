"""Time `lite` jobs against the floor: reading the same frames and writing them as EXR.

    python benchmarks/lite_speed.py [--size 1920x1080] [--frames 24] [--server] [--jobs edit,relight,decompose]

The shot is a generated, grainy ACEScg pan with a passing occluder. Times are wall-clock, without Python's start-up.
"""

import argparse
import os
import resource
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np

from replate import Client, pipeline
from replate.imaging import Image, Size
from replate.media import Layer, open_clip, rec709, write_frame
from replate.service import local_server
from replate.spec import JobSpec


def wall(size: Size) -> Image:
    random, (width, height) = np.random.default_rng(0), size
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


def save(path: str, picture: Image) -> str:
    write_frame(Path(path), {"rgb": Layer(picture, rec709())}, None)
    return path


def make_keys(surface: Image, size: Size) -> dict[str, str]:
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
    }
    return {name: save(f"{name}.exr", shoot(look, size, 0)) for name, look in looks.items()}


def timed(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def floor(copies: int) -> None:
    with open_clip("plate") as clip:
        for number in clip.frames:
            frame = clip.read(number)
            for copy in range(copies):
                write_frame(Path(f"floor/{copy}.{number}.exr"), {"rgb": Layer(frame.rgb, clip.space)}, frame)


def measure(size: Size, count: int, jobs: list[str], execute: Callable[[JobSpec], object]) -> None:
    surface = wall(size)
    for index in range(count):
        save(f"plate/plate.{index + 1:04d}.exr", shoot(surface, size, index))
    keys, one = make_keys(surface, size), timed(lambda: floor(1))
    print(f"{size[0]}x{size[1]}, {count} frames; floor {one / count:.3f} s a frame")

    def report(name: str, base: float, key: str | None = None, **fields: object) -> None:
        given = {"kind": "edit", "keys": [{"frame": 1, "picture": keys[key]}]} if key else {"kind": "decompose"}
        spec = JobSpec.create(
            plate="plate",
            output=name,
            engine="lite",
            colorspace="ACEScg",
            key_colorspace=key and "ACEScg",
            **given,
            **fields,
        )
        seconds = timed(lambda: execute(spec))
        print(f"{name:<18}{seconds:7.2f} s{seconds / base:7.1f}x the floor", flush=True)

    if "edit" in jobs:
        report("first edit", one, "paint")
        report("second edit", one, "letters")
        report("preview", one / count, "letters", frames=(count, count))
    if "relight" in jobs:
        report("relight", one, "light")
    if "decompose" in jobs:
        report("decompose", timed(lambda: floor(5)))
    print(f"peak memory of this process {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", default="1920x1080")
    parser.add_argument("--frames", type=int, default=24)
    parser.add_argument("--jobs", default="edit,relight,decompose")
    parser.add_argument("--server", action="store_true", help="through a server and the Python client")
    options = parser.parse_args()
    width, height = map(int, options.size.split("x"))
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        os.chdir(scratch)
        os.environ["REPLATE_HOME"] = str(Path(scratch, "home"))
        client = stack.enter_context(Client(stack.enter_context(local_server()))) if options.server else None

        def execute(spec: JobSpec) -> object:
            return client.submit(spec).wait() if client else pipeline.run(pipeline.settle(spec))

        measure((width, height), options.frames, options.jobs.split(","), execute)


if __name__ == "__main__":
    main()
