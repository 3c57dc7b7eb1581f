"""A frame in memory, and the steps from a file's stored values to it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import cv2
import numpy as np

from replate.media.box import Box, place
from replate.media.encoding import Encoding, unit_float
from replate.media.timecode import Timecode

Metadata = Mapping[str, tuple[Any, Any]]  # name: (OpenImageIO type, value)


@dataclass(frozen=True, eq=False)
class Part:
    """Channels that share a window: one part of an EXR file."""

    name: str
    window: Box
    channels: Mapping[str, np.ndarray]  # each (H,W), in its own type
    metadata: Metadata = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Picture:
    """A frame's colour and alpha over its own data window."""

    window: Box
    rgb: np.ndarray
    alpha: np.ndarray | None
    bad_pixels: int

    def on(self, canvas: Box) -> tuple[np.ndarray, np.ndarray | None]:
        alpha = None if self.alpha is None else place(self.alpha, self.window, canvas)
        return place(self.rgb, self.window, canvas), alpha


@dataclass(frozen=True, eq=False, kw_only=True)
class Frame:
    rgb: np.ndarray  # (H,W,3) float32 on the canvas: linear, premultiplied, finite
    alpha: np.ndarray | None  # (H,W)
    bad_pixels: int  # how many held NaN or Inf
    canvas: Box
    display: Box
    data_window: Box
    pixel_aspect: float
    needs_float: bool
    timecode: Timecode | None
    rate: Fraction | None
    overscan: Picture | None  # the whole data window, when it reaches past the canvas
    # The rest of the file, read only when it is to be written: the picture's own part first, less the picture.
    read_rest: Callable[[], list[Part]] = list


def develop(values: np.ndarray, alpha: np.ndarray | None, straight: bool, encoding: Encoding, window: Box) -> Picture:
    """Turns stored (H,W,3) values and (H,W) alpha into finite, linear, premultiplied floats."""
    bad = _repair(values) | (_repair(alpha[..., None]) if alpha is not None else False)
    bad_pixels = int(np.count_nonzero(bad))
    if alpha is None:
        return Picture(window, encoding.decode(values), None, bad_pixels)
    alpha = unit_float(alpha)
    cover = alpha[..., None]
    if alpha.min() >= 1:
        rgb = encoding.decode(values)
    elif straight:
        rgb = encoding.decode(values) * cover
    elif encoding.curve and values.dtype.kind == "u" and (unit_float(values) <= cover + 0.01).all():
        # Premultiplied after encoding. Values above alpha would mean that alpha is only a matte that rides along.
        rgb = encoding.decode(np.minimum(unit_float(values) / np.maximum(cover, 1e-6), 1)) * cover
    else:
        rgb = encoding.decode(values)
    return Picture(window, rgb, alpha, bad_pixels)


def _repair(values: np.ndarray) -> np.ndarray | np.bool_:
    """Replaces each NaN or Inf, in place, with the mean of its finite neighbours. Returns where they were."""
    if values.dtype.kind != "f" or (good := np.isfinite(values)).all():
        return np.False_
    for channel, known in zip(np.moveaxis(values, -1, 0), np.moveaxis(good, -1, 0), strict=True):
        ninth = np.full((3, 3), 1 / 9, np.float32)
        total = cv2.filter2D(np.where(known, channel, 0), -1, ninth)[~known]
        weight = cv2.filter2D(known.astype(np.float32), -1, ninth)[~known]
        mean = total.astype(np.float64) / np.maximum(weight, 0.1)
        channel[~known] = mean.clip(-65504, 65504).astype(np.float16)  # exact in any output type
    return ~good.all(axis=-1)
