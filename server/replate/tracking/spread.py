"""The change for points that the key does not show: that of a nearby surface of their colour, or the light's."""

from typing import Literal

import cv2
import numpy as np

from replate.imaging import Image, box, connected_to, grow, pixel_grid, ramp, resize, shrink, size_of, strongest
from replate.tracking.appearance import distance, length
from replate.tracking.change import Change
from replate.tracking.surfaces import Stack, SurfaceGrid, colour_scores, nearest_colour, palette

COLOURS = 48
NEAREST = 2
REACH = {0.8: 1.0, 2.5: 0.03, 7.0: 0.002}
SHADES = np.array([0.4, 1, 1, 0.7], np.float32)  # a surface spans more brightness than colour
VIVID_LEEWAY = np.array([0.65, 0, 0, 0.5], np.float32)
LEAST_SUPPORT = 4e-5
WHOLE_FRAME = 0.85  # the share of changed pixels from which a key may be a change of light

# For a colour that the key does not hold: the light that all colours share, if the key changes the whole frame ("auto")
# or in any case ("light"); or whatever change lies at that place ("nearby").
Fallback = Literal["auto", "light", "nearby"]


class Spread:
    """Fields here have eight channels: gain, coverage, tint, and the weight that the others are sums over."""

    def __init__(self, change: Change, looks: Image, fallback: Fallback) -> None:
        size = size_of(looks)
        self.colours = palette(looks, COLOURS)
        self.grid = SurfaceGrid(size, COLOURS)

        fields = np.dstack(
            [resize(change.uncropped(field), size) for field in (change.gain, change.coverage, change.as_tint())]
        )
        # A pixel on an edge mixes two surfaces, so it speaks for neither.
        purity = 1 / (1 + np.square(strongest(grow(looks, 1) - shrink(looks, 1))))
        purity *= 0.03 + (grow(fields[..., 3], 2) - shrink(fields[..., 3], 2) < 0.4)
        looks, fields, purity, positions = (field[::2, ::2] for field in (looks, fields, 4 * purity, pixel_grid(size)))
        places = self.grid.locate(nearest_colour(looks, self.colours), positions)
        edited = fields[..., 3] > 0.5
        is_light = fallback != "auto" or (shrink(grow(fields[..., 3], 2), 2) > 0).mean() > WHOLE_FRAME
        weight = purity * edited
        self.edited = self._kindred(
            self.grid.gather(places, fields, weight * self._usual(places, fields, weight), REACH)
        )
        self.others = self._kindred(self.grid.gather(places, fields * is_light, purity * ~edited, REACH))
        light: Image = np.zeros((*self.grid.shape, 7), np.float32)
        if fallback == "nearby":
            sums = SurfaceGrid(size, 1).gather(self.grid.locate(0 * purity, positions), fields, purity, REACH)
            light = sums[..., :7] / (sums[..., 7:] + 1e-12)
        elif is_light:
            light = self._shared(places, fields)
        self.light = Stack(light)

    def at(self, looks: Image, positions: Image, prior: Image) -> Image:
        """(N,7) gain, coverage and tint for (N,4) looks, as lit in the key, at (N,2) positions in it.

        Looks have roughness as a fourth value. `prior` is the log odds, from `edit_odds`.
        """
        scores, rows = colour_scores(looks, self.colours), np.arange(len(looks))
        edited, others = np.zeros((2, len(looks), 8), np.float32)
        for _ in range(NEAREST):
            label = scores.argmin(1)
            likeness, places = (
                _likeness(_apart(looks, self.colours[label]))[:, None],
                self.grid.locate(label, positions),
            )
            scores[rows, label] = np.inf
            edited += self.edited.read(places) * likeness
            others += self.others.read(places) * likeness
        others[:, :7] += LEAST_SUPPORT * self.light.read(self.grid.locate(0 * rows, positions))
        odds = edited[:, 7] * np.exp(prior)
        # Something new is seldom just the edited surface's vivid colour, wherever it stands.
        novel = LEAST_SUPPORT * np.exp(0.8 * _vividness(looks) * np.minimum(prior, 0))
        # All or nothing: a few painted letters must not leave a smudge on the rest of their wall.
        share = ramp(odds / (odds + others[:, 7] + novel), 0.35, 0.65)[:, None]
        unedited = others[:, :7] / (others[:, 7:] + LEAST_SUPPORT)
        return unedited + share * (edited[:, :7] / (edited[:, 7:] + 1e-20) - unedited)

    def _usual(self, places: Image, fields: Image, weight: Image) -> Image:
        """Near 0 where the change stands out from the rest of its surface's, as lettering does on a repainted wall."""
        gains = np.log(np.maximum(1 + fields[..., :3] + fields[..., 4:], 0) + 0.1)
        terms = np.dstack([gains, np.square(gains).sum(-1)])
        sums = self._kindred(self.grid.gather(places, terms, weight, {4: 1.0})).read(places)
        means = sums[..., :4] / (sums[..., 4:] + 1e-20)
        variance = np.maximum(means[..., 3] - np.square(means[..., :3]).sum(-1), 0) + 0.01
        return 1 / (1 + np.square(np.square(gains - means[..., :3]).sum(-1) / (1.5 * variance)) ** 2)

    def _kindred(self, sums: Image) -> Stack:
        """Each colour also hears from those close to it: the palette cuts one surface into several."""
        kinship = _likeness(1.4 * distance(self.colours[:, None] * SHADES, self.colours * SHADES))
        return Stack((kinship @ sums.reshape(COLOURS, -1)).reshape(sums.shape))

    def _shared(self, places: Image, fields: Image) -> Image:
        """What most colours around each place have in common. Paint changes one colour; light changes them all."""
        sums = self.grid.gather(places, fields, np.full(places.shape[:2], 4, np.float32), {8: 1.0, 24: 1.0})
        sums = sums.reshape(COLOURS, *self.grid.shape, 8)
        gains, votes = (sums[..., :3] + sums[..., 4:7]) / (sums[..., 7:] + 1e-12), np.minimum(sums[..., 7], 0.004)
        shared = np.zeros((*self.grid.shape, 7), np.float32)
        for channel in range(3):
            order = gains[..., channel].argsort(0)
            tally = np.take_along_axis(votes, order, 0).cumsum(0)
            median = np.take_along_axis(order, (tally < tally[-1] / 2).sum(0)[None], 0)
            shared[..., channel] = np.take_along_axis(gains[..., channel], median, 0)[0]
        shared[..., 3] = np.minimum(10 * strongest(np.abs(shared[..., :3])), 1)
        return box(shared, 3)


