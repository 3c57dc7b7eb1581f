"""Mattes: from alpha, or else from red."""

import weakref

import numpy as np

from replate.media.clip import Clip
from replate.media.frame import Frame

MATTE_SAMPLES = 5
SOLID = 0.999
_shape_in_alpha: weakref.WeakKeyDictionary[Clip, bool] = weakref.WeakKeyDictionary()


def read_matte(clip: Clip, frame: int) -> np.ndarray:
    """(H,W) from 0 to 1 on the clip's canvas."""
    image = clip.read(frame)
    if image.alpha is not None and _alpha_counts(clip, image, image.alpha):
        return image.alpha.clip(0, 1)
    return image.rgb[..., 0].clip(0, 1)


def _alpha_counts(clip: Clip, image: Frame, alpha: np.ndarray) -> bool:
    """Not if the shape was painted in RGB, and the program added an alpha that is solid or empty."""
    if _has_shape_in_alpha(image):
        return True
    if alpha.min() < SOLID and not _looks_painted(image.rgb):
        return True  # empty, or a solid rectangle that is the data window
    return is_drawn_in_alpha(clip)


def is_drawn_in_alpha(clip: Clip) -> bool:
    """A shape may fill or leave the frame for a moment, so other frames of the shot have a say."""
    if clip not in _shape_in_alpha:
        _shape_in_alpha[clip] = not clip.is_still and any(map(_has_shape_in_alpha, clip.samples(MATTE_SAMPLES)))
    return _shape_in_alpha[clip]


def _has_shape_in_alpha(image: Frame) -> bool:
    if image.alpha is None:
        return False
    alpha = image.alpha[image.canvas.slices(image.data_window)]
    return bool(alpha.any() and alpha.min() < SOLID)


def _looks_painted(rgb: np.ndarray) -> bool:
    """Grey or pure red, as a photograph is not."""
    return bool(rgb.any() and ((rgb == rgb[..., :1]).all() or not rgb[..., 1:].any()))
