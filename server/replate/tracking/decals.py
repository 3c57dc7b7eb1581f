"""Lettering and pictures that a key draws on a plain surface. Any motion fits there, so the track may be a patchwork
that nobody would see, but for the tear that it makes in them. Each is given one smooth motion."""

from dataclasses import dataclass

import cv2
import numpy as np

from replate.imaging import Image, grow, labelled, pixel_grid, ramp, resize, sample, shrink, size_of, weighted_blur
from replate.tracking.appearance import length
from replate.tracking.bands import bounds
from replate.tracking.planes import moved_by
from replate.tracking.track import Track

MOST_DECALS, MOST_SAMPLES, FEWEST_SAMPLES = 8, 500, 16
DRAWN, PLAIN = 0.25, 0.8  # a step in the change; and in the plate, in looks
GAP, BREADTH = 6, 12  # pixels: between the letters of one word, and over which it may bend
# Pixels from its plane: a track that needs no help, that has a say, and that is too far off to be replaced.
EXACT, NEAR, FAR = 0.4, 4, (24, 16)
LEAST_AGREED = 0.6


@dataclass(frozen=True)
class Decals:
    numbers: Image  # (H,W) in the key, at the tracking size; 0 where there is none
    count: int

    @classmethod
    def of(cls, steps: Image, edges: Image) -> "Decals":
        drawn = ((steps > DRAWN) & (grow(edges, 1) < PLAIN)).view(np.uint8)
        count, parts = labelled(grow(shrink(grow(drawn, 1), 2), GAP + 1))
        largest = np.argsort(-np.bincount(parts.ravel())[1:])[:MOST_DECALS] + 1
        numbers = np.zeros(count, np.uint8)
        numbers[largest] = np.arange(len(largest)) + 1
        return cls(numbers[parts], len(largest))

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


def _plane(places: Image, sources: Image) -> Image | None:
    """None unless most of them lie near one, but not all on it."""
    if len(places) < FEWEST_SAMPLES:
        return None
    places, sources = (points[:: len(points) // MOST_SAMPLES + 1].copy() for points in (places, sources))
    plane, near = cv2.findHomography(places, sources, cv2.USAC_DEFAULT, NEAR, maxIters=200)
    if plane is None or near.mean() < LEAST_AGREED or (length(moved_by(plane, places) - sources) < EXACT).mean() > 0.99:
        return None
    return plane
