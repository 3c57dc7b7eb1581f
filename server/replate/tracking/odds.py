"""Whether a hidden point belongs to the edited surface, going by where it lies in its own frame."""

import cv2
import numpy as np

from replate.imaging import Image, resize, shrink, size_of
from replate.tracking.appearance import contrast, vividness
from replate.tracking.strangers import stranger_size
from replate.tracking.surfaces import along_surfaces

STEPS = (1, 2, 4, 8, 16, 6, 2)
SMOOTH, ALIKE = 0.35, 0.5  # in looks
JOINED, NEAR, IN_FRONT, DULL_IN_FRONT, STRANGER = 6.0, 2.0, 2.0, 3.0, 6.0  # log odds


def edit_odds(looks: Image, edited: Image, visible: Image, stranger: Image) -> Image:
    """Log odds that it does. `edited` is 1 where the key shows that surface at the point's place.

    It likely does if it runs on from that surface with no edge between them, or lies near it with just its colour. It
    likely does not if the key shows that surface in its place, for then it is something in front; least of all if it
    was seen to arrive. A vivid hue outweighs both, since little else is likely to share it.
    """
    dull = np.square(1 - vividness(looks))
    arrived = resize(shrink(stranger, 1), size_of(visible)) * edited
    seen = shrink(visible, 1)
    yes, no = seen * edited, seen * (1 - edited) + arrived
    joined = JOINED * _joined(looks, yes, no)
    small = stranger_size(size_of(visible))
    yes, no = along_surfaces([resize(yes, small), resize(no, small)], resize(looks, small), STEPS, ALIKE)
    near = NEAR * resize(np.log((yes + 0.01) / (no + 0.01)), size_of(visible))
    against = DULL_IN_FRONT * edited * shrink(1 - visible, 1) + STRANGER * arrived
    return joined + near - IN_FRONT * edited - against * dull


def _joined(looks: Image, yes: Image, no: Image) -> Image:
    """-1..1: the vote of each smooth area."""
    count, areas = cv2.connectedComponents((contrast(looks, 1) < SMOOTH).view(np.uint8), connectivity=4)
    ayes, noes = (np.bincount(areas[::2, ::2].ravel(), votes[::2, ::2].ravel(), count) for votes in (yes, no))
    vote = ((ayes - noes) / (ayes + noes + 2)).astype(np.float32)
    vote[0] = 0
    return vote.take(areas)
