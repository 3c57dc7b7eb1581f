"""The motion of each surface as a whole: an affine fit over nearby pixels of one colour."""

import cv2
import numpy as np

from replate.imaging import Image, pixel_grid, resize, size_of
from replate.tracking.surfaces import Stack, SurfaceGrid

CELLS_ACROSS = 20
REACH = {0.7: 1.0, 2.5: 0.15}
ANY_COLOUR = 2e-4  # the say of all other colours, which is all there is for a surface that was wholly hidden
RIGIDITY = 1e-4  # keeps the fit defined for a surface seen only along a line

# The normal equations are (xx, xy, yy) of the hold times (x², xy, y², x, y, 1); this lays them out as a 6x6 matrix.
_MOMENTS = np.array([[0, 1, 3], [1, 2, 4], [3, 4, 5]])
_LAYOUT = np.block([[_MOMENTS, _MOMENTS + 6], [_MOMENTS + 6, _MOMENTS + 12]])


def surface_motion(labels: Image, colours: int, motion: Image, hold: Image) -> Image:
    """Smooth (H,W,2) motion from that of the pixels, whose colour `labels` are at half size.

    `hold` is (H,W,3), the xx, xy and yy of how firmly each pixel's motion is known: an edge knows only one way.
    """
    grid = SurfaceGrid(size_of(labels), colours, CELLS_ACROSS)
    places = grid.locate(labels, pixel_grid(grid.size))
    at = (pixel_grid(grid.size) - np.divide(grid.size, 2, dtype=np.float32)) / np.float32(grid.cell)
    known, hold = resize(motion, grid.size)[::2, ::2], resize(hold, grid.size)[::2, ::2]  # plenty for a fit
    models = _fit(grid, places[::2, ::2], at[::2, ::2], known, hold)
    misfit = _evaluate(models, places[::2, ::2], at[::2, ::2]) - known
    misfit = (hold * np.dstack([misfit[..., 0] ** 2, 2 * misfit.prod(-1), misfit[..., 1] ** 2])).sum(-1)
    robust = hold / (1 + misfit / (hold[..., 0] + hold[..., 2] + 1e-12))[..., None]
    fitted = _evaluate(_fit(grid, places[::2, ::2], at[::2, ::2], known, robust), places, at)
    return resize(cv2.merge([cv2.medianBlur(plane, 5) for plane in cv2.split(fitted)]), size_of(motion))


def _fit(grid: SurfaceGrid, places: Image, at: Image, motion: Image, hold: Image) -> Image:
    (x, y), (u, v), (xx, xy, yy) = (np.moveaxis(field, -1, 0) for field in (at, motion, hold))
    one = np.ones_like(x)
    terms = [entry * moment for entry in (xx, xy, yy) for moment in (x * x, x * y, y * y, x, y, one)]
    terms += [pull * basis for pull in (xx * u + xy * v, xy * u + yy * v) for basis in (x, y, one)]
    sums = (
        grid.gather(places, np.stack(terms, -1), one, REACH).reshape(grid.colours, *grid.shape, -1).astype(np.float64)
    )
    everything = sums.sum(0)
    sums += ANY_COLOUR * everything + 1e-7 * everything.mean((0, 1))
    ridge = np.diag([1, 1, 1e-6, 1, 1, 1e-6]) * (RIGIDITY * (sums[..., 5] + sums[..., 17]) + 1e-24)[..., None, None]
    models = np.linalg.solve(sums[..., _LAYOUT] + ridge, sums[..., 18:24, None])
    return models.reshape(-1, grid.shape[1], 6).astype(np.float32)


def _evaluate(models: Image, places: Image, at: Image) -> Image:
    model = Stack(models).read(np.ascontiguousarray(places))
    return np.dstack([model[..., k] * at[..., 0] + model[..., k + 1] * at[..., 1] + model[..., k + 2] for k in (0, 3)])
