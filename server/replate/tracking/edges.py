"""A pixel on a silhouette is a mix of two surfaces, so it takes the same mix of their changes, and shows no fringe.

Around a silhouette the change is nearly a linear function of the plate's colour. That function is fitted to the pixels
that are not in doubt, and gives the change of those that are. It follows the plate, so it is as steady as the plate.
"""

from collections.abc import Sequence
from itertools import product

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from replate.imaging import Image, box, brightness, grow, picked, put_back, ramp
from replate.tracking.appearance import contrast
from replate.tracking.bands import Area
from replate.tracking.changed import Changed

CELL, MARGIN = 5, 7  # samples across that share one fit, and that it reads on each side of them
SOFTEST = 2  # pixels that a blurred edge is followed for
MOST_SAMPLES = 500_000
DOUBTED_SAY = 0.01  # so that a colour which only the silhouette holds keeps its own change
UNEXPLAINED = 0.25, 0.08  # shares of the variance, from a useless fit to a trusted one
BEYOND = 1.8, 1.3  # times the brightest sure sample: the fit says nothing of a lamp, and could turn it black
OVERSHOOT = -0.03, -0.005  # of its brightness: how far below black the fit would take a channel
RIDGE = 0.007**2  # colour differences below this, relative to brightness, say nothing

_BELL = np.outer(*[cv2.getGaussianKernel(CELL + 2 * MARGIN, 0.8 * MARGIN, cv2.CV_32F)] * 2)


def silhouettes(picture: Changed) -> Image:
    """0 or 255: around the edges that the picture and its change share."""
    shared = (contrast(picture.relative, 1) > 0.2).view(np.uint8)
    if shared.any():
        edge = (picture.edges > 0.5).view(np.uint8)
        shared = grow(shared & grow(edge, 1), 1)
        for _ in range(SOFTEST):
            shared |= grow(shared, 1) & edge
    return shared * np.uint8(255)


def unmix(
    pixels: Image, difference: Image, coverage: Image, area: Area, doubt: Image, stride: int, black: float
) -> None:
    """Mends `difference` and `coverage` in place, as far as each pixel of the area is in doubt (0..255).

    The fit reads every `stride`-th pixel.
    """
    doubted = np.flatnonzero(doubt > 0)
    if not len(doubted):
        return
    at = np.divmod(doubted.astype(np.int32), doubt.shape[1])
    wanted = np.zeros(np.array(doubt.shape) // (CELL * stride) + 1, bool)
    cell = np.ravel_multi_index([axis // (CELL * stride) for axis in at], wanted.shape)
    wanted.put(cell, True)
    fit_of = (wanted.cumsum() - 1).take(cell)

    some = np.s_[::stride, ::stride]
    samples = np.zeros((*(np.array(wanted.shape) * CELL + 2 * MARGIN), 9), np.float32)
    inner = samples[MARGIN:, MARGIN:][: doubt[some].shape[0], : doubt[some].shape[1]]
    inner[..., :3], inner[..., 3], inner[..., 4:7], inner[..., 7] = (
        pixels[area][some],
        1,
        difference[area][some],
        coverage[area][some],
    )
    sure = np.square(1 - doubt[some] / np.float32(255)) + DOUBTED_SAY
    inner[..., 8] = sure / (np.abs(brightness(inner[..., :3])) + black)
    side = CELL + 2 * MARGIN
    step = int(np.ceil(np.sqrt(wanted.sum() * side**2 / MOST_SAMPLES)))  # a frame full of edges is read more thinly
    windows = sliding_window_view(samples, (side, side, 9))[::CELL, ::CELL, 0, ::step, ::step][wanted]
    level = np.abs(brightness(windows[..., :3])) + black
    brightest = (level * (windows[..., 8] * level > 0.5)).max((1, 2))
    windows[..., 8] *= _BELL[::step, ::step]
    maps, explained = _fit(windows.reshape(len(windows), -1, 9), black)

    weight = doubt.take(doubted) / np.float32(255) * explained.take(fit_of)
    flat = (at[0] + area[0].start) * coverage.shape[1] + at[1] + area[1].start
    colour, old = picked(pixels, flat).T.copy(), [*picked(difference, flat).T, coverage.take(flat)]
    fitted = [sum(map(np.multiply, slopes, colour)) + offset for *slopes, offset in maps.T.take(fit_of, -1)]
    weight *= np.maximum(old[3] > 0, ramp(fitted[3], 0.02, 0.05))  # the fit's own error must not touch the other side
    weight *= ramp(brightness(colour.T) / (brightest.take(fit_of) + black), *BEYOND)
    weight *= ramp((colour + fitted[:3]).min(0) / (np.abs(brightness(colour.T)) + black), *OVERSHOOT)
    mended = [was + weight * (now - was) for was, now in zip(old, fitted, strict=True)]
    put_back(difference, flat, np.stack(mended[:3], -1))
    coverage.put(flat, mended[3].clip(0, 1))


def _fit(windows: Image, black: float) -> tuple[Image, Image]:
    """(N,4,4) maps from (r, g, b, 1) to difference and coverage, and 0..1 for how well each explains the difference.

    `windows` is (N,samples,9): those four terms, those four answers, and a weight.
    """
    weight = windows[..., 8] / (windows[..., 8].sum(1, keepdims=True) + 1e-30)
    moments = ((windows * weight[..., None]).mT @ windows).astype(np.float64)
    normal, pulls, squares = moments[:, :4, :4], moments[:, :4, 4:8], moments[:, 4:8, 4:8].diagonal(0, 1, 2)
    level = np.sqrt(normal[:, :3, :3].trace(0, 1, 2) / 3) + black
    maps = np.linalg.solve(normal + np.diag([RIDGE] * 3 + [1e-12]) * np.square(level)[:, None, None], pulls)
    variance, unexplained = ((squares - part)[:, :3].sum(-1) for part in (pulls[:, 3] ** 2, (maps * pulls).sum(1)))
    return maps.astype(np.float32), ramp(unexplained / (variance + (0.02 * level) ** 2), *UNEXPLAINED).astype(
        np.float32
    )


def drawn_outline(covered: Image, looks: Image) -> Image:
    """(h,w): near 1 around an outline of the change that follows none of the plate's edges, unlike a silhouette."""
    share, variance = explained([covered], looks, 15)
    return ramp(share, 0.4, 0.2) * ramp(variance, 0.05, 0.12)


def explained(planes: Sequence[Image], looks: Image, side: int) -> tuple[Image, Image]:
    """Around each pixel: about what share of the planes' variance follows the looks; and that variance."""
    fields = [[(plane, box(plane, side)) for plane in group] for group in (planes, cv2.split(looks))]
    own, other = (np.sum([np.maximum(box(a * a, side) - mean**2, 0) for a, mean in group], 0) for group in fields)
    shared = sum((box(one * two, side) - first * second) ** 2 for (one, first), (two, second) in product(*fields))
    return shared / (own * other + 1e-4), own
