"""Follow a key through a shot, one frame at a time, checking every frame against the key itself."""

import cv2
import numpy as np

from replate.imaging import Image, Size, blur, box, grow, pixel_grid, ramp, resize, sample, shrink, size_of
from replate.tracking.affine import surface_motion
from replate.tracking.appearance import BRIGHTNESS_UNIT, distance, length
from replate.tracking.flow import follow, gradients, likeness, nudge, optical_flow
from replate.tracking.guide import Guide
from replate.tracking.planes import corners, find_planes, plane_sources
from replate.tracking.surfaces import Stack, SurfaceGrid, nearest_colour, palette
from replate.tracking.track import Track

COLOURS = 16
CUT_SHARE = 0.4  # of the frame; if less can be found in its neighbour, there is a cut between them
MOST_DRIFT = 2.0
INERTIA = np.array([0.004, 0, 0.004], np.float32)  # the hold of a flat pixel on where it was

# Choosing between motions. A cost is 0 for a perfect match with the key, and at most 1.
SURFACE_SAY = 2.0  # of the whole surface, against the pixel's own
PLANE_BONUS, FREE_MARGIN = 0.1, 0.04  # a freer motion always fits a little better, because it fits noise too
JUMP_COST, MOST_JUMP_COST = 0.04, 0.6  # for each pixel between a motion and the one that was followed


