"""Find an object again after it was wholly hidden, when no neighbour's motion leads to it."""

import numpy as np

from replate.imaging import Image, blur, grow, marked, pixel_grid, shrink
from replate.tracking.surfaces import Stack, SurfaceGrid

REACH = {5.0: 1.0, 30.0: 4.0}
LEAST_MASS = 5e-4


def stray_shift(
    grid: SurfaceGrid, key_labels: Image, labels: Image, source: Image, seen: Image, unmatched: Image
) -> tuple[Image, Image]:
    """The motion that centres unmatched pixels on the key's unclaimed pixels of their colour, and a mask of them.

    Everything is at the grid's size. Only colours that are mostly unmatched count: the rest have neighbours to go by.
    """
    positions = pixel_grid(grid.size)
    claimed = marked(source[seen], seen.shape)
    # Slivers are what an occluder's edge has covered or revealed, not objects.
    blobs = grow(shrink(unmatched.astype(np.float32), 2), 2)
    places = grid.locate(labels, positions)
    wanted = grid.gather(grid.locate(key_labels, positions), positions, 1.0 - grow(claimed, 1), REACH)
    wanted = Stack(wanted).read(grid.locate(labels, source))
    found = Stack(grid.gather(places, positions, blobs, REACH)).read(places)
    matched = Stack(grid.gather(places, positions[..., :0], seen.astype(np.float32), {3.0: 1.0})).read(places)
    stray = blobs * (np.minimum(wanted[..., 2], found[..., 2]) > LEAST_MASS) * (matched[..., 0] < found[..., 2])
    motion = wanted[..., :2] / (wanted[..., 2:] + 1e-12) - found[..., :2] / (found[..., 2:] + 1e-12)
    # One object has several colours, which must move together.
    motion = blur(motion * stray[..., None], 8) / (blur(stray, 8)[..., None] + 1e-6)
    return motion, (stray > 0).view(np.uint8)
