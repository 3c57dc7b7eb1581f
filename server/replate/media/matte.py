"""Mattes: from alpha, or else from red."""

import weakref

import numpy as np

from replate.media.clip import Clip
from replate.media.frame import Frame

SAMPLES = 5
_alpha_in_use: weakref.WeakKeyDictionary[Clip, bool] = weakref.WeakKeyDictionary()


def read_matte(clip: Clip, frame: int) -> np.ndarray:
    """(H,W) from 0 to 1 on the clip's canvas."""
    image = clip.read(frame)
    if image.alpha is not None and (_alpha_counts(image) or _alpha_counts_elsewhere(clip)):
        return image.alpha.clip(0, 1)
    return image.rgb[..., 0].clip(0, 1)


def _alpha_counts(image: Frame) -> bool:
    """Not if the shape was painted in RGB, and the program added an alpha that is solid or empty."""
    if image.alpha is None:
        return False
    window = image.canvas.slices(image.data_window)
    alpha, rgb = image.alpha[window], image.rgb[window]
    if not alpha.any():
        return bool((rgb != rgb[..., :1]).any()) or not rgb.any()
    return bool(alpha.min() < 0.999 or (image.data_window != image.canvas and not rgb.any()))


def _alpha_counts_elsewhere(clip: Clip) -> bool:
    """A shape may fill the frame for a moment, so other frames of the shot have a say."""
    if clip not in _alpha_in_use:
        _alpha_in_use[clip] = not clip.is_still and any(map(_alpha_counts, clip.samples(SAMPLES)))
    return _alpha_in_use[clip]
