"""Small operations on float32 images, (H,W) or (H,W,C)."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Image = NDArray[Any]
Size = tuple[int, int]  # width, height

# Nearly flat weights: a saturated blue surface has shading too, and Rec.709 luminance would read it from noise.
BRIGHTNESS = np.array([0.3, 0.45, 0.25], np.float32)
REMAP_ROW = 1024  # OpenCV's remap takes no side longer than 32,767
CACHED_PIXELS = 32_768


def size_of(image: Image) -> Size:
    return image.shape[1], image.shape[0]


def halved(size: Size) -> Size:
    return max(size[0] // 2, 1), max(size[1] // 2, 1)


def resize(image: Image, size: Size, enlarge: int = cv2.INTER_LINEAR) -> Image:
    if size == size_of(image):
        return image
    shrinks = size[0] * size[1] < image.shape[0] * image.shape[1]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else enlarge)


def by_rows(per_pixel: Callable[[Image], Image], image: Image) -> Image:
    """A function that keeps the shape and type, a few rows at a time, so that its steps stay in the CPU's cache."""
    done, rows = np.empty(image.shape, image.dtype), max(CACHED_PIXELS // image.shape[1], 1)
    for top in range(0, len(image), rows):
        done[top : top + rows] = per_pixel(image[top : top + rows])
    return done


def brightness(rgb: Image) -> Image:
    return rgb @ BRIGHTNESS


def strongest(rgb: Image) -> Image:
    """The largest of three channels; many times faster than a reduction over the last axis."""
    return np.maximum(np.maximum(rgb[..., 0], rgb[..., 1]), rgb[..., 2])


def tripled(plane: Image) -> Image:
    """(H,W) to (H,W,3); many times faster to compute with than a broadcast over the last axis."""
    return cv2.merge([plane] * 3)


def box(image: Image, side: int) -> Image:
    return cv2.blur(image, (side, side))


def blur(image: Image, sigma: float) -> Image:
    if sigma < 6:
        return cv2.GaussianBlur(image, (0, 0), sigma)
    width, height = size_of(image)
    small = resize(image, (max(1, round(width * 3 / sigma)), max(1, round(height * 3 / sigma))))
    return resize(cv2.GaussianBlur(small, (0, 0), 3), (width, height))


def weighted_blur(image: Image, weight: Image, sigma: float, doubt: float = 1e-3) -> Image:
    """The local weighted mean, which falls to zero where the weight is scarcer than `doubt`."""
    total: Image = blur(weight, sigma) + np.float32(doubt)
    if image.ndim == 3:
        weight, total = (cv2.merge([plane] * image.shape[2]) for plane in (weight, total))
    return blur(image * weight, sigma) / total


def grow(mask: Image, radius: int) -> Image:
    return cv2.dilate(mask, np.ones((2 * radius + 1,) * 2, np.uint8))


def shrink(mask: Image, radius: int) -> Image:
    return cv2.erode(mask, np.ones((2 * radius + 1,) * 2, np.uint8))


def ramp(value: Image, zero: float | Image, one: float | Image) -> Image:
    """A smooth step that is exactly 0 at and beyond `zero`, and exactly 1 at and beyond `one`."""
    x = np.clip((value - zero) / (one - zero), 0, 1)
    return x * x * (3 - 2 * x)


def labelled(mask: Image, connectivity: int = 8) -> tuple[int, Image]:
    """How many parts the mask has, with its background as 0, and the number of each pixel's."""
    count, labels = cv2.connectedComponents(mask.astype(np.uint8), connectivity=connectivity)
    return count, labels.astype(np.intp)


def filled(mask: Image) -> Image:
    """A mask of 0 and 1, without its holes."""
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(np.zeros_like(mask), contours, -1, 1, cv2.FILLED)


def connected_to(mask: Image, seeds: Image) -> Image:
    """The parts of a boolean mask that touch a seed."""
    count, labels = labelled(mask)
    seeded = np.zeros(count, bool)
    seeded[labels[seeds & mask]] = True
    return seeded[labels]


@lru_cache(maxsize=4)
def pixel_grid(size: Size) -> Image:
    """(H,W,2): each pixel's own x and y."""
    grid = np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in size)))
    grid.flags.writeable = False
    return grid


def sample(image: Image, positions: Image, interpolation: int = cv2.INTER_LINEAR) -> Image:
    """The image at x, y positions, given as (H,W,2) or (N,2). Positions outside take the nearest edge."""
    if positions.ndim == 3:
        return cv2.remap(image, positions, None, interpolation, borderMode=cv2.BORDER_REPLICATE)
    count = len(positions)
    rows = np.zeros((count // REMAP_ROW + 1, REMAP_ROW, 2), np.float32)
    rows.reshape(-1, 2)[:count] = positions
    return sample(image, rows, interpolation).reshape(-1, *image.shape[2:])[:count]


def within(positions: Image, size: Size, margin: int = 0) -> Image:
    """Which of (N,2) positions lie in a picture of this size."""
    x, y = positions.T
    return (np.minimum(x, y) >= margin) & (x < size[0] - margin) & (y < size[1] - margin)


def nearest_pixels(positions: Image, shape: tuple[int, ...]) -> tuple[Image, Image]:
    """The rows and columns of (N,2) positions, held inside an image of this shape."""
    columns, rows = np.rint(positions).astype(np.intp).clip(0, (shape[1] - 1, shape[0] - 1)).T
    return rows, columns


def marked(positions: Image, shape: tuple[int, ...]) -> Image:
    """A mask that is 1 at (N,2) positions."""
    mask = np.zeros(shape, np.uint8)
    mask[nearest_pixels(positions, shape)] = 1
    return mask


def picked(image: Image, at: Image) -> Image:
    """(N,C) pixels by their flat indices; several times faster than indexing by row and column."""
    return image.reshape(-1, image.shape[2]).take(at, 0)


def put_back(image: Image, at: Image, pixels: Image) -> None:
    """The reverse of `picked`, for a contiguous image."""
    whole_pixel = f"V{image.shape[2] * image.itemsize}"
    image.view(whole_pixel).put(at, np.ascontiguousarray(pixels, image.dtype).view(whole_pixel))


def local_slope(target: Image, guide: Image, side: int, doubt: float, prior: float | Image) -> Image:
    """How the target varies with the guide around each pixel; `prior` where the guide varies less than `doubt`."""
    guide_mean = box(guide, side)
    covariance = box(guide * target, side) - guide_mean * box(target, side)
    variance = np.maximum(box(guide * guide, side) - guide_mean * guide_mean, 0)
    return (covariance + doubt**2 * prior) / (variance + doubt**2)