class Tracker:
    def __init__(self, key: Guide) -> None:
        self.key = key
        self.size, self.half_size = size_of(key.linear), key.half_size
        self.grid = pixel_grid(self.size)
        self.colours = palette(key.half_looks, COLOURS)
        self.surfaces = SurfaceGrid(self.half_size, COLOURS)

    def step(self, track: Track, previous: Guide, frame: Guide) -> Track:
        """The track of `frame`, given that of its neighbour on the key's side."""
        if track.lost:  # try the last place where the key was seen, in case that was a flash or a cutaway
            previous = Guide(sample(self.key.linear, track.source))
        flow = optical_flow(frame.grey, previous.grey)
        difference = frame.looks - follow(previous.looks, flow)
        difference -= np.median(difference[::8, ::8], axis=(0, 1))
        if (length(resize(difference, _coarse(self.size))) < 0.5).mean() < CUT_SHARE:
            return track.as_lost()

        source = _moved(track.source, flow)
        continuous = ramp(length(difference) - frame.slack, 1.2, 0.6)
        trusted = follow(track.visible, flow) * continuous
        labels = nearest_colour(frame.half_looks, self.colours)
        places = self.surfaces.locate(labels, pixel_grid(self.half_size))
        half_light = self._light(frame, source, trusted, places)
        light = resize(half_light, self.size)
        trusted *= self._agreement(frame, source, light, held=trusted)

        source = self._refine(frame, source, light, trusted)
        trusted *= _unsmeared(source)
        matched = ramp(self._match(frame, source), 0.3, 0.8)
        hold = sample(self.key.hold, source) * (matched * self._agreement(frame, source, light, trusted))[..., None]
        hold += INERTIA * shrink(trusted, 1)[..., None]
        affine = self.grid + surface_motion(labels, COLOURS, source - self.grid, hold)
        source, planar = self._choose(frame, source, affine, trusted, light, places)

        visible = self._agreement(frame, source, light, held=trusted) * np.maximum(
            planar, shrink(_unsmeared(source), 1)
        )
        visible = ramp(box(visible, 3), 0.45, 0.95)
        visible = np.minimum(visible, grow(shrink(visible, 2), 3))  # a speck that agrees does so by chance
        return Track(source, visible, self._shading(frame, source, visible, light), half_light)

    def _light(self, frame: Guide, source: Image, trusted: Image, places: Image) -> Image:
        """How looks have changed since the key, at half size: broadly with the light, then surface by surface."""
        half, small = self.half_size, _coarse(self.size)
        weight = resize(trusted, half)
        difference = resize((frame.looks - sample(self.key.looks, source)) * trusted[..., None], half)
        difference /= weight[..., None] + 1e-4
        known = weight[::4, ::4] > 0.5
        overall = np.median(difference[::4, ::4][known], axis=0) if known.any() else np.zeros(3, np.float32)
        difference -= overall
        usual = weight / (1 + length(difference) ** 4)
        broad = blur(resize(difference * usual[..., None], small), 4) / (
            blur(resize(usual, small), 4)[..., None] + 0.05
        )
        broad = resize(broad, half)
        # Sheen shifts as the view turns. Only a surface that is mostly tracked may drift, or an occluder could.
        terms = np.dstack([(difference - broad) * weight[..., None], weight])[::2, ::2]
        sums = Stack(self.surfaces.gather(places[::2, ::2], terms, np.ones_like(terms[..., 0]), {1.5: 1, 4: 0.5})).read(
            places
        )
        drift = sums[..., :3] / (sums[..., 3:4] + 1e-9) * ramp(sums[..., 3:4] / (sums[..., 4:] + 1e-9), 0.25, 0.5)
        # It changes brightness and saturation; another hue is another surface.
        hue = frame.half_looks[..., 1:] / (length(frame.half_looks[..., 1:]) + 1)[..., None]
        drift[..., 1:] = hue * (drift[..., 1] * hue[..., 0] + drift[..., 2] * hue[..., 1])[..., None]
        return overall + broad + drift / np.maximum(length(drift) / MOST_DRIFT, 1)[..., None]

    def _agreement(self, frame: Guide, source: Image, light: Image, held: Image) -> Image:
        """Whether the key shows the same thing. A point `held` from the last frame may have changed more."""
        warped = sample(self.key.layers, source)
        looks, expected = frame.looks - light, warped[..., :3]
        # Under a shadow, however deep, the texture still lines up.
        forgiven = np.maximum(ramp(shrink(likeness(frame.texture, warped[..., 3], 7, 0.02), 2), 0.3, 0.95), 0.3 * held)
        looks[..., 0] += forgiven * (expected[..., 0] - looks[..., 0])
        mismatch = (distance(looks, expected) - frame.slack) / (1 + 0.15 * held)
        width, height = self.size
        inside = cv2.inRange(source, np.full(2, -0.75), np.array([width - 0.25, height - 0.25])) > 0
        agreement = ramp(mismatch, 1.5, 0.8) * inside
        if frame.occluder is not None and self.key.occluder is not None:
            agreement *= (1 - frame.occluder) * (1 - sample(self.key.occluder, source))
        return agreement

    def _refine(self, frame: Guide, source: Image, light: Image, trusted: Image) -> Image:
        """Pull the track back onto the key, so that small errors do not add up."""
        source = self.grid + cv2.merge([cv2.medianBlur(plane, 5) for plane in cv2.split(source - self.grid)])
        # A wider search finds a surface again after it was hidden; it is kept where it matches clearly better.
        searched = _moved(source, optical_flow(frame.grey, sample(self.key.grey, source)))
        better = self._match(frame, searched) > np.maximum(self._match(frame, source) + 0.1, 0.5)
        cv2.copyTo(searched, better.view(np.uint8), source)
        weight = shrink(self._agreement(frame, source, light, held=trusted), 1)
        return _moved(source, nudge(frame.texture, sample(self.key.texture, source), weight))

    def _match(self, frame: Guide, source: Image) -> Image:
        return box(likeness(frame.texture, sample(self.key.texture, source), 9, 0.02), 5)

    def _choose(
        self, frame: Guide, source: Image, affine: Image, trusted: Image, light: Image, places: Image
    ) -> tuple[Image, Image]:
        """The best of free-form, affine and planar motion for each pixel, and a mask of where it is planar."""
        x, y = corners(frame.grip * shrink(trusted, 2)).T
        planes = [plane_sources(plane, self.size) for plane in find_planes(self.grid[y, x], source[y, x])]
        candidates, half = [source, affine, *planes], self.half_size
        target = frame.layers - cv2.merge([light, np.zeros_like(trusted)])
        costs = np.dstack([self._cost(target, candidate) for candidate in candidates])
        # A flat patch fits any motion; the texture and edges of the rest of its surface tell which is right.
        evidence = resize(frame.hold[..., 0] + frame.hold[..., 2], half)
        votes = (evidence + 0.03) * (resize(trusted, half) + 0.1)
        sums = Stack(self.surfaces.gather(places, costs[..., 1:], votes, {1.5: 1, 4: 1, 10: 1})).read(places)
        own = box(costs * evidence[..., None], 5)
        totals = own[..., 1:] + SURFACE_SAY * box(sums[..., :-1] / (sums[..., -1:] + 1e-9), 3).reshape(
            own[..., 1:].shape
        )
        followed = resize(affine, half)
        for number, plane in enumerate(planes, 1):
            jump = np.minimum(JUMP_COST * length(resize(plane, half) - followed), MOST_JUMP_COST)
            # Flow drifts with shadows on a flat surface, so the shot's main plane is the likeliest wherever it fits.
            totals[..., number] += jump / 4 - 2 * PLANE_BONUS if number == 1 else jump - PLANE_BONUS
        choice = cv2.medianBlur(totals.argmin(-1).astype(np.uint8) + 1, 5)
        best = np.take_along_axis(own, choice[..., None].astype(np.intp), -1)[..., 0]
        gain = box(best - own[..., 0], 3) * resize(_unsmeared(source), half)
        choice[grow(shrink(gain, 1), 1) > FREE_MARGIN] = 0
        choice = cv2.resize(choice, self.size, interpolation=cv2.INTER_NEAREST)
        for number, candidate in enumerate(candidates[1:], 1):
            cv2.copyTo(candidate, (choice == number).view(np.uint8), source)
        return source, (choice > 1).astype(np.float32)

    def _cost(self, target: Image, source: Image) -> Image:
        warped = cv2.remap(self.key.layers, source, None, cv2.INTER_LINEAR, borderValue=(99,) * 4)
        cost = cv2.transform(cv2.absdiff(target, warped), np.array([[0.12, 0.3, 0.3, 5]], np.float32))
        return resize(np.minimum(cost, 1), self.half_size)

    def _shading(self, frame: Guide, source: Image, visible: Image, light: Image) -> Image:
        """Log of how much brighter each point is than in the key. The median keeps shadows and drops old texture."""
        broad = light[..., 0]
        local = frame.looks[..., 0] - sample(self.key.looks[..., 0].copy(), source) - broad
        return (broad + cv2.medianBlur(local * grow(visible, 1), 5)) * BRIGHTNESS_UNIT


def _coarse(size: Size) -> Size:
    scale = min(48 / max(size), 1)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def _moved(source: Image, flow: Image) -> Image:
    """The source of the point that each pixel flows to. Between two surfaces it is one's or the other's."""
    grid = pixel_grid(size_of(source))
    motion, to = source - grid, grid + flow
    blended, nearest = sample(motion, to), sample(motion, to, cv2.INTER_NEAREST)
    return to + cv2.copyTo(nearest, (length(blended - nearest) > 1).view(np.uint8), blended)


def _unsmeared(source: Image) -> Image:
    """Zero where flow has stretched a few of the key's pixels over a newly revealed area, or torn."""
    (xx, xy), (yx, yy) = map(gradients, cv2.split(source))
    area = xx * yy - xy * yx
    area /= max(float(np.median(area[::8, ::8])), 1e-3)
    return ramp(area, 0.2, 0.4) * ramp(area, 5.0, 3.0)