def edit_odds(looks: Image, covered: Image, visible: Image) -> Image:
    """Log odds that a hidden point belongs to the edited surface, from where it lies in its own frame.

    It likely does if it runs on from that surface with no edge between them. It likely does not if the key shows that
    surface in its place, for then it is something in front.
    """
    seen = shrink(visible, 1) > 0.9
    markers = (seen & (grow(covered, 2) < 0.5)) + 2 * (seen & (shrink(covered, 2) > 0.5)).astype(np.int32)
    picture = cv2.convertScaleAbs(cv2.transform(looks, np.c_[np.diag([6.0, 12, 12]), [128] * 3]))
    # The flood leaves out a border of one pixel.
    padded = (cv2.copyMakeBorder(image, 1, 1, 1, 1, cv2.BORDER_REPLICATE) for image in (picture, markers))
    flooded = cv2.watershed(*padded)[1:-1, 1:-1]
    soft = box(looks, 3)
    reached = grow(connected_to(strongest(grow(soft, 1) - shrink(soft, 1)) < 0.8, seen).view(np.uint8), 2) > 0
    edited, unedited = reached & (flooded == 2), reached & (flooded == 1)
    return box(
        np.where(
            edited,
            np.float32(2),
            -covered * (3 + 4 * shrink(1 - visible, 3) * (1 - _vividness(looks)) ** 2) - np.float32(2) * unedited,
        ),
        3,
    )


def _vividness(looks: Image) -> Image:
    return ramp(length(looks[..., 1:3]), 2.0, 6.0)


def _apart(looks: Image, colours: Image) -> Image:
    """A vivid hue all but names its surface, in any shade. Greys have only brightness and roughness to differ by."""
    vivid = np.minimum(_vividness(looks), _vividness(colours))[:, None]
    return distance(looks + vivid * VIVID_LEEWAY * (colours - looks), colours)


def _likeness(apart: Image) -> Image:
    return np.exp(-1.2 * np.square(np.minimum(apart, 4.2)))
