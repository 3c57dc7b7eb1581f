"""The change for points that the key does not show: that of a nearby surface of their colour, or the light's."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from replate.imaging import (
    Image,
    box,
    grow,
    halved,
    pixel_grid,
    ramp,
    resize,
    sample,
    shrink,
    size_of,
    strongest,
    tripled,
)
from replate.tracking.appearance import contrast, distance, vividness
from replate.tracking.change import Change, lit
from replate.tracking.options import Option
from replate.tracking.surfaces import SHADES, Stack, SurfaceGrid, colour_scores, nearest_colour, palette

COLOURS = 48
NEAREST = 2
REACH = {0.8: 1.0, 2.5: 0.4, 7.0: 0.06}
VIVID_LEEWAY = np.array([0.65, 0, 0, 0.5], np.float32)
LEAST_SUPPORT = 4e-5
UNLIKELY = 0.05  # odds by colour and place alone, below which a hidden point is not even judged
BETWEEN = (0.25, 0.45)  # the share of changes near that line, from a clear edit to a graded one
STRONG = 0.2  # of a key's largest changes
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

        self.covered = self.strong = change.reduced(change.coverage, size)
        fields = np.dstack([change.reduced(change.gain, size), self.covered, change.reduced(change.as_tint(), size)])
        self.is_light = is_light = fallback != "auto" or (shrink(grow(self.strong, 4), 4) > 0).mean() > WHOLE_FRAME
        self.graded = 0.0
        if is_light:
            strong, self.graded = _strong(change.reduced(change.before, size), fields, change.black)
            self.strong = self.covered * strong
        tracked = fields[..., :4].copy(), np.dstack([fields[..., 4:], self.strong])
        self.tracked = Option(*(resize(field, halved(size)) for field in tracked))
        self.steps = contrast(tracked[0] + tracked[1], 1)
        # A pixel on an edge mixes two surfaces, so it speaks for neither.
        purity = 1 / (1 + np.square(contrast(looks, 1)))
        purity *= 0.03 + (grow(self.strong, 2) - shrink(self.strong, 2) < 0.4)
        looks, fields, purity, positions = (field[::2, ::2] for field in (looks, fields, 4 * purity, pixel_grid(size)))
        places = self.grid.locate(nearest_colour(looks, self.colours), positions)
        edited = self.strong[::2, ::2] > 0.5
        weight = purity * edited
        edits = self.grid.gather(places, fields, weight * self._usual(places, fields, weight), REACH)
        self.edited, total = self._kindred(edits), edits.sum((0, 1))
        self.anywhere = (1e-8 * total / (total[7] + 1e-20)).reshape(2, 1, 4)  # for a colour that the edit has none of
        self.others = self._kindred(self.grid.gather(places, fields * is_light, purity * ~edited, REACH))
        self.light: Stack | None = None
        if fallback == "nearby":
            sums = SurfaceGrid(size, 1).gather(self.grid.locate(0 * purity, positions), fields, purity, REACH)
            self.light = Stack(sums / (sums[..., 7:] + 1e-12) * (np.arange(8) < 7))
        elif is_light:
            self.light = Stack(self._shared(places, fields))

    def hear(self, looks: Image, positions: Image) -> "Heard":
        """For (N,4) looks, as lit in the key and with roughness last, at (N,2) positions in it."""
        edited, others = self._sums(looks, positions)
        support = np.stack([edited[1, :, 3], others[1, :, 3]], -1)
        edited += self.anywhere
        if self.light:
            places = self.grid.locate(np.zeros(len(positions), int), positions)
            for total, group in zip(others, self.light.groups, strict=True):
                total += LEAST_SUPPORT * sample(group, places)
        for sums, weight in ((edited, support[:, 0] + 1e-8), (others, support[:, 1] + LEAST_SUPPORT)):
            sums /= np.repeat(weight, 4).reshape(-1, 4)
        others[1, :, 3] = 0
        return Heard(Option(*edited), Option(*others), support)

    def may_be_edited(self, looks: Image, positions: Image) -> Image:
        """(N,) for (N,4) looks at (N,2) positions."""
        edited, others = self._sums(looks, positions)[:, 1, :, 3]
        return edited > UNLIKELY * (others + LEAST_SUPPORT)

    def _sums(self, looks: Image, positions: Image) -> Image:
        """(2,2,N,4): of the edited surfaces and of the others; gain and coverage, then tint and weight."""
        scores, rows = colour_scores(looks, self.colours), np.arange(len(looks))
        sums, vivid = np.zeros((2, 2, len(looks), 4), np.float32), vividness(looks)
        for _ in range(NEAREST):
            label = scores.argmin(1)
            scores[rows, label] = np.inf
            # A vivid hue all but names its surface, in any shade. Greys differ only in brightness and roughness.
            colours, leeway = self.colours.take(label, 0), np.minimum(vivid, vividness(self.colours)[label])
            apart = distance(looks + np.outer(leeway, VIVID_LEEWAY) * (colours - looks), colours)
            likeness, places = np.repeat(_likeness(apart), 4).reshape(-1, 4), self.grid.locate(label, positions)
            for totals, stack in zip(sums, (self.edited, self.others), strict=True):
                for total, group in zip(totals, stack.groups, strict=True):
                    total += sample(group, places) * likeness
        return sums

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
        shared = np.zeros((*self.grid.shape, 8), np.float32)
        for channel in range(3):
            order = gains[..., channel].argsort(0)
            tally = np.take_along_axis(votes, order, 0).cumsum(0)
            median = np.take_along_axis(order, (tally < tally[-1] / 2).sum(0)[None], 0)
            shared[..., channel] = np.take_along_axis(gains[..., channel], median, 0)[0]
        shared[..., 3] = np.minimum(10 * strongest(np.abs(shared[..., :3])), 1)
        return box(shared, 3)


@dataclass(frozen=True)
class Heard:
    """What the key's edited surfaces and its others say of some points, and how much of each is like them and near."""

    edited: Option
    others: Option
    support: Image  # (N,2)


def _strong(before: Image, fields: Image, black: float) -> tuple[Image, float]:
    """A mask of the edit itself, without the much fainter light that it throws on its surroundings; and 0..1 for how
    far the change is graded instead, as light is, with no clear line between the two."""
    level = lit(before, black)
    amount = strongest(np.abs(fields[..., :3] * before + fields[..., 4:] * tripled(level))) / level
    solid = amount[fields[..., 3] >= 0.5 * fields[..., 3].max()][::7]
    least = STRONG * min(float(np.quantile(solid, 0.9)), 1.0)
    between = ((amount > 0.5 * least) & (amount < 1.5 * least)).mean() / ((amount > 0.5 * least).mean() + 1e-9)
    return shrink(grow(ramp(amount, 0.5 * least, 1.5 * least + 1e-6), 2), 2), float(ramp(between, *BETWEEN))


def _likeness(apart: Image) -> Image:
    return np.exp(-1.2 * np.square(np.minimum(apart, 4.2)))
