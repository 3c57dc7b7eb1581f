"""Follow a key through a shot, one frame at a time, checking every frame against the key itself."""

import cv2
import numpy as np

from replate.imaging import Image, box, grow, pixel_grid, ramp, resize, sample, shrink, size_of
from replate.tracking.affine import surface_motion
from replate.tracking.appearance import distance, length
from replate.tracking.flow import follow, likeness, nudge, optical_flow
from replate.tracking.guide import Guide
from replate.tracking.light import coarse_size, light_change, shading
from replate.tracking.motions import best_motion, unsmeared
from replate.tracking.strays import stray_shift
from replate.tracking.surfaces import SurfaceGrid, nearest_colour, palette
from replate.tracking.track import Track

COLOURS = 16
CUT_SHARE = 0.4  # of the frame; if less can be found in its neighbour, there is a cut between them
FAINTEST_TEXTURE = 0.02
INERTIA = np.array([0.004, 0, 0.004], np.float32)  # the hold of a flat pixel on where it was


class Tracker:
    def __init__(self, key: Guide) -> None:
        self.key = key
        self.size, self.half_size = key.size, key.half_size
        self.grid = pixel_grid(self.size)
        self.colours = palette(key.half_looks, COLOURS)
        self.blank = np.abs(key.texture).max() < FAINTEST_TEXTURE
        self.key_labels = nearest_colour(key.half_looks, self.colours)
        self.surfaces = SurfaceGrid(self.half_size, COLOURS)

    def step(self, track: Track, previous: Guide, frame: Guide) -> Track:
        """The track of `frame`, given that of its neighbour on the key's side."""
        if track.lost:  # try the last place where the key was seen, in case that was a flash or a cutaway
            previous = Guide(sample(self.key.linear, track.source))
        # With nothing to follow, flow is only noise, and holding still is the best guess.
        flow = np.zeros_like(self.grid) if self.blank else optical_flow(frame.grey, previous.grey)
        difference = frame.looks - follow(previous.looks, flow)
        difference -= np.median(difference[::8, ::8], axis=(0, 1))
        if (length(resize(difference, coarse_size(self.size))) < 0.5).mean() < CUT_SHARE:
            return track.as_lost()

        source = _moved(track.source, flow)
        continuous = ramp(length(difference) - frame.slack, 1.2, 0.6)
        trusted = follow(track.visible, flow) * continuous
        labels = nearest_colour(frame.half_looks, self.colours)
        places = self.surfaces.locate(labels, pixel_grid(self.half_size))
        half_light = light_change(self.key, frame, source, trusted, self.surfaces, places)
        light = resize(half_light, self.size)
        trusted *= self._agreement(frame, source, light, held=trusted)

        planar = np.ones_like(trusted)
        if not self.blank:
            source, planar = self._align(frame, source, light, trusted, labels, places)

        visible = self._agreement(frame, source, light, held=trusted) * np.maximum(planar, shrink(unsmeared(source), 1))
        visible = ramp(box(visible, 3), 0.45, 0.95)
        visible = np.minimum(visible, grow(shrink(visible, 2), 3))  # a speck that agrees does so by chance
        return Track(source, visible, shading(self.key, frame, source, visible, light), half_light)

    def _align(
        self, frame: Guide, source: Image, light: Image, trusted: Image, labels: Image, places: Image
    ) -> tuple[Image, Image]:
        source = self._refine(frame, source, light, trusted, labels)
        trusted = trusted * unsmeared(source)
        matched = ramp(self._match(frame, source), 0.3, 0.8)
        hold = sample(self.key.hold, source) * (matched * self._agreement(frame, source, light, trusted))[..., None]
        hold += INERTIA * shrink(trusted, 1)[..., None]
        affine = self.grid + surface_motion(labels, COLOURS, source - self.grid, hold)
        return best_motion(self.key, frame, source, affine, trusted, light, self.surfaces, places)

    def _agreement(self, frame: Guide, source: Image, light: Image, held: Image) -> Image:
        """Whether the key shows the same thing. A point `held` from the last frame may have changed more."""
        warped = sample(self.key.layers, source)
        looks, expected = frame.looks - light, warped[..., :3]
        # Under a shadow, however deep, the texture still lines up.
        forgiven = np.maximum(ramp(shrink(likeness(frame.texture, warped[..., 3], 7, 0.02), 2), 0.3, 0.95), 0.3 * held)
        looks[..., 0] += forgiven * (expected[..., 0] - looks[..., 0])
        rougher = frame.roughness - sample(self.key.roughness, source)
        rougher = np.clip(0.8 * (rougher - np.median(rougher[::8, ::8])), -0.8, 0.8)  # alone, it may be only blur
        mismatch = (cv2.magnitude(distance(looks, expected), rougher) - frame.slack) / (1 + 0.15 * held)
        width, height = self.size
        inside = cv2.inRange(source, np.full(2, -0.75), np.array([width - 0.25, height - 0.25])) > 0
        agreement = ramp(mismatch, 1.5, 0.8) * inside
        if frame.occluder is not None and self.key.occluder is not None:
            agreement *= (1 - frame.occluder) * (1 - sample(self.key.occluder, source))
        return agreement

    def _refine(self, frame: Guide, source: Image, light: Image, trusted: Image, labels: Image) -> Image:
        """Pull the track back onto the key, so that small errors do not add up."""
        source = self.grid + cv2.merge([cv2.medianBlur(plane, 5) for plane in cv2.split(source - self.grid)])
        # A wider search finds a surface again after it was hidden; it is kept where it matches clearly better.
        half = self.half_size
        unmatched = (distance(frame.half_looks, self.colours[labels]) < 1.5) & (resize(trusted, half) < 0.5)
        shift, stray = stray_shift(
            self.surfaces, self.key_labels, labels, resize(source, half) / 2, resize(trusted, half) > 0.5, unmatched
        )
        start = cv2.copyTo(self.grid + 2 * resize(shift, self.size), resize(stray, self.size), source.copy())
        searched = _moved(start, optical_flow(frame.grey, sample(self.key.grey, start)))
        better = self._match(frame, searched) > np.maximum(self._match(frame, source) + 0.1, 0.5)
        cv2.copyTo(searched, better.view(np.uint8), source)
        weight = shrink(self._agreement(frame, source, light, held=trusted), 1)
        return _moved(source, nudge(frame.texture, sample(self.key.texture, source), weight))

    def _match(self, frame: Guide, source: Image) -> Image:
        return box(likeness(frame.texture, sample(self.key.texture, source), 9, 0.02), 5)


def _moved(source: Image, flow: Image) -> Image:
    """The source of the point that each pixel flows to. Between two surfaces it is one's or the other's."""
    grid = pixel_grid(size_of(source))
    motion, to = source - grid, grid + flow
    blended, nearest = sample(motion, to), sample(motion, to, cv2.INTER_NEAREST)
    return to + cv2.copyTo(nearest, (length(blended - nearest) > 1).view(np.uint8), blended)
