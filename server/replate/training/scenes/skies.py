"""bpy's own HDRIs, as skies and as prints."""

from functools import cache
from pathlib import Path

import bpy
import numpy as np

from .dice import Dice
from .textures import SIZE

HDRIS = ("city", "courtyard", "forest", "interior", "night", "studio", "sunrise", "sunset")  # CC0, in every bpy


def hdri(name: str) -> bpy.types.Image:
    folder = Path(bpy.utils.system_resource("DATAFILES", path="studiolights/world"))
    return bpy.data.images.load(str(folder / f"{name}.exr"), check_existing=True)


def pixels_of(image: bpy.types.Image) -> np.ndarray:
    """(H, W, 3), bottom row first."""
    flat = np.empty(len(image.pixels), np.float32)
    image.pixels.foreach_get(flat)
    return flat.reshape(image.size[1], image.size[0], -1)[..., :3]


@cache
def panorama(name: str) -> np.ndarray:
    return pixels_of(hdri(name))


def photograph(dice: Dice, colour: np.ndarray) -> np.ndarray:
    top, left = dice.count(20, 180), dice.count(0, 1024 - SIZE)
    crop = panorama(dice.pick(HDRIS))[top : top + SIZE, left : left + SIZE].clip(0)
    return 0.9 * crop / (crop + np.median(crop) * dice(1.5, 5) + 1e-6) * (colour / colour.max()) ** 0.3
