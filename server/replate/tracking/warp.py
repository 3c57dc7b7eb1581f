"""The change at each pixel's tracked place in the key."""

import cv2
import numpy as np

from replate.imaging import Image, picked, pixel_grid, put_back, sample, tripled
from replate.tracking.bands import Band
from replate.tracking.change import Change, lit
from replate.tracking.grain import grain
from replate.tracking.sight import Sight
from replate.tracking.track import Track


def sources(sight: Sight, band: Band) -> Image:
    return pixel_grid(band.size)[band.area] + band.enlarged(sight.motion)


def tracked(change: Change, pixels: Image, source: Image, track: Track, band: Band) -> tuple[Image, Image]:
    """The difference and coverage, were every pixel seen in the key."""
    at = cv2.subtract(source, np.array(change.origin, float))
    coverage, sharp = sample(change.coverage, at), np.flatnonzero(sample(change.sharp, at, cv2.INTER_NEAREST) > 0)
    difference = _sharply(change.gain, at, sharp, 1) * pixels
    if change.tint is not None:
        difference += _sharply(change.tint, at, sharp, 0) * tripled(lit(pixels, change.black))
    if change.texture is not None and (texture := _sharply(change.texture, at, sharp, 0)).any():
        noise = grain(pixels, sample(change.before, at), band.enlarged(track.visible), change.black)
        difference += texture * tripled(np.exp(band.enlarged(track.shading))) * (1 + noise)
    return cv2.copyTo(difference, (coverage > 0).view(np.uint8)), coverage


def _sharply(values: Image, at: Image, sharp: Image, base: float) -> Image:
    """Cubic sampling keeps a key's edges sharp; held near the linear value, it cannot ring beside bright lettering.

    It is slow, so only the pixels whose flat indices are `sharp` get it.
    """
    sampled = sample(values, at)
    smooth = picked(sampled, sharp)
    leeway = 0.2 * np.abs(smooth + base)
    crisp = sample(values, picked(at, sharp), cv2.INTER_CUBIC)
    put_back(sampled, sharp, np.minimum(np.maximum(crisp, smooth - leeway), smooth + leeway))
    return sampled
