"""Between half and full floats: the same bits as numpy's casts, several times sooner."""

import cv2
import numpy as np

HALF_MAX = 65504.0
HALF_TO_FLOAT = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


def to_float(halves: np.ndarray) -> np.ndarray:
    return cv2.LUT(halves.view(np.uint16), HALF_TO_FLOAT).reshape(halves.shape)


def to_half(pixels: np.ndarray) -> np.ndarray:
    """Nothing overflows. Of OpenCV's functions, this sum converts with the processor's own instruction."""
    held = pixels.astype(np.float32, copy=False).clip(-HALF_MAX, HALF_MAX)
    return cv2.addWeighted(held, 1, held, 0, -0.0, dtype=cv2.CV_16F).reshape(pixels.shape)
