"""Colour as the tracker compares it: log brightness, and two numbers for colour that brightness leaves alone."""

import cv2
import numpy as np

from replate.imaging import BRIGHTNESS, Image, grow, ramp, shrink, strongest

BLACK = 0.008  # darker than this, a well-exposed picture is mostly noise

# One unit is a difference that says "another surface". Shadows move, so brightness says less than colour.
BRIGHTNESS_UNIT, COLOUR_UNIT = 0.45, 0.085
VIVID = 14.0  # sheen and compression move a vivid colour a long way, so units grow with saturation
HUE_UNIT = 4.5

_AXES = np.array([BRIGHTNESS, [0.7, -0.7, 0], [-0.4, -0.4, 0.8]], np.float32)


def appearance(linear: Image) -> Image:
    """(..., 3) well-exposed linear RGB to (..., 3) appearance, in units."""
    level, red, blue = _AXES @ np.clip(linear.reshape(-1, 3), 0, 1e12).T
    level += BLACK
    scale = 1 / (level * COLOUR_UNIT + np.sqrt(red * red + blue * blue) / VIVID)
    return np.stack([np.log(level) / BRIGHTNESS_UNIT, red * scale, blue * scale], -1).reshape(linear.shape)


def length(difference: Image) -> Image:
    return np.sqrt(np.square(difference) @ np.ones(difference.shape[-1], np.float32))


def distance(looks: Image, other: Image) -> Image:
    """Between two looks. Vivid colours are forgiven a change of saturation, but not of hue."""
    turn = looks[..., 1] * other[..., 2] - looks[..., 2] * other[..., 1]
    return np.sqrt(np.square(looks - other) @ np.ones(looks.shape[-1], np.float32) + np.square(turn / HUE_UNIT))


def contrast(looks: Image, radius: int) -> Image:
    """The widest range of any of the first three channels around each pixel."""
    return strongest(grow(looks, radius) - shrink(looks, radius))


def vividness(looks: Image) -> Image:
    return ramp(np.sqrt(np.square(looks[..., 1]) + np.square(looks[..., 2])), 2.0, 6.0)


def grey(looks: Image) -> Image:
    """An 8-bit picture for optical flow, with some colour mixed in so that equally bright surfaces differ."""
    mix = np.array([[45 * BRIGHTNESS_UNIT, 2.5, -2.5, 225]], np.float32)
    return np.clip(cv2.transform(looks, mix), 0, 255).astype(np.uint8)
