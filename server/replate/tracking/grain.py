"""A frame's own grain, to lay over texture that has replaced its pixels."""

import numpy as np

from replate.imaging import Image, box, brightness, ramp, tripled

MAD_TO_DEVIATION = 1.4826


def grain(pixels: Image, key_pixels: Image, weight: Image, black: float) -> Image:
    """(H,W,3) relative grain of `pixels`, given the same points of the key's plate, wherever `weight` is high."""
    counted = weight[::5, ::5] > 0.5
    if not counted.any():
        return np.zeros_like(pixels)
    own, other = _fine(pixels, black), _fine(key_pixels, black)
    # Texture is in both frames and grain in one, so their difference measures the grain alone.
    fresh = (own - other) * np.float32(0.7)
    level = MAD_TO_DEVIATION * float(np.median(np.abs(fresh[::5, ::5][counted]))) + 1e-9
    flat = tripled(ramp(box(brightness(np.square(own)), 5), (2.2 * level) ** 2, (1.4 * level) ** 2))
    return np.clip(fresh + flat * (own - fresh), -3 * level, 3 * level)


def _fine(pixels: Image, black: float) -> Image:
    mean = box(pixels, 5)
    return (pixels - mean) / (np.abs(mean) + tripled(0.2 * np.abs(brightness(mean)) + black))
