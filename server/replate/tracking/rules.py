"""What is too plain to leave to the judge, which footage unlike its training can mislead."""

from dataclasses import dataclass

import numpy as np

from replate.imaging import Image, box, grow, ramp, shrink
from replate.tracking.spread import LEAST_SUPPORT

JOINED, NEAR, OTHER_FOREBEAR, IN_FRONT, STRANGER, VIVID = 6.0, 6.0, 8.0, 4.0, 12.0, 3.0  # log odds
PLAIN = 2.0, 4.5  # log odds, from where the judge decides alone to where it is overruled
SURROUNDED, BOLD = (0.1, 0.4), (1.0, 1.6)
CALM = 3.0, 1.5  # in looks
BREADTH = 3  # pixels
UNCHANGED = 0.02  # in looks
TEAR = 14.0  # pixels
OVERRULE = 12.0


@dataclass(frozen=True)
class Signs:
    """All (h,w), and 0..1 unless said."""

    visible: Image
    mismatch: Image  # in looks, with the key at its place
    change: Image  # in looks, from the key at the same pixel
    edges: Image  # in looks
    key_edges: Image  # at its place
    on_edit: Image  # the key shows the edited surface at the pixel's place
    colour_odds: Image  # log odds of being edited, from the key's pixels of like colour and place
    joined: Image  # -1..1: the vote of its smooth area
    near: Image  # about -1..1: that of the seen pixels nearby of just its colour
    other_forebear: Image  # it surely descends from something that was not edited
    stranger: Image
    vivid: Image
    tear: Image  # pixels in the key, between its neighbours' sources
    overrun: Image  # at its place, the key's paint just misses a clear edge
    boldness: Image  # how unequally the edited surface's change would scale its channels, as a log
    twin: Image  # it only resembles the edited surface, as in twins.py and strokes.py


def colour_odds(support: Image) -> Image:
    return np.log((support[..., 0] + 1e-12) / (support[..., 1] + LEAST_SUPPORT)).clip(-8, 5)


def rulings(signs: Signs, graded: float) -> Image:
    """(3,h,w) to add to the log odds of the tracked change, of the edited surface's, and of the two borrowed ones."""
    # A hidden point that has the edited surface's colour and runs on from it is more of it: revealed, or in shadow.
    odds = signs.colour_odds + JOINED * signs.joined + NEAR * signs.near - OTHER_FOREBEAR * signs.other_forebear
    odds -= (IN_FRONT + STRANGER * signs.stranger) * signs.on_edit * np.square(1 - signs.vivid)
    odds += VIVID * signs.vivid * (signs.colour_odds > 0)  # little else is likely to share a vivid hue
    plain = _broad(ramp(box(odds, 3), *PLAIN))
    calm = ramp(grow(np.maximum(signs.edges, signs.key_edges), 1), *CALM) * ramp(signs.mismatch, 3, 2)
    placed, revealed = plain * signs.on_edit * calm, plain * (1 - signs.on_edit) * (1 - shrink(signs.visible, 1))
    # What is plainly seen beside the edit stays as it is, and what has not changed at all is as the key has it.
    kept = shrink(signs.visible * (1 - signs.on_edit) * ramp(signs.mismatch, 1.0, 0.6), 2)
    placed = np.maximum(np.maximum(placed, kept), grow(signs.change, BREADTH) < UNCHANGED)
    # Paint that ran over an outline belongs to what stood there, and goes when the outline does.
    stray = signs.overrun * grow(1 - signs.visible, 2) * ramp(grow(signs.edges, 2), 3, 2)
    tracked, edited = (placed - revealed) * (1 - stray) - stray, revealed + stray * np.clip(odds / 3, 0, 1)
    # Between two far apart sources lies a third, which is neither's.
    torn = signs.tear > TEAR
    ruled = np.stack([np.where(torn, -1, tracked), edited + torn * plain * calm, -stray])
    ruled = np.where(signs.twin, -2, ruled) * (1 - graded)
    # Bold paint may tint the whole frame as graded light does, but it still lies under its own surface's shadows.
    ruled[1] += (
        plain * ramp(signs.near, *SURROUNDED) * ramp(signs.boldness, *BOLD) * (1 - signs.visible) * (1 - signs.twin)
    )
    return OVERRULE * ruled


def _broad(mask: Image) -> Image:
    """The judge is the better at edges and in clutter."""
    return np.minimum(mask, grow(shrink(mask, BREADTH), BREADTH + 1))
