"""How much change of view an object survives that was painted in, with its contact shadow, on one frame.

    python benchmarks/parallax.py [--sheet PNG]

The camera orbits a spot on a mottled floor, looking down at 30 degrees, by a degree a frame. The key adds a ball.
Slip is how far the paint at its foot has moved from the true foot; overlap compares the ball with the true ball.
"""

import argparse
import os
import tempfile
from pathlib import Path

import cv2
import numpy as np

from replate import pipeline, srgb
from replate.imaging import Image, pixel_grid, sample
from replate.media import Layer, open_clip, rec709, write_frame
from replate.spec import JobSpec

SIZE, FOCAL, DISTANCE, RISE, RADIUS = (480, 270), 600, 3.0, np.radians(30), 0.15
ANGLES = (2, 5, 10, 15, 20, 30, 45)
RED, BLUE = np.array([0.7, 0.03, 0.02], np.float32), np.array([0.02, 0.05, 0.7], np.float32)
FLOOR = cv2.GaussianBlur(np.random.default_rng(0).standard_normal((1024, 1024), np.float32), (0, 0), 3)


def shoot(degrees: float, ball: bool) -> Image:
    """A blue dot marks the floor beside the ball's foot."""
    turn = np.radians(degrees)
    back = np.array([np.sin(turn) * np.cos(RISE), -np.cos(turn) * np.cos(RISE), np.sin(RISE)])
    right, eye = np.array([np.cos(turn), np.sin(turn), 0]), DISTANCE * back
    rays = (pixel_grid(SIZE) - np.divide(SIZE, 2)) @ np.array([right, np.cross(right, back)]) / FOCAL - back
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    ground = (eye - rays * (eye[2] / rays[..., 2:]))[..., :2]
    picture = np.exp(2 * sample(FLOOR, (ground * 120 + 512).astype(np.float32)))[..., None] * np.array(
        [0.35, 0.3, 0.25]
    )
    if ball:
        picture *= 1 - 0.8 * (1 + np.square(ground / RADIUS).sum(-1, keepdims=True)) ** -3
        picture[np.linalg.norm(ground - (0, -RADIUS), axis=-1) < 0.025] = BLUE
        offset = eye - (0, 0, RADIUS)
        depth = np.square(rays @ offset) - offset @ offset + RADIUS**2
        picture[depth > 0] = RED * (0.5 + 0.5 * np.sqrt(depth[depth > 0, None]) / RADIUS)
    return picture.astype(np.float32)


def marked(picture: Image, channel: int) -> Image:
    return picture[..., channel] > 0.6 * picture.sum(-1)


def main(sheet: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["REPLATE_HOME"] = f"{scratch}/home"
        for name, degrees in [("key", 0), *((f"plate/plate.{at:04d}", at) for at in range(max(ANGLES) + 1))]:
            write_frame(Path(scratch, f"{name}.exr"), {"rgb": Layer(shoot(degrees, name == "key"), rec709())}, None)
        keys = [{"frame": 0, "picture": f"{scratch}/key.exr"}]
        spec = JobSpec.create(kind="edit", plate=f"{scratch}/plate", keys=keys, output=f"{scratch}/out", engine="lite")
        pipeline.run(pipeline.settle(spec))
        with open_clip(f"{scratch}/out/edit") as clip:
            pairs = [(clip.read(degrees).rgb, shoot(degrees, True)) for degrees in ANGLES]
    for degrees, pair in zip(ANGLES, pairs, strict=True):
        got, true = (marked(picture, 0) for picture in pair)
        slip = np.linalg.norm(np.subtract(*(np.argwhere(marked(picture, 2)).mean(0) for picture in pair)))
        print(f"{degrees:2} degrees: slip {slip:.1f} px, overlap {(got & true).sum() / (got | true).sum():.0%}")
    if sheet:
        shown = srgb.encode(np.hstack([np.vstack([picture[50:180, 160:320] for picture in pair]) for pair in pairs]))
        cv2.imwrite(str(sheet), (shown.clip(0, 1)[..., ::-1] * 255).astype(np.uint8))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sheet", type=Path, help="write the results above the true pictures")
    main(parser.parse_args().sheet)
