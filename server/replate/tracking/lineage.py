"""Which of the key's surfaces each pixel descends from, even where its exact place there is lost.

A small or thin thing soon loses its track to the wall behind it. But from one frame to the next it barely moves, and
its colour finds it again, so each pixel inherits the forebear of the nearby pixel that it most resembles.

A lineage is (h,w,3): x and y in the key, and 0..1 for the worst leap in colour on the way from there.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from replate.imaging import Image, box, pixel_grid, sample, size_of

STEPS = (1, 3, 8)
STEP_COST, KEY_SAY, NEIGHBOURS_SAY, FLOW_BONUS = 0.02, 0.5, 0.5, 0.05
WORST_LEAP, FORGETTING = 3.0, 0.99
TRACK_MARGIN = 0.5  # how much better a doubtful track must match than a forebear, to replace it


@dataclass(frozen=True)
class Looks:
    now: Image
    before: Image  # of the last frame, moved by the flow
    relit: Image  # this frame's, as lit in the key
    key: Image


def _apart(looks: Image, other: Image) -> Image:
    return cv2.transform(cv2.absdiff(looks, other), np.ones((1, 3), np.float32))


def _in_key(key: Image, lineage: Image) -> Image:
    return sample(key, np.ascontiguousarray(lineage[..., :2]), cv2.INTER_NEAREST)


def inherited(before: Image, looks: Looks) -> Image:
    """`before` is the last frame's lineage, moved by the flow."""
    reach, size = max(STEPS), size_of(before)
    padded = [
        cv2.copyMakeBorder(field, reach, reach, reach, reach, cv2.BORDER_REPLICATE)
        for field in (looks.before, _in_key(looks.key, before))
    ]

    def cost_of(x: int, y: int) -> Image:
        was, first = (field[reach + y :, reach + x :][: size[1], : size[0]] for field in padded)
        since = _apart(looks.now, was)
        return since + NEIGHBOURS_SAY * box(since, 3) + KEY_SAY * _apart(looks.relit, first)

    offsets = [(0, 0), *(way for step in STEPS for way in ((step, 0), (-step, 0), (0, step), (0, -step)))]
    least, choice = cost_of(0, 0) - FLOW_BONUS, np.zeros(size[::-1], np.uint8)
    for number, (x, y) in enumerate(offsets[1:], 1):
        cost = cost_of(x, y) + STEP_COST * abs(x + y)
        choice = np.maximum(choice, (cost < least).view(np.uint8) * number)
        least = np.minimum(least, cost)
    parent = pixel_grid(size) + np.array(offsets, np.float32).take(choice, 0)
    lineage = sample(before, parent, cv2.INTER_NEAREST)
    leap = _apart(looks.now, sample(looks.before, parent, cv2.INTER_NEAREST)) / WORST_LEAP
    lineage[..., 2] = np.clip(leap, FORGETTING * lineage[..., 2], 1)
    return lineage


def corrected(lineage: Image, looks: Looks, source: Image, sure: Image) -> Image:
    """The track takes over where it is `sure` (0..1), or clearly matches better."""
    own, tracked = (_apart(looks.relit, _in_key(looks.key, at)) for at in (lineage, source))
    takes_over = tracked + TRACK_MARGIN - sure < own
    return cv2.copyTo(cv2.merge([source, lineage[..., 2] * (1 - sure)]), takes_over.view(np.uint8), lineage)
