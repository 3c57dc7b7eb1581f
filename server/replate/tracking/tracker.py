"""Follow a key through a shot, one frame at a time, checking every frame against the key itself."""

import cv2
import numpy as np

from replate.imaging import Image, box, grow, pixel_grid, ramp, resize, sample, shrink, size_of
from replate.tracking.affine import surface_motion
from replate.tracking.appearance import distance, length
from replate.tracking.flow import follow, likeness, nudge, optical_flow
from replate.tracking.guide import Guide
from replate.tracking.history import Step
from replate.tracking.light import coarse_size, light_change, shading
from replate.tracking.lineage import Looks
from replate.tracking.motions import best_motion, unsmeared
from replate.tracking.strangers import outlined, stranger_size, strangers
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

        chained = source = _moved(track.source, flow)
        since_before = length(difference) - frame.slack
        trusted = follow(track.visible, flow) * ramp(since_before, 1.2, 0.6)
        labels = nearest_colour(frame.half_looks, self.colours)
        places = self.surfaces.locate(labels, pixel_grid(self.half_size))
        half_light = light_change(self.key, frame, source, trusted, self.surfaces, places)
        light = resize(half_light, self.size)
        agreed, *_ = self._agreement(frame, source, light, held=trusted)
        trusted *= agreed

        rigid, planar = source.copy(), np.ones_like(trusted)
        if not self.blank:
            source, rigid, planar = self._align(frame, source, light, trusted, agreed, labels, places)

        visible, since_key, match = self._agreement(frame, source, light, held=trusted)
        visible *= np.maximum(planar, shrink(unsmeared(source), 1))
        small = stranger_size(self.size)
        before = follow(resize(track.stranger, small), resize(flow, small) * np.float32(small[0] / self.size[0]))
        stranger = strangers(frame.looks, before, since_before, since_key, visible)
        visible *= 1 - outlined(stranger, since_key)
        visible = ramp(box(visible, 3), 0.45, 0.95)
        visible = np.minimum(visible, grow(shrink(visible, 2), 3))  # a speck that agrees does so by chance
        source = cv2.copyTo(source, grow((visible > 0.5).view(np.uint8), 2), rigid)  # hidden, flow fits by chance
        half = self.half_size
        flow = resize(flow, half) / 2
        looks = Looks(
            frame.half_looks, follow(previous.half_looks, flow), frame.half_looks - half_light, self.key.half_looks
        )
        at, slip = (cv2.resize(source, half, interpolation=cv2.INTER_NEAREST) - 0.5) / 2, resize(source - chained, half)
        step = Step(flow, at, length(slip), resize(visible, half), resize(match, half).clip(0), looks)
        shade, rough = shading(self.key, frame, source, visible, light), resize(frame.roughness, half)
        return Track(source, visible, shade, half_light, rough, stranger, track.history.after(step))

    def _align(
        self, frame: Guide, source: Image, light: Image, trusted: Image, agreed: Image, labels: Image, places: Image
    ) -> tuple[Image, Image, Image]:
        source, agreed, match = self._refine(frame, source, trusted, agreed, labels)
        trusted = trusted * unsmeared(source)
        at, half = source[::2, ::2].copy(), np.s_[::2, ::2, None]  # plenty for a fit
        hold = sample(self.key.hold, at) * (ramp(match[half], 0.3, 0.8) * agreed[half])
        hold += INERTIA * shrink(trusted, 1)[half]
        affine = self.grid + surface_motion(labels, COLOURS, source - self.grid, hold)
        return best_motion(self.key, frame, source, affine, trusted, light, self.surfaces, places)

    def _agreement(self, frame: Guide, source: Image, light: Image, held: Image) -> tuple[Image, Image, Image]:
        """Whether the key shows the same thing; how far the look is from the key's unless their textures line up; and
        how well those do.

        A point `held` from the last frame may have changed more.
        """
        looks, expected = frame.looks - light, sample(self.key.looks, source)
        # Under a shadow, however deep, the texture still lines up.
        match = likeness(frame.texture, sample(self.key.texture, source), 7, 0.02)
        lined_up = ramp(shrink(match, 2), 0.3, 0.95)
        since_key = (length(looks - expected) - frame.slack) * (1 - lined_up)
        looks[..., 0] += np.maximum(lined_up, 0.3 * held) * (expected[..., 0] - looks[..., 0])
        rougher = frame.roughness - sample(self.key.roughness, source)
        rougher = np.clip(0.8 * (rougher - np.median(rougher[::8, ::8])), -0.8, 0.8)  # alone, it may be only blur
        mismatch = (cv2.magnitude(distance(looks, expected), rougher) - frame.slack) / (1 + 0.15 * held)
        width, height = self.size
        inside = cv2.inRange(source, np.full(2, -0.75), np.array([width - 0.25, height - 0.25])) > 0
        agreement = ramp(mismatch, 1.5, 0.8) * inside
        if frame.occluder is not None and self.key.occluder is not None:
            agreement *= (1 - frame.occluder) * (1 - sample(self.key.occluder, source))
        return agreement, since_key, match

    def _refine(
        self, frame: Guide, source: Image, trusted: Image, agreed: Image, labels: Image
    ) -> tuple[Image, Image, Image]:
        """Pull the track back onto the key, so that errors do not add up. Also, where colour and texture agree."""
        source = self.grid + cv2.merge([cv2.medianBlur(plane, 5) for plane in cv2.split(source - self.grid)])
        # A wider search finds a surface again after it was hidden; it is kept where it matches clearly better.
        half = self.half_size
        unmatched = (distance(frame.half_looks, self.colours[labels]) < 1.5) & (resize(trusted, half) < 0.5)
        shift, stray = stray_shift(
            self.surfaces, self.key_labels, labels, resize(source, half) / 2, resize(trusted, half) > 0.5, unmatched
        )
        start = cv2.copyTo(self.grid + 2 * resize(shift, self.size), resize(stray, self.size), source.copy())
        searched = _moved(start, optical_flow(frame.grey, sample(self.key.grey, start)))
        match, found = self._match(frame, source), self._match(frame, searched)
        better = found > np.maximum(match + 0.1, 0.5)
        cv2.copyTo(searched, better.view(np.uint8), source)
        agreed = np.maximum(agreed, better)
        source = _moved(source, nudge(frame.texture, sample(self.key.texture, source), shrink(agreed, 1)))
        return source, agreed, np.maximum(match, found * better)

    def _match(self, frame: Guide, source: Image) -> Image:
        return box(likeness(frame.texture, sample(self.key.texture, source), 9, 0.02), 5)


def _moved(source: Image, flow: Image) -> Image:
    """The source of the point that each pixel flows to. Between two surfaces it is one's or the other's."""
    grid = pixel_grid(size_of(source))
    motion, to = source - grid, grid + flow
    blended, nearest = sample(motion, to), sample(motion, to, cv2.INTER_NEAREST)
    return to + cv2.copyTo(nearest, (length(blended - nearest) > 1).view(np.uint8), blended)
