"""Points on the outline of a plain surface, found from its inside, since what lies outside it may change."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from replate.imaging import Image, grow, sample, shrink, within
from replate.tracking.appearance import appearance, distance, length
from replate.tracking.guide import Guide
from replate.tracking.move import Move
from replate.tracking.planes import moved_by
from replate.tracking.surfaces import SHADES
from replate.tracking.ties import Ties

FEWEST_EDGES, MOST_EDGES = 12, 160
LEAST_FOUND, WHOLE = 0.3, 0.93  # of an outline
SEARCH, INSET = 14, 4  # pixels: on each side of where an edge should be, and from it to where its surface is pure
NARROWEST, WIDEST = 12, 0.2  # an occluder, in pixels and as a share of the frame
FAINTEST = 0.25  # in looks, across two pixels
RIGID = 0.15  # a stiffness, from one frame to the next
TURN = np.array([[0, -1], [1, 0]], np.float32)  # from a heading along the hull to its normal


@dataclass(frozen=True)
class Outline:
    points: Image  # (N,2) at the tracking size
    normals: Image  # (N,2) outwards
    inside: Image  # (N,3) the look on each side
    outside: Image

    @classmethod
    def of(cls, key: Guide, area: Image, hull: Image) -> tuple[Self, float]:
        """With the share of the hull that it runs along. A bite out of a surface is the outline of something before it.

        The area and its (N,2) convex hull are at half the tracking size.
        """
        sides = np.roll(hull, -1, 0) - hull
        ends = length(sides).cumsum()
        along = np.arange(0, ends[-1], max(ends[-1] / MOST_EDGES, 2), dtype=np.float32)
        side = np.searchsorted(ends, along, "right").clip(0, len(hull) - 1)
        heading = sides[side] / length(sides)[side, None]
        places, normals = hull[side] + sides[side] - (ends[side] - along)[:, None] * heading, heading @ TURN
        inside = sample(key.half_looks, places - normals)
        outline, found = cls(2 * places + 0.5 + 3 * normals, normals, inside, inside)._found_in(key)
        found &= (sample(grow(area, 1), places, cv2.INTER_NEAREST) > 0) & ~outline._runs_on(key)
        return outline._only(found), float(found.mean())

    def followed(self, last: Image, shape: Image, move: Move) -> tuple[Ties, Image] | None:
        """The parts that the frame shows, tied to the key; and the `last` plane as far as they have moved it."""
        was, shape = self._moved(back := np.linalg.inv(last)), moved_by(back, shape)
        shown = within(was.points, move.frame.size)
        if shown.sum() < FEWEST_EDGES:
            return None
        key, was = self._only(shown), was._only(shown)
        flow = sample(move.flow, was.points - sample(move.flow, was.points))
        shift = np.eye(3)
        shift[:2, 2] = np.median(flow, axis=0)
        flowed = Ties(was.points - flow, was.points, was.normals).fitted(shift, shape, SEARCH, RIGID)
        expected = was._moved(np.linalg.inv(flowed))
        light = sample(move.light, (expected.points - INSET * expected.normals) / 2)
        before, found_before = replace(was, inside=key.inside + light)._found_in(move.previous)
        now, found = replace(expected, inside=key.inside + light)._found_in(move.frame)
        found &= found_before
        if found.sum() < max(FEWEST_EDGES, LEAST_FOUND * len(found)):
            return None

        # Any four sides fit some plane, so an occluder's edge is known only by being new, and by moving on its own.
        as_in_key = distance(now.outside - light, key.outside) < 1
        beyond = (now.points + INSET * now.normals) * np.float32(move.stranger.shape[1] / move.flow.shape[1])
        lasting = (distance(now.outside, before.outside) < 2) & (as_in_key | (sample(move.stranger, beyond) < 0.5))
        ties = Ties(now.points, before.points, before.normals)
        moved = ties.only(found & (lasting | (found.mean() > WHOLE))).fitted(shift, shape, SEARCH, RIGID)
        found &= np.abs(ties.misses(moved)) < 2 + 2 * as_in_key
        return (Ties(now.points, key.points, key.normals).only(found), last @ moved) if found.any() else None

    def _only(self, kept: Image) -> Self:
        return type(self)(self.points[kept], self.normals[kept], self.inside[kept], self.outside[kept])

    def _moved(self, plane: Image) -> Self:
        points, ahead = moved_by(plane, self.points), moved_by(plane, self.points - self.normals @ TURN)
        return replace(self, points=points, normals=(ahead - points) @ TURN / (length(ahead - points)[:, None] + 1e-9))

    def _along(self, steps: Image) -> Image:
        return self.points[:, None] + steps[:, None].astype(np.float32) * self.normals[:, None]

    def _runs_on(self, key: Guide) -> Image:
        """Where the surface seems to come back a little further out: the edge is then an occluder's."""
        places = self._along(np.arange(NARROWEST, max(WIDEST * key.size[0], 2 * NARROWEST), 3)) / 2
        broad = cv2.remap(shrink((key.plain_areas > 0).view(np.uint8), 2), places, None, cv2.INTER_NEAREST) > 0
        return np.any(broad & (distance(sample(key.half_looks, places), self.inside[:, None]) < 0.7), axis=1)

    def _found_in(self, picture: Guide) -> tuple[Self, Image]:
        """Each point moved along its normal to its edge, and whether there is one."""
        steps, middle = np.arange(-SEARCH - INSET, SEARCH + INSET + 1, dtype=np.float32), np.s_[INSET:-INSET]
        profiles = sample(picture.calm, self._along(steps))
        looks = appearance(profiles)
        rise = length(np.roll(looks, -1, 1) - np.roll(looks, 1, 1))[:, middle]
        unlike = distance(looks[:, : -2 * INSET] * SHADES[:3], self.inside[:, None] * SHADES[:3])
        unlike /= 1 + 0.2 * rise  # a blurred edge is still mixed there
        merit = np.sqrt(np.minimum(rise, 4)) * np.exp(-np.square(unlike) - np.square(steps[middle] / (2 * SEARCH)))
        rows, best = np.arange(len(merit)), merit.argmax(1)
        # Light mixes linearly, so the middle of an edge is the same before any background.
        near = best[:, None] + np.arange(INSET - 3, INSET + 3)
        slope = np.square(length(np.diff(profiles, axis=1)))[rows[:, None], near] + 1e-20
        points = self.points + ((slope * (steps[near] + 0.5)).sum(1) / slope.sum(1))[:, None] * self.normals
        found = (rise[rows, best] > FAINTEST + 2 * np.median(rise[:, :3])) & (unlike[rows, best] < 1)
        found &= within(points, picture.size, 3)
        return replace(self, points=points, outside=looks[rows, best + INSET + 3]), found
