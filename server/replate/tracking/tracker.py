"""Follow a key through a shot, one frame at a time, checking every frame against the key itself."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from replate.imaging import Image, Size, box, grow, pixel_grid, ramp, resize, sample, shrink, size_of, weighted_blur
from replate.tracking.appearance import UNITS, appearance, grey, length
from replate.tracking.flow import detail, follow, gradients, nudge, optical_flow
from replate.tracking.planes import corners, find_planes, plane_sources
from replate.tracking.surfaces import SurfaceGrid, nearest_colour, palette, read_stack
from replate.tracking.track import Track

COLOURS = 16
PLANE_BONUS = 0.03
CUT_SHARE = 0.4


@dataclass(frozen=True)
class Guide:
    """A frame at the tracking size."""

    linear: Image  # well exposed
    occluder: Image | None = None  # (H,W) 0..1, from the user's holdout

    @cached_property
    def looks(self) -> Image:
        return appearance(self.linear)

    @cached_property
    def grey(self) -> Image:
        return grey(self.looks)

    @cached_property
    def texture(self) -> Image:
        return detail(self.looks @ np.array([1, 0.04, -0.04], np.float32))

    @cached_property
    def layers(self) -> Image:
        """(H,W,4): looks and texture together, so that one warp moves both."""
        return np.dstack([self.looks, self.texture])

    @cached_property
    def slack(self) -> Image:
        """How far a pixel's look can move when the picture shifts by a fraction of a pixel."""
        return 0.25 * length(grow(self.looks, 1) - shrink(self.looks, 1))

    @cached_property
    def half(self) -> "Guide":
        width, height = size_of(self.linear)
        return Guide(resize(self.linear, (max(width // 2, 1), max(height // 2, 1))))


class Tracker:
    def __init__(self, key: Guide) -> None:
        self.key = key
        self.size = size_of(key.linear)
        self.half_size = size_of(key.half.linear)
        self.colours = palette(key.half.looks, COLOURS)
        self.surfaces = SurfaceGrid(self.half_size, COLOURS)

    def step(self, track: Track, previous: Guide, frame: Guide) -> Track:
        """The track of `frame`, given that of its neighbour on the key's side."""
        if track.lost:  # try the last place where the key was seen, in case that was a flash or a cutaway
            previous = Guide(sample(self.key.linear, track.source))
        flow = optical_flow(frame.grey, previous.grey)
        continuous = _continuity(frame, previous, flow)
        if _is_cut(frame, previous, flow):
            return track.as_lost()
        places = self.surfaces.locate(nearest_colour(frame.half.looks, self.colours), pixel_grid(self.half_size))

        source = pixel_grid(self.size) + flow + follow(track.source - pixel_grid(self.size), flow)
        trusted = follow(track.visible, flow) * continuous * self._plausible(source)
        light = self._light(frame, source, trusted)
        trusted *= self._agreement(frame, source, light)
        source = self._refine(frame, self._fill(source, trusted, places), light)
        source = self._prefer_planes(frame, source, trusted, light, places)

        visible = self._agreement(frame, source, light) * self._plausible(source)
        visible = ramp(box(visible, 3), 0.45, 0.95)
        return Track(source, visible, self._shading(frame, source, visible, light), light_map(light))

    def _light(self, frame: Guide, source: Image, trusted: Image) -> Image:
        """The broad change of light since the key, as a difference of looks."""
        small = coarse_size(self.size)
        difference = resize((frame.looks - sample(self.key.looks, source)) * trusted[..., None], small)
        weight = resize(trusted, small)
        difference /= weight[..., None] + 1e-4
        known = weight > 0.5
        overall = np.median(difference[known], axis=0) if known.any() else np.zeros(3, np.float32)
        weight = weight / (1 + length(difference - overall) ** 4)
        return resize(overall + weighted_blur(difference - overall, weight, 4, doubt=0.05), self.size)

    def _agreement(self, frame: Guide, source: Image, light: Image) -> Image:
        mismatch = length(frame.looks - light - sample(self.key.looks, source)) - frame.slack
        agreement = ramp(mismatch, 1.5, 0.8)
        if frame.occluder is not None and self.key.occluder is not None:
            agreement *= (1 - frame.occluder) * (1 - sample(self.key.occluder, source))
        return agreement

    def _plausible(self, source: Image) -> Image:
        """Zero outside the key, and where flow has smeared a few of its pixels over a newly revealed area."""
        x, y = cv2.split(source)
        width, height = self.size
        inside = (x > -0.75) & (x < width - 0.25) & (y > -0.75) & (y < height - 0.25)
        (xx, xy), (yx, yy) = gradients(x), gradients(y)
        area = xx * yy - xy * yx
        stretch = (xx * xx + xy * xy + yx * yx + yy * yy) / np.maximum(2 * area, 1e-4)  # 1 for a turn or a zoom
        return ramp(stretch, 2.6, 1.8) * inside

    def _fill(self, source: Image, trusted: Image, places: Image) -> Image:
        """Give each doubtful pixel the motion of trusted neighbours of its colour."""
        grid = pixel_grid(self.size)
        motion = source - grid
        weight = shrink(resize(trusted, self.half_size), 1)
        known = resize(motion, self.half_size)
        stack = self.surfaces.gather(places, known, weight, {1: 1, 3: 0.05, 9: 0.003})
        sums = read_stack(stack, places)
        broad = weighted_blur(known, weight, max(self.half_size) / 10, doubt=1e-9)
        filled = (sums[..., :2] + 1e-5 * broad) / (sums[..., 2:] + 1e-5)
        filled = resize(cv2.merge([cv2.medianBlur(plane, 5) for plane in cv2.split(filled)]), self.size)
        return grid + np.where(trusted[..., None] > 0.5, motion, filled)

    def _refine(self, frame: Guide, source: Image, light: Image) -> Image:
        """Pull the track back onto the key, so that small errors do not add up."""
        weight = shrink(self._agreement(frame, source, light) * self._plausible(source), 1)
        coarse = detail(resize(sample(self.key.layers[..., 0].copy(), source), self.half_size))
        step = nudge(
            detail(resize(frame.looks[..., 0].copy(), self.half_size)), coarse, resize(weight, self.half_size), 5, 0.01
        )
        source = _moved(source, 2 * resize(step, self.size))
        return _moved(source, nudge(frame.texture, sample(self.key.texture, source), weight, 5, 0.01))

    def _prefer_planes(self, frame: Guide, source: Image, trusted: Image, light: Image, places: Image) -> Image:
        x, y = corners(frame.texture, shrink(trusted, 2)).T
        planes = find_planes(pixel_grid(self.size)[y, x], source[y, x])
        candidates = [source, *(plane_sources(plane, self.size) for plane in planes)]
        target = frame.layers - np.dstack([light, np.zeros_like(trusted)])
        costs = np.dstack([self._cost(target, candidate) for candidate in candidates])
        costs[..., 0] = np.maximum(costs[..., 0], 1 - resize(self._plausible(source), self.half_size))
        # A flat patch fits any motion; the rest of its surface, out to its edges, tells which is right.
        stack = self.surfaces.gather(places, costs, np.ones(places.shape[:2], np.float32), {1.5: 1, 5: 1})
        sums = read_stack(stack, places)
        totals = cv2.blur(costs + sums[..., :-1] / (sums[..., -1:] + 1e-9), (5, 5)).reshape(costs.shape)
        totals[..., 0] += PLANE_BONUS
        choice = cv2.medianBlur(totals.argmin(-1).astype(np.uint8), 5)
        choice = cv2.resize(choice, self.size, interpolation=cv2.INTER_NEAREST)
        for number, candidate in enumerate(candidates[1:], 1):
            cv2.copyTo(candidate, (choice == number).view(np.uint8), source)
        self.choice = choice
        return source

    def _cost(self, target: Image, source: Image) -> Image:
        warped = cv2.remap(self.key.layers, source, None, cv2.INTER_LINEAR, borderValue=(99, 99, 99, 99))  # type: ignore[call-overload]
        cost = cv2.transform(cv2.absdiff(target, warped), np.array([[0.3, 0.3, 0.3, 5]], np.float32))
        return resize(np.minimum(cost, 1), self.half_size)

    def _shading(self, frame: Guide, source: Image, visible: Image, light: Image) -> Image:
        """Log of how much brighter each point is than in the key. The median keeps shadows and drops old texture."""
        broad = light[..., 0]
        local = frame.looks[..., 0] - sample(self.key.looks[..., 0].copy(), source) - broad
        return (broad + cv2.medianBlur(local * grow(visible, 1), 5)) * UNITS[0]


def coarse_size(size: Size) -> Size:
    scale = min(48 / max(size), 1)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def light_map(light: Image) -> Image:
    return resize(light, coarse_size(size_of(light)))


def _moved(source: Image, step: Image) -> Image:
    grid = pixel_grid(size_of(source))
    return grid + step + follow(source - grid, step)


def _continuity(frame: Guide, previous: Guide, flow: Image) -> Image:
    difference = frame.looks - follow(previous.looks, flow)
    difference -= np.median(difference[::8, ::8], axis=(0, 1))
    return ramp(length(difference) - frame.slack, 1.2, 0.6)


def _is_cut(frame: Guide, previous: Guide, flow: Image) -> bool:
    small = coarse_size(size_of(flow))
    difference = resize(frame.looks - follow(previous.looks, flow), small)
    difference -= np.median(difference, axis=(0, 1))
    return bool((length(difference) < 0.5).mean() < CUT_SHARE)
