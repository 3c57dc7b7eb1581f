"""Each frame is judged alone, so a point that the key does not plainly show may change for just one frame.

Such a point takes the median of its change and those of the frames before and after, which leaves a fade as it is.
"""

from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np

from replate.imaging import (
    Image,
    grow,
    picked,
    pixel_grid,
    ramp,
    resize,
    sample,
    shrink,
    size_of,
    strongest,
)
from replate.tracking.appearance import BLACK, appearance, contrast, distance
from replate.tracking.bands import Area, batches, rescaled, rescaled_places, union
from replate.tracking.carried import Carried
from replate.tracking.change import base
from replate.tracking.flow import follow
from replate.tracking.options import mixed
from replate.tracking.sight import Sight

FAINTEST = 0.01, 0.03  # of the edited colour
CHATTER = 0.4, 0.2  # of the same: three changes this close take their mean, which is steadier
SAME = 1.0, 0.5  # in looks
SLIP = 0.1  # of the contrast around a point: what an error in the flow may add to its mismatch


@dataclass(frozen=True)
class Moment:
    sight: Sight
    carried: Carried

    def at(self, places: Image) -> tuple[Image, Image]:
        """(N,3) pixels, and (N,4) their change as a gain, with its coverage last."""
        pixels = sample(self.sight.plate, places)
        gain = sample(self.carried.difference, places) / base(pixels, BLACK / self.sight.exposure)
        return pixels, np.column_stack([gain, sample(self.carried.coverage, places)])


def steadied(nearer: Moment, own: Moment, farther: Moment) -> Carried:
    """All three are tracked from one key, which `nearer` lies towards. None of them is altered."""
    area = reduce(union, (moment.carried.area for moment in (nearer, own, farther)))
    trio, carried = _Trio(nearer, own, farther), own.carried.copied(area)
    size, small = trio.size, size_of(own.sight.track.source)
    wanted = resize((trio.doubt > 0).view(np.uint8), small, cv2.INTER_NEAREST)
    if small != size:  # few points need it, and the tracking size shows which
        at = _listed(wanted, rescaled(area, size, small))
        wanted = np.zeros_like(wanted)
        wanted.put(at, trio.median(rescaled_places(picked(pixel_grid(small), at), small, size))[0] > 0)
        wanted = resize(grow(wanted, 1), size, cv2.INTER_NEAREST)
    for at in batches(_listed(wanted, area)):
        weight, pixels, change = trio.median(picked(pixel_grid(size), at))
        change[:, :3] *= base(pixels, BLACK / own.sight.exposure)
        carried.put(at[weight > 0], change[weight > 0])
    return carried


class _Trio:
    """Its fields are at half the tracking size."""

    def __init__(self, nearer: Moment, own: Moment, farther: Moment) -> None:
        self.own, self.size, self.half = own, size_of(own.sight.plate), size_of(own.sight.visible)
        back = farther.sight.track.flow
        others = (nearer, own.sight.track.flow), (farther, -follow(back, -follow(back, -back)))
        self.others = [(other, cv2.multiply(flow, np.divide(self.size, self.half))) for other, flow in others]
        elsewhere = np.maximum(*(follow(shrink(other.sight.visible, 1), flow) for other, flow in others))
        self.doubt = ramp(np.minimum(shrink(own.sight.visible, 1), elsewhere), 1, 0.7)
        for delicate in (own.carried.delicate, *(follow(other.carried.delicate, flow) for other, flow in others)):
            self.doubt *= delicate == 0
        self.slack = SLIP * contrast(own.sight.features, 1)

    def median(self, places: Image) -> tuple[Image, Image, Image]:
        """For N places: how far each is moved towards the median; its pixel; and its change after that."""
        positions, exposure = rescaled_places(places, self.size, self.half), self.own.sight.exposure
        pixels, change = self.own.at(places)
        (was, before), (will_be, after) = (other.at(places + sample(flow, positions)) for other, flow in self.others)
        step = np.clip(change, np.minimum(before, after), np.maximum(before, after)) - change
        level = np.abs(1 + change) + 0.1
        chatter = ramp(strongest(np.maximum(np.abs(before - change), np.abs(after - change)) / level), *CHATTER)
        chatter *= np.minimum(change, np.minimum(before, after))[:, 3]  # paint is there or not
        step = mixed(step, (before + after - 2 * change) / 3, chatter)
        weight = ramp(strongest(np.abs(step) / level), *FAINTEST) * sample(self.doubt, positions)
        moved = np.flatnonzero(weight > 0)
        looks, *others = (appearance(rgb[moved] * exposure) for rgb in (pixels, was, will_be))
        apart = np.maximum(*(distance(looks, other) for other in others)) - sample(self.slack, positions[moved])
        weight[moved] *= ramp(apart, *SAME)
        return weight, pixels, change + weight[:, None] * step


def _listed(mask: Image, area: Area) -> Image:
    """The flat indices of its pixels in the area."""
    inside = np.zeros(mask.shape, bool)
    inside[area] = mask[area]
    return np.flatnonzero(inside)
