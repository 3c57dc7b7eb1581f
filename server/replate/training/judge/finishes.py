"""What cards are made of, and how they are lit."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from replate.imaging import Image, Size, blur, resize, size_of, tripled
from replate.training.scenes import textures
from replate.training.scenes.dice import Dice

PATTERNS = (
    *(textures.mottle, textures.grain, textures.planks, textures.tiles, textures.bricks, textures.marble),
    *(textures.stripes, textures.ornament, textures.collage, textures.lettering),
)


@dataclass(frozen=True, eq=False)
class Finish:
    colour: Image
    tile: Image  # (256,256,3) albedo
    gloss: float


def waves(dice: Dice, size: Size, length: float, stretch: float = 1) -> Image:
    """Smooth noise of about unit spread, with features `length` pixels apart."""
    shape = int(size[1] / (length * stretch)) + 3, int(size[0] / length) + 3
    return cv2.resize(dice.rng.standard_normal(shape, np.float32), size, interpolation=cv2.INTER_CUBIC)


def pattern(dice: Dice, colour: Image) -> Image:
    return dice.pick(PATTERNS)(dice, colour).clip(0.004, 0.95).astype(np.float32)


@cache
def _mottles() -> list[Image]:
    return [textures.noise(Dice(number), 0.3 + 0.1 * number).astype(np.float32) for number in range(14)]


def akin(dice: Dice, colour: Image) -> Image:
    return np.minimum(colour * np.exp(dice.rng.normal(0, dice.log(0.02, 0.25), 3)), 0.9)


def finish_of(dice: Dice, colour: Image, chance_of_plain: float = 0.62) -> Finish:
    if dice.chance(chance_of_plain):
        tile = tripled(np.exp(dice.pick(_mottles()) * dice.log(0.004, 0.15))) * colour.astype(np.float32)
    else:
        tile = pattern(dice, colour)
    return Finish(tile.mean((0, 1)), tile, dice.chance(0.4) * dice.log(0.005, 0.08))


def some_finish(dice: Dice, used: list[Finish]) -> Finish:
    """Many are nearly the colour of another, since those are the ones that are hard to tell apart."""
    if used and dice.chance(0.25):
        return finish_of(dice, akin(dice, dice.pick(used[: dice.pick([3, 50])]).colour * dice.log(0.45, 1.3)))
    if len(used) > 3 and dice.chance(0.05):  # a lamp
        return Finish(np.full(3, 3.0), np.full_like(used[0].tile, 3), 0)
    return finish_of(dice, dice.pick([dice.colour, dice.colour, dice.pale, dice.grey, lambda: dice.vivid() ** 1.5])())


def tiled(dice: Dice, tile: Image, size: Size) -> Image:
    turn = cv2.getRotationMatrix2D((dice(0, 256), dice(0, 256)), dice.pick([0, 90, dice(0, 360)]), dice.log(0.6, 2.2))
    return cv2.warpAffine(tile, turn, size, borderMode=cv2.BORDER_WRAP)


def shade(dice: Dice, alpha: Image, rounded: bool) -> Image:
    """(H,W,3) light on a card. A rounded one darkens towards one side, and may have folds."""
    size = size_of(alpha)
    coarse = (size[0] // 2 + 1, size[1] // 2 + 1)
    light = dice(0.03, 0.3) * waves(dice, coarse, dice.log(25, 120)) + dice(-0.35, 0.2)
    if rounded:
        radius = min(size) * dice.log(0.02, 0.15)
        height, angle = blur(resize(alpha, coarse), radius / 2 + 0.3), dice.angle()
        slope = cv2.Sobel(height, -1, 1, 0) * np.cos(angle) + cv2.Sobel(height, -1, 0, 1) * np.sin(angle)
        light += dice(0, 0.25) * radius * slope + dice(0, 1.2) * (height - 1)
        if dice.chance(0.5):
            folds = np.abs(waves(dice, coarse, dice.log(3, 14), dice.log(1, 6)))
            light += dice(0, 0.5) * (np.minimum(folds, 0.7) - 0.6)
    tint = dice.rng.normal(0, 0.025, 3).astype(np.float32)
    return resize(np.exp(tripled(light) * (1 + 3 * tint) + tint), size)
