"""How the light on tracked points has changed since the key."""

import cv2
import numpy as np

from replate.imaging import Image, Size, blur, grow, ramp, resize, sample
from replate.tracking.appearance import BRIGHTNESS_UNIT, length
from replate.tracking.guide import Guide
from replate.tracking.surfaces import Stack, SurfaceGrid

MOST_DRIFT = 2.0


def light_change(
    key: Guide, frame: Guide, source: Image, trusted: Image, surfaces: SurfaceGrid, places: Image
) -> Image:
    """How looks have changed since the key, at half size: broadly with the light, then surface by surface."""
    half, small = key.half_size, coarse_size(key.size)
    weight = resize(trusted, half)
    difference = resize((frame.looks - sample(key.looks, source)) * trusted[..., None], half)
    difference /= weight[..., None] + 1e-4
    known = weight[::4, ::4] > 0.5
    overall = np.median(difference[::4, ::4][known], axis=0) if known.any() else np.zeros(3, np.float32)
    difference -= overall
    usual = weight / (1 + length(difference) ** 4)
    broad = blur(resize(difference * usual[..., None], small), 4) / (blur(resize(usual, small), 4)[..., None] + 0.05)
    broad = resize(broad, half)
    # Sheen shifts as the view turns. Only a surface that is mostly tracked may drift, or an occluder could.
    terms = np.dstack([(difference - broad) * weight[..., None], weight])[::2, ::2]
    sums = Stack(surfaces.gather(places[::2, ::2], terms, np.ones_like(terms[..., 0]), {1.5: 1, 4: 0.5})).read(places)
    drift = sums[..., :3] / (sums[..., 3:4] + 1e-9) * ramp(sums[..., 3:4] / (sums[..., 4:] + 1e-9), 0.25, 0.5)
    # It changes brightness and saturation; another hue is another surface.
    hue = frame.half_looks[..., 1:] / (length(frame.half_looks[..., 1:]) + 1)[..., None]
    drift[..., 1:] = hue * (drift[..., 1] * hue[..., 0] + drift[..., 2] * hue[..., 1])[..., None]
    return overall + broad + drift / np.maximum(length(drift) / MOST_DRIFT, 1)[..., None]


def shading(key: Guide, frame: Guide, source: Image, visible: Image, light: Image) -> Image:
    """Log of how much brighter each point is than in the key. The median keeps shadows and drops old texture."""
    broad = light[..., 0]
    local = frame.looks[..., 0] - sample(key.looks[..., 0].copy(), source) - broad
    return (broad + cv2.medianBlur(local * grow(visible, 1), 5)) * BRIGHTNESS_UNIT


def coarse_size(size: Size) -> Size:
    scale = min(48 / max(size), 1)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)
