"""Choose each pixel's motion: its surface's plane or affine fit, or free-form flow."""

import cv2
import numpy as np

from replate.imaging import Image, box, grow, pixel_grid, ramp, resize, shrink
from replate.tracking.appearance import length
from replate.tracking.flow import gradients
from replate.tracking.guide import Guide
from replate.tracking.planes import moved_by
from replate.tracking.surfaces import Stack, SurfaceGrid

# A cost is 0 for a perfect match with the key, and at most 1.
OUTSIDE_COST = 0.1
SURFACE_SAY = 2.0  # of the whole surface, against the pixel's own
PLANE_BONUS, FREE_MARGIN = 0.1, 0.04  # a freer motion always fits a little better, because it fits noise too
JUMP_COST, MOST_JUMP_COST = 0.04, 0.6  # for each pixel between a motion and the one that was followed


def best_motion(
    key: Guide,
    frame: Guide,
    source: Image,
    affine: Image,
    homographies: list[Image],
    trusted: Image,
    light: Image,
    surfaces: SurfaceGrid,
    places: Image,
) -> tuple[Image, Image, Image]:
    """Each pixel's best source; its best without free-form motion; and a mask of where the first is planar."""
    planes = [moved_by(plane, pixel_grid(key.size)) for plane in homographies]
    candidates, half = [source, affine, *planes], key.half_size
    target = frame.layers - cv2.merge([light, np.zeros_like(trusted)])
    # A point that has just come into view most likely lies outside the key, whatever it resembles inside.
    outside = np.maximum(trusted, OUTSIDE_COST)
    costs = np.dstack([_cost(key, target, candidate, outside) for candidate in candidates])
    # A flat patch fits any motion; the texture and edges of the rest of its surface tell which is right.
    evidence = resize(frame.hold[..., 0] + frame.hold[..., 2], half)
    votes = (evidence + 0.03) * (resize(trusted, half) + 0.1)
    sums = Stack(surfaces.gather(places, costs[..., 1:], votes, {1.5: 1, 4: 1, 10: 1})).read(places)
    own = box(costs * evidence[..., None], 5)
    totals = own[..., 1:] + SURFACE_SAY * box(sums[..., :-1] / (sums[..., -1:] + 1e-9), 3).reshape(own[..., 1:].shape)
    followed = resize(affine, half)
    for number, plane in enumerate(planes, 1):
        jump = np.minimum(JUMP_COST * length(resize(plane, half) - followed), MOST_JUMP_COST)
        # Flow drifts with shadows on a flat surface, so the shot's main plane is the likeliest wherever it fits.
        totals[..., number] += jump / 4 - 2 * PLANE_BONUS if number == 1 else jump - PLANE_BONUS
    choice = cv2.medianBlur(totals.argmin(-1).astype(np.uint8) + 1, 5)
    best = np.take_along_axis(own, choice[..., None].astype(np.intp), -1)[..., 0]
    gain = box(best - own[..., 0], 3) * resize(unsmeared(source), half)
    free: Image = (grow(shrink(gain, 1), 1) > FREE_MARGIN).view(np.uint8)
    choice, free = (cv2.resize(mask, key.size, interpolation=cv2.INTER_NEAREST) for mask in (choice, free))
    rigid = affine
    for number, plane in enumerate(planes, 2):
        cv2.copyTo(plane, (choice == number).view(np.uint8), rigid)
    return cv2.copyTo(source, free, rigid.copy()), rigid, ((choice > 1) & (free == 0)).astype(np.float32)


def _cost(key: Guide, target: Image, source: Image, outside: Image) -> Image:
    warped = cv2.remap(key.layers, source, None, cv2.INTER_LINEAR, borderValue=(1e6,) * 4)
    cost = cv2.absdiff(target, warped) @ np.array([0.12, 0.3, 0.3, 5], np.float32)
    return resize(cv2.copyTo(outside, (cost > 1e4).view(np.uint8), np.minimum(cost, 1)), key.half_size)


def unsmeared(source: Image) -> Image:
    """Zero where flow has stretched a few of the key's pixels over a newly revealed area, or torn."""
    (xx, xy), (yx, yy) = map(gradients, cv2.split(source))
    area = xx * yy - xy * yx
    area /= max(float(np.median(area[::8, ::8])), 1e-3)
    return ramp(area, 0.2, 0.4) * ramp(area, 5.0, 3.0)
