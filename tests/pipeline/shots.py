"""Generated shots whose edits have a known answer, and jobs run on them."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import OpenImageIO as oiio
import pytest

from media.samples import write_image
from replate import pipeline, srgb
from replate.errors import ReplateError
from replate.spec import JobSpec

RED, GREEN, PURPLE = np.float32([0.5, 0.06, 0.05]), np.float32([0.08, 0.4, 0.1]), np.float32([0.12, 0.03, 0.3])


def mottled(height, width, seed, grain=1.5):
    field = cv2.GaussianBlur(np.random.default_rng(seed).standard_normal((height, width)), (0, 0), grain)
    return np.exp(0.2 * field / field.std()).astype(np.float32)[..., None]


@dataclass
class Pan:
    """A pan across a wall with two green panels. A purple post may cross in front, the other way."""

    width: int = 160
    height: int = 96
    speed: int = 2
    post: bool = False
    grain: float = 0.0
    seed: int = 0

    def __post_init__(self):
        self.light = mottled(self.height, 4 * self.width, self.seed)
        self.albedo = np.tile(np.float32([0.35, 0.32, 0.28]), (self.height, 4 * self.width, 1))
        unit = self.width // 16
        self.panel = np.s_[3 * unit : 7 * unit, 7 * unit : 11 * unit]
        self.twin = np.s_[3 * unit : 7 * unit, 13 * unit : 15 * unit]
        self.albedo[self.panel] = self.albedo[self.twin] = GREEN

    def repainted(self, colour=RED, area=None):
        albedo = self.albedo.copy()
        albedo[area or self.panel] = colour
        return albedo * self.light

    def seen(self, wall, index):
        return wall[:, index * self.speed : index * self.speed + self.width]

    def post_mask(self, index):
        mask = np.zeros((self.height, self.width), bool)
        mask[:, 5 * index : 5 * index + 22] = self.post
        return mask

    def frame(self, index, wall=None, grainy=True):
        picture = self.seen(self.albedo * self.light if wall is None else wall, index).copy()
        post = np.roll(PURPLE * mottled(self.height, self.width, 9), 5 * index, 1)
        picture[self.post_mask(index)] = post[self.post_mask(index)]
        noise = np.random.default_rng(index).standard_normal(picture.shape, np.float32)
        return half(picture * (1 + grainy * self.grain * noise))

    def on_panel(self, index, margin=0):
        mask = np.zeros(self.light.shape[:2], np.uint8)
        mask[self.panel] = 1
        mask = (self.seen(mask, index) > 0) & ~self.post_mask(index)
        resized = cv2.dilate if margin > 0 else cv2.erode
        return resized(mask.view(np.uint8), np.ones((2 * abs(margin) + 1,) * 2)) > 0

    def write(self, count, first=1, name="plate"):
        return write_sequence(name, [self.frame(index) for index in range(count)], first)


def over(behind, before, alpha):
    return behind + alpha[..., None] * (before - behind)


def half(pixels):
    return pixels.astype(np.float16).astype(np.float32)


def write_sequence(name, frames, first=1, suffix="exr", **options):
    Path(name).mkdir()
    for number, frame in enumerate(frames, first):
        write(f"{name}/{name}.{number:04d}.{suffix}", frame, **options)
    return f"{name}/{name}.####.{suffix}"


def write(name, linear, **options):
    shown = linear if name.endswith(".exr") else srgb.encode(linear.clip(0, 1))
    return write_image(Path(name), np.ascontiguousarray(np.atleast_3d(shown), np.float32), **options)


def read(result, name, frame):
    return oiio.ImageBuf(str(result.path(name, frame))).get_pixels(oiio.FLOAT)


def spec(kind, plate=None, keys=None, output="out", **fields):
    listed = [{"frame": f, **(key if isinstance(key, dict) else {"picture": key})} for f, key in (keys or {}).items()]
    return JobSpec.create(kind=kind, plate=plate, keys=listed, output=output, **fields)


def run(*args, **fields):
    return pipeline.run(pipeline.settle(spec(*args, **fields)))


def edit(plate, keys, **fields):
    return run("edit", plate, keys, **fields)


def refusal(*args, **fields):
    """The job's one line, having checked that it left nothing behind."""
    before = files_here()
    with pytest.raises(ReplateError) as raised:
        run(*args, **fields)
    assert files_here() == before
    assert "\n" not in str(raised.value)
    return str(raised.value)


def files_here():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*") if path.parts[0] != "home"}


def psnr(picture, truth):
    error = srgb.encode(picture.clip(0, 1)) - srgb.encode(truth.clip(0, 1))
    return -10 * np.log10(np.square(error).mean() + 1e-12)


def fine(picture):
    return picture - cv2.blur(picture, (5, 5))


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]
