"""Full-size work is done in horizontal bands, side by side, so that memory does not follow the plate's size."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from replate.imaging import Image, Size, size_of

BAND_PIXELS = 250_000
OVERLAP = 8  # rows that filters may read beyond those kept
MOST_THREADS = 8


@dataclass(frozen=True)
class Band:
    size: Size  # of the whole picture
    area: tuple[slice, slice]
    keep: slice  # the rows of the area that are clear of its cut edges

    def enlarged(self, field: Image) -> Image:
        """This band of the field, were it resized to the whole picture."""
        if self.size == size_of(field):
            return field[self.area]
        (rows, columns), (sx, sy) = self.area, np.divide(size_of(field), self.size)
        matrix = np.array([[sx, 0, (columns.start + 0.5) * sx - 0.5], [0, sy, (rows.start + 0.5) * sy - 0.5]])
        shape, flags = (columns.stop - columns.start, rows.stop - rows.start), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(field, matrix, shape, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def for_each_band(active: Image, size: Size, action: Callable[[Band], None]) -> None:
    """`active` is a smaller mask of where there is anything to do."""
    with ThreadPoolExecutor(min(cv2.getNumThreads(), MOST_THREADS)) as pool:
        list(pool.map(action, _bands(active, size)))


def _bands(active: Image, size: Size) -> Iterator[Band]:
    (width, height), (columns, rows) = size, size_of(active)
    tall = max(BAND_PIXELS // width, 16)
    for top in range(0, height, tall):
        x, y, across, down = cv2.boundingRect(active[top * rows // height : -(-(top + tall) * rows // height)])
        y += top * rows // height
        first, last = max(top, y * height // rows), min(top + tall, -(-(y + down) * height // rows), height)
        if across and first < last:
            start, span = max(first - OVERLAP, 0), slice(x * width // columns, -(-(x + across) * width // columns))
            yield Band(size, (slice(start, min(last + OVERLAP, height)), span), slice(first - start, last - start))
