"""The pixels of a ZIP-compressed EXR file that holds one half-float plane in R, G, B and A.

OpenImageIO spends as long on a blank sample as on any other, so a mask would cost it half as much as a grainy picture.
The layout is that of https://openexr.com/en/latest/OpenEXRFileLayout.html.
"""

import struct
import zlib
from functools import lru_cache
from itertools import accumulate

import numpy as np

from replate.media.box import Box

CHANNELS = 4
CHUNK_ROWS = 16
ONE_PIXEL = Box(0, 0, 1, 1)
ONE_PIXEL_BYTES = 24  # after the header: an offset, a row number, a length and the four halves


def mask_file(template: bytes, plane: np.ndarray, window: Box) -> bytes:
    """`template` is a file with the same attributes, whose data window is ONE_PIXEL."""
    header = template[:-ONE_PIXEL_BYTES].replace(_data_window(ONE_PIXEL), _data_window(window))
    compressed, chunks = lru_cache(1)(_compressed), []  # most chunks are blank or solid, like the one before
    for top in range(0, window.height, CHUNK_ROWS):
        data = compressed(plane[top : top + CHUNK_ROWS].astype("<f2", copy=False).tobytes(), window.width)
        chunks.append(struct.pack("<ii", window.y + top, len(data)) + data)
    offsets = accumulate(map(len, chunks[:-1]), initial=len(header) + 8 * len(chunks))
    return b"".join([header, struct.pack(f"<{len(chunks)}Q", *offsets), *chunks])


def _data_window(box: Box) -> bytes:
    return b"dataWindow\0box2i\0" + struct.pack("<5i", 16, box.x, box.y, box.right - 1, box.bottom - 1)


def _compressed(halves: bytes, width: int) -> bytes:
    """The low bytes and then the high bytes, each less the one before. What would not shrink is stored as it is."""
    rows = np.frombuffer(halves, np.uint8).reshape(-1, width, 2)
    split = np.ascontiguousarray(np.moveaxis(rows, -1, 0)).repeat(CHANNELS, 1).ravel()
    split[1:] += 128 - split[:-1]
    deflated = zlib.compress(split.data, 1)
    return deflated if len(deflated) < len(split) else rows.repeat(CHANNELS, 0).tobytes()
