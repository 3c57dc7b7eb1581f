"""Things that came into the shot after the key. One frame cannot tell a grey coat from a shadow on a white wall, but
the coat was seen to arrive: no run of like colour, through space or time, joins it to anything that the key shows."""

import cv2
import numpy as np

from replate.imaging import Image, Size, grow, labelled, ramp, resize, shrink, size_of
from replate.tracking.appearance import contrast, length, vividness
from replate.tracking.surfaces import along_surfaces

ACROSS = 320  # pixels, at most
STEPS = (1, 3, 9)
ALIKE = 0.35  # between neighbours on one surface
SAME_AS_BEFORE, SAME_AS_KEY = 0.5, 0.25
ONE_HUE, PENUMBRA = 0.06, 10  # radians, and pixels
OPEN_SHARE = 0.25  # of an outline
KEY_SAY, RESEMBLANCE_SAY, NOVELTY_SAY = 2.0, 0.05, 0.01


def stranger_size(size: Size) -> Size:
    divisor = -(-max(size) // ACROSS)
    return max(size[0] // divisor, 1), max(size[1] // divisor, 1)


def strangers(looks: Image, before: Image, since_before: Image, since_key: Image, resembles: Image) -> Image:
    """0..1, at the size of `before`: the last frame's answer, moved by the flow.

    `since_before` and `since_key` are how far each pixel's look is from the last frame's and the key's.
    """
    size = size_of(before)
    followed, known = (
        resize(cv2.exp(-np.square(np.clip(change / limit, 0, 4))), size)
        for change, limit in ((since_before, SAME_AS_BEFORE), (since_key, SAME_AS_KEY))
    )
    resembles = resize(resembles, size)
    weight = followed + resembles * (KEY_SAY * known * known + RESEMBLANCE_SAY)
    looks = resize(looks, size)
    votes, weight = along_surfaces([followed * before, weight], looks, STEPS, ALIKE)
    stranger = ramp((votes + NOVELTY_SAY) / (weight + NOVELTY_SAY), 0.3, 0.7)
    return stranger * ~_edgeless(stranger > 0.5, _smooth(looks, resembles))


def _smooth(looks: Image, resembles: Image) -> Image:
    """Near what the key shows, a slow change within one vivid hue is a shadow's edge. In grey, it may be a blur."""
    near, hue = contrast(looks, 1), looks[..., 1:] / (length(looks[..., 1:])[..., None] + 1e-6)
    is_one_hue = (shrink(vividness(looks), 1) > 0.9) & (length(grow(hue, 1) - shrink(hue, 1)) < ONE_HUE)
    is_known = grow(shrink(resembles, 2) * vividness(looks), PENUMBRA) > 0.8
    return (near < ALIKE) | (is_known & is_one_hue & (near < 0.6 * contrast(looks, 3)))


def _edgeless(stranger: Image, smooth: Image) -> Image:
    """A thing has an outline. What runs on into the scene without one is a shadow, or more of a known surface."""
    inside = (stranger & smooth).view(np.uint8)
    count, parts = labelled(inside, 4)
    rim = inside > shrink(inside, 1)
    opening = grow((~stranger & smooth).view(np.uint8), 1)[rim]
    is_open = np.bincount(parts[rim], opening, count) > OPEN_SHARE * np.bincount(parts[rim], minlength=count)
    return grow(is_open.view(np.uint8)[parts], 1) > 0


def outlined(stranger: Image, since_key: Image) -> Image:
    """At the tracking size. On a stranger's rim, each pixel that differs from the key is part of it."""
    core, rim = (resize(resized(stranger, 1), size_of(since_key)) for resized in (shrink, grow))
    return np.maximum(core, rim * ramp(since_key, SAME_AS_KEY, 2 * SAME_AS_KEY))
