"""Lettering and pictures that a key draws on a plain surface. Any motion fits there, so the track may be a patchwork
that nobody would see, but for the tear that it makes in them. Each is given one smooth motion."""

from dataclasses import dataclass

import cv2
import numpy as np

from replate.imaging import (
    Image,
    box,
    grow,
    labelled,
    picked,
    pixel_grid,
    put_back,
    ramp,
    resize,
    sample,
    shrink,
    size_of,
    weighted_blur,
)
from replate.tracking.appearance import appearance, contrast, length
from replate.tracking.bands import bounds
from replate.tracking.changed import Changed
from replate.tracking.planes import moved_by
from replate.tracking.specks import DRAWN
from replate.tracking.track import Track

MOST_DECALS, MOST_SAMPLES, FEWEST_SAMPLES = 8, 500, 16
FAINTEST, PLAIN = 0.7, 0.8  # in looks: a step in the change, and in the plate
GAP, BREADTH = 3, 12  # between the letters of one word, at half size; and the pixels over which it may bend
# Pixels from its plane: a track that needs no help, that has a say, and that is too far off to be replaced.
EXACT, NEAR, FAR = 0.4, 4, (24, 16)
RUN_ON = 27  # pixels across
LEAST_AGREED = 0.6


@dataclass(frozen=True)
class Decals:
    numbers: Image  # (H,W) in the key, at the tracking size; 0 where there is none
    count: int
    lines: Image  # a mask around what the key draws on plain surfaces, at half that size

    @classmethod
    def of(cls, key: Changed, marks: Image) -> "Decals":
        """The key is at half the tracking size, and its marks, as in specks.py, at the whole."""
        size, edges = size_of(marks), grow(key.edges, 1)
        steps = contrast(appearance(key.after) - key.looks, 1)
        drawn = resize((marks == DRAWN).view(np.uint8), size_of(steps), cv2.INTER_NEAREST)
        drawn &= (steps > FAINTEST + 1.5 * edges) & (edges < PLAIN)
        count, parts = labelled(grow(drawn, GAP))
        largest = np.argsort(-np.bincount(parts.ravel())[1:])[:MOST_DECALS] + 1
        numbers = np.zeros(count, np.uint8)
        numbers[largest] = np.arange(len(largest)) + 1
        return cls(resize(numbers[parts], size, cv2.INTER_NEAREST), len(largest), grow(drawn, 2))

    def on_lines(self, sources: Image) -> Image:
        return sample(self.lines, sources / np.float32(2), cv2.INTER_NEAREST)

    def smoothed(self, track: Track) -> Image:
        """The track's sources."""
        source = track.source
        if not self.count:
            return source
        shown = cv2.remap(self.numbers, source, None, cv2.INTER_NEAREST)
        some, grid = np.s_[::3, ::3], pixel_grid(size_of(source))
        for number in range(1, self.count + 1):
            seen = (shown[some] == number) & (track.visible[some] > 0.5)
            if (plane := _plane(grid[some][seen], track.source[some][seen])) is not None:
                source = source.copy()
                self._lay(number, plane, shown == number, track, source)
        return source

    def _lay(self, number: int, plane: Image, shown: Image, track: Track, source: Image) -> None:
        size = size_of(source)
        area = bounds(grow((shown & (track.visible > 0.5)).view(np.uint8), 2 * BREADTH), size)
        flat = moved_by(plane, pixel_grid(size)[area].copy())
        bend, on = track.source[area] - flat, (sample(self.numbers, flat, cv2.INTER_NEAREST) == number) | shown[area]
        # Texture that lines up with the key's knows better.
        firm = ramp(resize(track.history.match, size)[area], 0.5, 0.8) * track.visible[area]
        weight = on * firm * (length(bend) < NEAR)
        smooth = weighted_blur(bend, weight, BREADTH, doubt=0.1)
        taken = on * ramp(length(bend), *FAR) * (1 - shrink(firm, 3))
        source[area] += cv2.merge([taken] * 2) * (flat + smooth - source[area])


def run_on(source: Image, visible: Image, edited: Image, marks: Image) -> Image:
    """The edited surface keeps its motion a little way into what is hidden, such as an occluder's blurred edge, where
    a stray source would scatter what is drawn on it. `edited` and `marks` are in the key."""
    if marks.max() < DRAWN:
        return source
    sure = shrink(visible, 4) * sample(edited, source, cv2.INTER_NEAREST)
    weight, grid = box(sure, RUN_ON), pixel_grid(size_of(source))
    at = np.flatnonzero((visible < 1) & (weight > 0.02))
    motion = picked(box((source - grid) * cv2.merge([sure] * 2), RUN_ON), at) / weight.take(at)[:, None]
    followed, source = picked(grid, at) + motion, source.copy()
    is_drawn = np.maximum(*(sample(marks, one, cv2.INTER_NEAREST) for one in (followed, picked(source, at)))) == DRAWN
    put_back(source, at[is_drawn], followed[is_drawn])
    return source


def _plane(places: Image, sources: Image) -> Image | None:
    """None unless most of them lie near one, but not all on it."""
    if len(places) < FEWEST_SAMPLES:
        return None
    places, sources = (points[:: len(points) // MOST_SAMPLES + 1].copy() for points in (places, sources))
    plane, near = cv2.findHomography(places, sources, cv2.USAC_DEFAULT, NEAR, maxIters=200)
    if plane is None or near.mean() < LEAST_AGREED or (length(moved_by(plane, places) - sources) < EXACT).mean() > 0.99:
        return None
    return plane
