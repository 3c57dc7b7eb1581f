"""Pixel rectangles, y down, and moving pixels between them."""

from dataclasses import dataclass

import numpy as np

from replate.errors import ReplateError

MAX_SIDE = 16384
MAX_PIXELS = 8192 * 6144


@dataclass(frozen=True)
class Box:
    x: int
    y: int
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}" + (f" at {self.x},{self.y}" if self.x or self.y else "")

    @property
    def right(self) -> int:
        return self.x + self.width

    @property
    def bottom(self) -> int:
        return self.y + self.height

    def union(self, other: "Box") -> "Box":
        x, y = min(self.x, other.x), min(self.y, other.y)
        return Box(x, y, max(self.right, other.right) - x, max(self.bottom, other.bottom) - y)

    def slices(self, other: "Box") -> tuple[slice, slice]:
        """The rows and columns that `other` covers in an array laid on this box."""
        return (
            slice(max(other.y - self.y, 0), max(other.bottom - self.y, 0)),
            slice(max(other.x - self.x, 0), max(other.right - self.x, 0)),
        )


def place(pixels: np.ndarray, source: Box, target: Box) -> np.ndarray:
    """Pixels that lie on `source`, cropped and padded with zeros to lie on `target`."""
    if source == target:
        return pixels
    placed = np.zeros((target.height, target.width, *pixels.shape[2:]), pixels.dtype)
    placed[target.slices(source)] = pixels[source.slices(target)]
    return placed


def check_size(box: Box, where: str) -> None:
    if max(box.width, box.height) > MAX_SIDE or box.width * box.height > MAX_PIXELS:
        raise too_large(f"{where} ({box.width}x{box.height})")


def too_large(where: str) -> ReplateError:
    return ReplateError(
        f"{where} is past the limit of {MAX_SIDE} pixels a side and {MAX_PIXELS // 10**6} megapixels; "
        "crop it or scale it down"
    )


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Applies an Exif orientation, 1 to 8."""
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    rows = -1 if orientation in (3, 4, 7, 8) else 1
    columns = -1 if orientation in (2, 3, 6, 7) else 1
    return np.ascontiguousarray(pixels[::rows, ::columns])
