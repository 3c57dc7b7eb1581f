"""Full-size work is done in horizontal bands, side by side, so that memory does not follow the plate's size."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from replate.imaging import Image, Size, grow, size_of

BAND_PIXELS, BATCH_PIXELS = 250_000, 50_000
OVERLAP = 4  # rows that filters may read beyond those kept
GAP = 8  # columns of the mask
MOST_THREADS = 8

Area = tuple[slice, slice]
EVERYWHERE: Area = np.s_[0 : 2**31, 0 : 2**31]


@dataclass(frozen=True)
class Band:
    size: Size  # of the whole picture
    area: Area
    keep: slice  # the rows of the area that are clear of its cut edges

    def enlarged(self, field: Image) -> Image:
        """This band of the field, were it resized to the whole picture."""
        if self.size == size_of(field):
            return field[self.area].copy()
        (rows, columns), (sx, sy) = self.area, np.divide(size_of(field), self.size)
        matrix = np.array([[sx, 0, (columns.start + 0.5) * sx - 0.5], [0, sy, (rows.start + 0.5) * sy - 0.5]])
        shape, flags = (columns.stop - columns.start, rows.stop - rows.start), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(field, matrix, shape, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def bounds(mask: Image, size: Size) -> Area:
    """The rows and columns that hold all of a smaller mask, were it enlarged to `size`."""
    x, y, across, down = cv2.boundingRect(mask)
    return rescaled(np.s_[y : y + down, x : x + across], size_of(mask), size)


def rescaled(area: Area, size: Size, to: Size) -> Area:
    """The rows and columns that hold all of an area, were its picture resized."""
    spans = zip(area, size[::-1], to[::-1], strict=True)
    rows, columns = (slice(span.start * new // old, -(-span.stop * new // old)) for span, old, new in spans)
    return rows, columns


def rescaled_places(places: Image, size: Size, to: Size) -> Image:
    return (places + 0.5) * np.divide(to, size, dtype=np.float32) - 0.5


def union(first: Area, second: Area) -> Area:
    rows, columns = (slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in zip(first, second, strict=True))
    return rows, columns


def areas(mask: Image, size: Size) -> Iterator[Area]:
    """The bounds of the parts that stand side by side in a mask, so that the gaps between them cost nothing."""
    across = grow(mask.max(0, keepdims=True), GAP)[0] > 0
    for left, right in np.flatnonzero(np.diff(across, prepend=False, append=False)).reshape(-1, 2):
        part = np.zeros_like(mask)
        part[:, left:right] = mask[:, left:right]
        yield bounds(part, size)


def batches(flat: Image) -> list[Image]:
    """A list of pixels in parts, for work that takes much memory for each."""
    return np.split(flat, range(BATCH_PIXELS, len(flat), BATCH_PIXELS))


def for_each_band(active: Image, size: Size, action: Callable[[Band], None]) -> None:
    """`active` is a smaller mask of where there is anything to do."""
    with ThreadPoolExecutor(min(cv2.getNumThreads(), MOST_THREADS)) as pool:
        list(pool.map(action, _bands(active, size)))


def _bands(active: Image, size: Size) -> Iterator[Band]:
    for rows, columns in areas(active, size):
        count = -(-(rows.stop - rows.start) * (columns.stop - columns.start) // BAND_PIXELS)
        for first, last in pairwise(np.unique(np.linspace(rows.start, rows.stop, count + 1).astype(int)).tolist()):
            start = max(first - OVERLAP, 0)
            yield Band(size, (slice(start, min(last + OVERLAP, size[1])), columns), slice(first - start, last - start))
