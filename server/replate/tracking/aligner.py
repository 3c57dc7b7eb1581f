"""Pull a frame's track back onto the key, and give each surface the steadiest motion that fits it."""

from dataclasses import dataclass

import cv2
import numpy as np

from replate.imaging import Image, box, pixel_grid, ramp, resize, sample, shrink, size_of
from replate.tracking.affine import surface_motion
from replate.tracking.appearance import distance, length
from replate.tracking.flow import likeness, nudge, optical_flow
from replate.tracking.guide import Guide
from replate.tracking.landmarks import Landmarks
from replate.tracking.motions import best_motion, unsmeared
from replate.tracking.move import Move
from replate.tracking.panelling import bent, panelled
from replate.tracking.panels import find_panels
from replate.tracking.planes import Planes, best_planes
from replate.tracking.strays import stray_shift
from replate.tracking.surfaces import SurfaceGrid, nearest_colour, palette
from replate.tracking.things import Things

COLOURS = 16
INERTIA = np.array([0.004, 0, 0.004], np.float32)  # the hold of a flat pixel on where it was


@dataclass(frozen=True)
class Alignment:
    source: Image
    rigid: Image  # the same without free-form motion
    planar: Image  # 0 or 1: where the first is a plane's
    on_panels: Image  # 0 or 1
    on_things: Image
    things: Things = ()

    @classmethod
    def unchanged(cls, source: Image) -> "Alignment":
        none = np.zeros_like(source[..., 0])
        return cls(source, source.copy(), none + 1, none, none)


class Aligner:
    def __init__(self, key: Guide) -> None:
        self.key, self.size, self.half_size, self.grid = key, key.size, key.half_size, pixel_grid(key.size)
        self.colours = palette(key.half_looks, COLOURS)
        self.key_labels = nearest_colour(key.half_looks, self.colours)
        self.surfaces = SurfaceGrid(self.half_size, COLOURS)
        self.panels, self.landmarks = find_panels(key), Landmarks(key)

    def surfaces_of(self, frame: Guide) -> tuple[Image, Image]:
        """At half size: each pixel's colour in the key's palette, and its place among the surfaces."""
        labels = nearest_colour(frame.half_looks, self.colours)
        return labels, self.surfaces.locate(labels, pixel_grid(self.half_size))

    def align(
        self, move: Move, source: Image, light: Image, trusted: Image, agreed: Image, labels: Image, places: Image
    ) -> Alignment:
        key, frame = self.key, move.frame
        source, agreed, match = self._refine(move, source, trusted, agreed, labels)
        trusted = trusted * unsmeared(source)
        at, half = source[::2, ::2].copy(), np.s_[::2, ::2, None]  # plenty for a fit
        hold = sample(key.hold, at) * (ramp(match[half], 0.3, 0.8) * agreed[half])
        hold += INERTIA * shrink(trusted, 1)[half]
        affine = self.grid + surface_motion(labels, COLOURS, source - self.grid, hold)
        lined_up, grip = self._lined_up(frame, source), frame.grip * shrink(trusted, 2)
        sure = Planes.of(source, grip * lined_up)
        planes = best_planes(sure, source, grip)
        best, rigid, planar = best_motion(key, frame, source, affine, planes, trusted, light, self.surfaces, places)

        on_panels, on_things = np.zeros((2, *planar.shape), np.uint8)
        if found := panelled(key, self.panels, move, sure):
            flat, on_panels = bent(*found, best, lined_up, frame)
            cv2.copyTo(flat, on_panels, best)
        planar = np.maximum(planar, on_panels)
        things = self.landmarks.things(move, source, match, agreed)
        things = tuple(thing for thing in things if not any(map(thing.moves_with, planes[:1])))
        for thing in things:
            if not thing.unseen and not thing.is_on_a_plane(best, planar):
                thing.lay(key, frame, light, best, planar, on_things)
        held = on_panels | on_things
        return Alignment(best, cv2.copyTo(best, held, rigid), np.maximum(planar, held), on_panels, on_things, things)

    def _refine(
        self, move: Move, source: Image, trusted: Image, agreed: Image, labels: Image
    ) -> tuple[Image, Image, Image]:
        """Pull the track back onto the key, so that errors do not add up. Also, where colour and texture agree."""
        frame = move.frame
        source = self.grid + cv2.merge([cv2.medianBlur(plane, 5) for plane in cv2.split(source - self.grid)])
        # A wider search finds a surface again after it was hidden; it is kept where it matches clearly better.
        half = self.half_size
        unmatched = (distance(frame.half_looks, self.colours[labels]) < 1.5) & (resize(trusted, half) < 0.5)
        shift, stray = stray_shift(
            self.surfaces, self.key_labels, labels, resize(source, half) / 2, resize(trusted, half) > 0.5, unmatched
        )
        start = cv2.copyTo(self.grid + 2 * resize(shift, self.size), resize(stray, self.size), source.copy())
        searched = flowed(start, optical_flow(frame.grey, sample(self.key.grey, start), roughly=True))
        match, found = self._match(frame, source), self._match(frame, searched)
        if move.was_still:  # flow drags still things after a passer
            still = self._match(frame, self.grid)
            cv2.copyTo(self.grid, (still > found).view(np.uint8), searched)
            found = np.maximum(found, still)
        better = found > np.maximum(match + 0.1, 0.5)
        cv2.copyTo(searched, better.view(np.uint8), source)
        agreed = np.maximum(agreed, better)
        source = flowed(source, nudge(frame.texture, sample(self.key.texture, source), shrink(agreed, 1)))
        return source, agreed, np.maximum(match, found * better)

    def _lined_up(self, frame: Guide, source: Image) -> Image:
        """A mask. Grain has corners too, but not the key's; and beside a tear, the match is that of the other side."""
        is_as_busy = sample(self.key.busyness, source) > 0.3 * frame.busyness
        is_alike = likeness(frame.texture, sample(self.key.texture, source), 11, 0.004) > 0.6
        return (is_as_busy & is_alike).view(np.uint8)

    def _match(self, frame: Guide, source: Image) -> Image:
        return box(likeness(frame.texture, sample(self.key.texture, source), 9, 0.02), 5)


def flowed(source: Image, flow: Image) -> Image:
    """The source of the point that each pixel flows to. Between two surfaces it is one's or the other's."""
    grid = pixel_grid(size_of(source))
    motion, to = source - grid, grid + flow
    blended, nearest = sample(motion, to), sample(motion, to, cv2.INTER_NEAREST)
    return to + cv2.copyTo(nearest, (length(blended - nearest) > 1).view(np.uint8), blended)
