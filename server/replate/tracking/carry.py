"""Lay a key's change on another frame, at the plate's full size."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from replate.imaging import Image, Size, box, connected_to, grow, pixel_grid, ramp, resize, sample, shrink, size_of
from replate.tracking.appearance import appearance, length
from replate.tracking.change import Change, lit
from replate.tracking.edges import Pixels, unmix
from replate.tracking.grain import grain
from replate.tracking.spread import Fallback, Spread
from replate.tracking.track import Track, guide_size

BAND_PIXELS = 250_000  # work in bands, so that memory does not follow the plate's size
BAND_OVERLAP = 8


@dataclass
class Carried:
    difference: Image  # (H,W,3) to add to the plate; exactly 0 outside the edit's region
    coverage: Image  # (H,W)
    seen: Image  # (h,w) at the tracking size: the key shows this point

    @classmethod
    def nothing(cls, size: Size, seen: Image) -> "Carried":
        return cls(np.zeros((*size[::-1], 3), np.float32), np.zeros(size[::-1], np.float32), seen)


class Carrier:
    def __init__(self, change: Change, key_plate: Image, exposure: float, fallback: Fallback = "auto") -> None:
        """The change may be of the plate or of one of its passes; the plate tells surfaces apart either way."""
        self.change, self.key_plate, self.exposure = change, key_plate, exposure
        size = guide_size(change.size)
        self.spread = Spread(change, resize(key_plate, size) * self.exposure, fallback)
        self.covered = resize(change.coverage(), size)
        self.reach = grow((self.covered > 0).astype(np.float32), 2)
        self.textured = bool(change.tint[..., 3].any())

    def tracked_coverage(self, track: Track) -> Image:
        return sample(self.covered, track.source) * track.visible

    def carry(self, pixels: Image, plate: Image, track: Track) -> Carried:
        carried, size = Carried.nothing(size_of(plate), track.visible), size_of(track.visible)
        light = resize(track.light, size)
        looks = appearance(resize(plate, size) * self.exposure) - light
        joined = _joined(looks, sample(self.covered, track.source), track.visible)
        active = self._active(looks, track, joined)
        motion = (track.source - pixel_grid(size)) * self._scale(track)
        trust = cv2.merge([shrink(track.visible, 1), grow(track.visible, 2), track.shading, joined])
        for area, keep in _bands(active, size_of(plate)):
            fields = (_enlarged(field, size_of(plate), area) for field in (motion, trust, light))
            difference, coverage = self._band(pixels[area], plate[area], area, track, *fields)
            inside = (_enlarged(active, size_of(plate), area)[keep] > 0).view(np.uint8)
            cv2.copyTo(difference[keep], inside, carried.difference[area][keep])
            cv2.copyTo(coverage[keep], inside, carried.coverage[area][keep])
        return carried

    def _active(self, looks: Image, track: Track, joined: Image) -> Image:
        """(h,w) at the tracking size: where the change may fall."""
        tracked = (sample(self.reach, track.source) > 0) & (grow(track.visible, 2) > 0)
        hidden = np.zeros_like(tracked)
        hidden[::2, ::2] = shrink(track.visible, 2)[::2, ::2] < 1
        spread = np.zeros(hidden.shape, np.float32)
        spread[hidden] = self.spread.at(looks[hidden], track.source[hidden], joined[hidden])[:, 3]
        spread = grow(spread, 1)
        # A faint speck away from the rest of the change is a mismatch.
        covered = np.maximum(spread, self.tracked_coverage(track))
        solid = (covered > 0.3) | (box((covered > 0).astype(np.float32), 5) > 0.7)
        return grow(connected_to(tracked | (spread > 0), solid).view(np.uint8), 1)

    def _scale(self, track: Track) -> Image:
        return np.divide(self.change.size, size_of(track.source), dtype=np.float32)

    def _band(
        self,
        pixels: Image,
        plate: Image,
        area: tuple[slice, slice],
        track: Track,
        motion: Image,
        trust: Image,
        light: Image,
    ) -> tuple[Image, Image]:
        change = self.change
        source = pixel_grid(change.size)[area] + motion
        at = source - np.array(change.origin, np.float32)
        brightness = lit(pixels, change.black)[..., None]
        gain, tint = sample(change.gain, at), sample(change.tint, at)
        difference = gain[..., :3] * pixels + tint[..., :3] * brightness
        visible, maybe, shading, joined = cv2.split(trust)
        if self.textured:
            texture = sample(change.texture, at, cv2.INTER_CUBIC) * np.exp(shading)[..., None]
            texture *= tint[..., 3:] > 0  # the sharper filter rings further than the change reaches
            noise = grain(pixels, sample(change.before, at), visible, change.black)
            difference += texture * (1 + noise)
        coverage = gain[..., 3].copy()

        # On the rim of what the key shows, each full-size pixel decides for itself.
        def looks_and_mismatch(where: Pixels) -> tuple[Image, Image]:
            looks = appearance(plate[where] * self.exposure) - light[where]
            return looks, length(looks - appearance(sample(self.key_plate, source[where]) * self.exposure))

        doubtful = np.nonzero(visible < 1)
        looks, mismatch = looks_and_mismatch(doubtful)
        seen = np.maximum(visible[doubtful] * ramp(mismatch, 4.0, 2.0), maybe[doubtful] * ramp(mismatch, 1.0, 0.5))
        spread = self.spread.at(looks, (source[doubtful] + 0.5) / self._scale(track) - 0.5, joined[doubtful])
        guessed = spread[:, :3] * pixels[doubtful] + spread[:, 4:] * brightness[doubtful]
        difference[doubtful] = guessed + seen[:, None] * (difference[doubtful] - guessed)
        coverage[doubtful] = spread[:, 3] + seen * (coverage[doubtful] - spread[:, 3])

        radius = round(1 + self._scale(track)[0])
        outline = np.nonzero(grow(coverage, radius) - shrink(coverage, radius) > 0.4)
        doubt = np.maximum(ramp(looks_and_mismatch(outline)[1], 0.15, 0.5), 1 - maybe[outline])
        unmix(pixels, plate, difference, coverage, outline, doubt, self.exposure, radius)
        return difference, coverage


def _joined(looks: Image, covered: Image, visible: Image) -> Image:
    """1 where a hidden point runs on from an edited surface with no edge between them, -1 from an unedited one."""
    seen = shrink(visible, 1) > 0.9
    markers = (seen & (grow(covered, 2) < 0.5)) + 2 * (seen & (shrink(covered, 2) > 0.5))
    picture = np.clip(looks * np.array([6, 12, 12], np.float32) + 128, 0, 255).astype(np.uint8)
    # The flood leaves out a border of one pixel.
    padded = (
        cv2.copyMakeBorder(image, 1, 1, 1, 1, cv2.BORDER_REPLICATE) for image in (picture, markers.astype(np.int32))
    )
    flooded = cv2.watershed(*padded)[1:-1, 1:-1]
    return box((flooded == 2).astype(np.float32) - (flooded == 1), 3)


def _bands(active: Image, size: Size) -> Iterator[tuple[tuple[slice, slice], slice]]:
    """Full-size rectangles over the active pixels, each with the rows of it that are clear of its cut edges."""
    (width, height), (columns, rows) = size, size_of(active)
    tall = max(BAND_PIXELS // width, 16)
    for top in range(0, height, tall):
        x, y, across, down = cv2.boundingRect(active[top * rows // height : -(-(top + tall) * rows // height)])
        if across:
            y += top * rows // height
            first, last = max(top, y * height // rows), min(top + tall, -(-(y + down) * height // rows), height)
            start = max(first - BAND_OVERLAP, 0)
            span = slice(x * width // columns, -(-(x + across) * width // columns))
            yield (slice(start, min(last + BAND_OVERLAP, height)), span), slice(first - start, last - start)


def _enlarged(field: Image, size: Size, area: tuple[slice, slice]) -> Image:
    """One rectangle of the field resized to `size`."""
    if size == size_of(field):
        return field[area]
    (rows, columns), (sx, sy) = area, np.divide(size_of(field), size)
    matrix = np.array([[sx, 0, (columns.start + 0.5) * sx - 0.5], [0, sy, (rows.start + 0.5) * sy - 0.5]])
    shape = (columns.stop - columns.start, rows.stop - rows.start)
    return cv2.warpAffine(
        field, matrix, shape, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=cv2.BORDER_REPLICATE
    )
