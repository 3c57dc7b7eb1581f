"""Colour as the tracker compares it: log brightness and two log colour ratios, so that light is an offset."""

import cv2
import numpy as np

from replate.imaging import BRIGHTNESS, Image

BLACK = 0.008  # darker than this, a well-exposed picture is mostly noise

# Rows: brightness, then R, G and B, each with a little brightness so that an empty channel's noise stays small.
_LIFT = np.vstack([BRIGHTNESS, np.eye(3) + 0.08 * BRIGHTNESS]).astype(np.float32)
_OPPONENTS = np.array([[1, 0, 0, 0], [0, 0.7, -0.7, 0], [0, -0.4, -0.4, 0.8]], np.float32)

# One unit is a difference that says "another surface". Shadows move, so brightness says less than colour.
UNITS = np.array([0.45, 0.11, 0.11], np.float32)


def appearance(linear: Image) -> Image:
    """(..., 3) well-exposed linear RGB to (..., 3) appearance, in UNITS."""
    lifted = np.maximum(linear.reshape(-1, 3), 0) @ _LIFT.T
    lifted += BLACK
    return (np.log(lifted, out=lifted) @ (_OPPONENTS.T / UNITS)).reshape(linear.shape)


def length(difference: Image) -> Image:
    return np.sqrt(np.square(difference) @ np.ones(difference.shape[-1], np.float32))


def grey(looks: Image) -> Image:
    """An 8-bit picture for optical flow, with some colour mixed in so that equally bright surfaces differ."""
    mix = np.array([[45 * UNITS[0], 2.0, -2.0, 225]], np.float32)
    return np.clip(cv2.transform(looks, mix), 0, 255).astype(np.uint8)
