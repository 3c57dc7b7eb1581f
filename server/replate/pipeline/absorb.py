"""Take from a model's redrawn frame what tracking cannot give, and leave its redrawing errors behind.

The frame with the tracked key on it is the expectation. The model is believed where it departs from that by far more
than it does across the frame, near the edit (a shadow, a reflection), and on surfaces that the key never showed.
Neither can be larger than the edit itself, so a model whose own errors are as large is not believed at all.
"""

import cv2
import numpy as np

from replate.imaging import (
    Image,
    blur,
    box,
    connected_to,
    grow,
    ramp,
    resize,
    shrink,
    size_of,
    strongest,
    weighted_blur,
)
from replate.pipeline.view import View
from replate.tracking.appearance import BLACK
from replate.tracking.carried import Carried

LEAST_ERROR = 0.006  # display-referred
BAD_ERROR_QUANTILE = 0.9  # low enough that a true shadow or reflection hardly moves it
REACH = 0.08  # of the width: how far from the edit its shadow or reflection may begin


def absorb(plate: Image, carried: Carried, drawn: Image, view: View, everywhere: bool, replaces: float) -> Carried:
    """`drawn` is the model's picture of `plate`. `replaces` is the share of the edit that is new texture."""
    size, full = size_of(drawn), size_of(plate)
    expected = view.show(resize(plate + carried.difference, size))
    coverage, seen = resize(carried.coverage, size), resize(carried.seen, size)
    error = _without_colour_cast(drawn, expected) - expected
    # The key knows the edited surface's colour better than the model does, which may even lose the edit.
    error -= coverage[..., None] * weighted_blur(error, coverage * seen, max(size) / 10)
    smooth = blur(error, max(size) / 160)
    strength = _significance(smooth, expected)

    change = blur(strongest(np.abs(expected - view.show(resize(plate, size)))), max(size) / 160)
    stray = strongest(np.abs(smooth))
    bad_error = max(float(np.quantile(stray, BAD_ERROR_QUANTILE)), LEAST_ERROR)
    near = cv2.distanceTransform((change < change.max() / 4).view(np.uint8), cv2.DIST_L2, 3) < REACH * max(size)
    seeds = (strength > 1.8) & (stray > 2 * bad_error) & (near | everywhere)
    believed = connected_to(strength > 1, seeds) * ramp(strength, 1.0, 1.8) * _trust(change.max(), bad_error)
    # Slivers of lost track are better served by the key's colour than by another hand's drawing.
    hidden = box(grow(shrink(1 - seen, 2), 2), 3)
    hidden *= np.maximum(ramp(coverage, 0.3, 0.9) * _trust(grow(change, 2), bad_error), ramp(believed, 0.3, 0.9))
    correction = believed[..., None] * smooth
    correction += hidden[..., None] * (error - correction)

    was, now = view.unshow(expected), view.unshow(expected + correction)
    black = np.float32(BLACK / view.exposure)
    edited = plate + carried.difference
    added = (np.abs(edited) + black) * resize((now - was) / (np.abs(was) + black), full)
    # Where the old texture is replaced, detail finer than the model's is old texture too.
    swapped = resize(hidden * coverage, full)[..., None] * np.float32(replaces)
    added -= swapped * (edited + added - resize(resize(edited + added, size), full))
    reached = resize(np.maximum(believed, hidden).astype(np.float32), full)
    return Carried(carried.difference + added.astype(np.float32), np.maximum(carried.coverage, reached), carried.seen)


def _trust(change: Image, bad_error: float) -> Image:
    return ramp(change, 2 * bad_error, 4 * bad_error)


def _without_colour_cast(drawn: Image, expected: Image) -> Image:
    """The model's overall contrast and colour are its own habit, not part of the edit."""
    difference, level = (drawn - expected)[::2, ::2].reshape(-1, 3), expected[::2, ::2].reshape(-1, 3)
    slope, offset = np.zeros(3, np.float32), np.median(difference, axis=0)
    for _ in range(3):
        error = strongest(np.abs(difference - slope * level - offset))
        usual = error <= 2 * np.median(error)
        mean = level[usual].mean(0)
        slope = ((level[usual] - mean) * difference[usual]).mean(0) / (level[usual].var(0) + 1e-3)
        slope = slope.clip(-0.3, 0.3)
        offset = difference[usual].mean(0) - slope * mean
    return drawn - slope * expected - offset


def _significance(smooth_error: Image, expected: Image) -> Image:
    """1 at the edge of what the model's ordinary error explains. It errs most where the picture is busy."""
    size = strongest(np.abs(smooth_error))
    sigma = max(size.shape) / 160
    busy = blur(strongest(np.abs(expected - blur(expected, 2 * sigma))), sigma)
    ordinary = max(float(np.median(size)), LEAST_ERROR)
    return size / (2.5 * ordinary + min(ordinary / (float(np.median(busy)) + 0.01), 0.6) * busy)
