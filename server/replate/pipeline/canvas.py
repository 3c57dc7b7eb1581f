"""Place one clip's pixels on another's canvas."""

import cv2
import numpy as np

from replate.imaging import Image, resize
from replate.media import Box, Clip


def same_scale(clip: Clip, plate: Clip) -> bool:
    return _size(clip.display) in (_size(plate.display), _size(plate.canvas))


def fitted(pixels: Image, clip: Clip, plate: Clip, sharp: bool = False) -> Image:
    """Display window on display window, resized if need be. Zero where the clip does not reach."""
    if clip.canvas == plate.canvas and clip.display == plate.display:
        return pixels
    if _size(clip.display) == _size(clip.canvas) == _size(plate.canvas):  # saved with the overscan, as a plain picture
        return pixels
    shown = clip.canvas
    x, y = clip.display.x - shown.x, clip.display.y - shown.y
    if _size(clip.display) != _size(plate.display):
        cropped = pixels[y : y + clip.display.height, x : x + clip.display.width]
        pixels, x, y = resize(cropped, _size(plate.display), cv2.INTER_CUBIC if sharp else cv2.INTER_LINEAR), 0, 0
    shift = np.array(
        [[1, 0, plate.display.x - plate.canvas.x - x], [0, 1, plate.display.y - plate.canvas.y - y]], float
    )
    return cv2.warpAffine(pixels, shift, _size(plate.canvas), flags=cv2.INTER_NEAREST)


def _size(box: Box) -> tuple[int, int]:
    return box.width, box.height
