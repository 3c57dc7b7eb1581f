"""The change for points that the key does not show: that of a nearby surface of their colour, or the light's."""

from typing import Literal

import numpy as np

from replate.imaging import Image, box, grow, pixel_grid, ramp, resize, shrink, size_of, strongest
from replate.tracking.appearance import appearance
from replate.tracking.change import Change, lit
from replate.tracking.surfaces import SurfaceGrid, colour_scores, nearest_colour, palette, read_stack

COLOURS = 48
NEAREST = 3
REACH = {0.8: 1.0, 2.5: 0.03, 7.0: 0.002}
LEAST_SUPPORT = 4e-5
WHOLE_FRAME = 0.85  # the share of changed pixels from which a key may be a change of light

# For a colour that the key does not hold: the light that all colours share, if the key changes the whole frame ("auto")
# or in any case ("light"); or whatever change lies at that place ("nearby").
Fallback = Literal["auto", "light", "nearby"]


class Spread:
    def __init__(self, change: Change, key_guide: Image, fallback: Fallback) -> None:
        size = size_of(key_guide)
        looks = appearance(key_guide)
        self.colours = palette(looks, COLOURS)
        self.grid = SurfaceGrid(size, COLOURS)
        places = self.grid.locate(nearest_colour(looks, self.colours), pixel_grid(size))

        tint = change.tint[..., :3] + change.texture / lit(change.before, change.black)[..., None]
        gain, tint = (resize(change.uncropped(field), size) for field in (change.gain, tint))
        changed = shrink(grow((gain[..., 3] > 0).astype(np.float32), 2), 2)
        fields = np.dstack([gain, tint, changed])  # gain 0:3, coverage 3, tint 4:7, changed 7
        # A pixel on an edge mixes two surfaces, so it speaks for neither.
        purity = 1 / (1 + np.square(strongest(grow(looks, 1) - shrink(looks, 1))))
        self.stack = self.grid.gather(places, fields, purity, REACH)
        self.light = np.zeros((*self.grid.shape, 8), np.float32)
        if fallback == "nearby":
            sums = SurfaceGrid(size, 1).gather(self.grid.locate(0 * changed, pixel_grid(size)), fields, purity, REACH)
            self.light = sums[..., :8] / (sums[..., 8:] + 1e-12)
        elif fallback == "light" or changed.mean() > WHOLE_FRAME:
            self.light = self._shared(places, fields)

    def at(self, looks: Image, positions: Image) -> Image:
        """(N,7) gain, coverage and tint for (N,3) looks, as lit in the key, at (N,2) positions in it."""
        scores = colour_scores(looks, self.colours)
        rows, squared = np.arange(len(looks)), np.square(looks).sum(1)
        sums = read_stack(self.light, self.grid.locate(np.zeros(len(looks)), positions)) * LEAST_SUPPORT
        support = np.full(len(looks), LEAST_SUPPORT, np.float32)
        for _ in range(NEAREST):
            label = scores.argmin(1)
            likeness = np.exp(-np.minimum(1.6 * (scores[rows, label] + squared), 40))
            scores[rows, label] = np.inf
            found = read_stack(self.stack, self.grid.locate(label, positions)) * likeness[:, None]
            sums += found[:, :8]
            support += found[:, 8]
        # All or nothing: a few painted letters must not leave a smudge on the rest of their wall.
        changed = sums[:, 7] / support
        return sums[:, :7] * (ramp(changed, 0.35, 0.65) / np.maximum(sums[:, 7], 1e-12))[:, None]

    def _shared(self, places: Image, fields: Image) -> Image:
        """What most colours around each place have in common. Paint changes one colour; light changes them all."""
        sums = self.grid.gather(places, fields, np.ones(places.shape[:2], np.float32), {4: 1.0, 16: 0.3})
        sums = sums.reshape(COLOURS, *self.grid.shape, 9)
        means, votes = sums[..., :8] / (sums[..., 8:] + 1e-12), np.minimum(sums[..., 8], 0.004)
        gains = means[..., :3] + means[..., 4:7]
        shared = np.zeros((*self.grid.shape, 8), np.float32)
        for channel in range(3):
            order = gains[..., channel].argsort(0)
            tally = np.take_along_axis(votes, order, 0).cumsum(0)
            median = np.take_along_axis(order, (tally < tally[-1] / 2).sum(0)[None], 0)
            shared[..., channel] = np.take_along_axis(gains[..., channel], median, 0)[0]
        shared[..., 3], shared[..., 7] = np.minimum(10 * strongest(np.abs(shared[..., :3])), 1), 1
        return box(shared, 3)
