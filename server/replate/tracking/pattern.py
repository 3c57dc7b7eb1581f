"""Continue a key's new pattern behind what hid it, and past the frame's edge, from other parts of itself."""

from dataclasses import dataclass

import cv2
import numpy as np

from replate.imaging import (
    Image,
    blur,
    connected_to,
    grow,
    ramp,
    resize,
    sample,
    shrink,
    size_of,
    tripled,
    weighted_blur,
)
from replate.tracking.appearance import BLACK, appearance, contrast, distance, length
from replate.tracking.change import base
from replate.tracking.surfaces import SHADES

ACROSS = 220  # pixels that matches are sought at, at most
TILE, CONTEXT = 10, 13  # pixels filled at a time, and compared on each side of them
BORDER = 5 * TILE
PADDING = BORDER + CONTEXT + TILE
DONORS = 3
EDGE, FAINTEST = 0.9, 0.02  # in looks
# Of the frame, and of its surface, that a pattern covers. Lettering covers less, and must not be repeated.
LEAST_AREA, LEAST_SHARE = 0.05, 0.35


@dataclass(frozen=True)
class Pattern:
    colour: Image  # (3,) the look of the surface that it lies on
    field: Image  # (h,w,4): the change over the plate's times how sure it is; then how sure it is
    border: int

    def at(self, positions: Image) -> Image:
        return sample(self.field, positions + np.float32(self.border))


def belongs(looks: Image, colour: Image) -> Image:
    return ramp(distance(looks * SHADES[:3], colour * SHADES[:3]), 2.2, 1.4)


def continued(before: Image, after: Image) -> Pattern | None:
    """Both are well exposed, at the tracking size. None unless the key covers some surface with a pattern."""
    width, height = size_of(before)
    scale = -(-max(width, height) // ACROSS)
    small = (width // scale, height // scale)
    if min(small) < TILE + 2 * CONTEXT:
        return None
    before, after = (picture[: small[1] * scale, : small[0] * scale] for picture in (before, after))
    old, new = (appearance(resize(picture, small)) for picture in (before, after))
    plain = contrast(old, 1) < EDGE
    busy = _busier(old, new, plain)
    if busy.mean() < LEAST_AREA:
        return None
    colour = np.median(old[busy], axis=0)
    surface = connected_to(plain & (belongs(old, colour) > 0.5), shrink(busy.view(np.uint8), 1) > 0)
    if (busy & surface).mean() < max(LEAST_AREA, LEAST_SHARE * surface.mean()):
        return None
    known = resize(grow(surface.astype(np.float32), 1), size_of(before), cv2.INTER_NEAREST)
    known = shrink(known * (belongs(appearance(before), colour) > 0.5), 1)
    change = (after - before) / base(before, BLACK)
    return Pattern(colour, _Quilt(change, known, scale).filled(busy & surface), BORDER * scale) if known.any() else None


def _busier(old: Image, new: Image, plain: Image) -> Image:
    """Where the key has clearly more detail than the plate, away from the plate's edges."""
    weight = plain.astype(np.float32)
    was, now = (weighted_blur(length(side - weighted_blur(side, weight, 2)), weight, 3) for side in (old, new))
    return plain & (now > 1.4 * was + FAINTEST)


class _Quilt:
    """Fills tile by tile, outwards from what is known, from the places that look most like its context."""

    def __init__(self, change: Image, known: Image, scale: int) -> None:
        self.scale = scale
        self.given = np.pad(known, PADDING * scale)
        self.source = np.pad(change * tripled(known), [(PADDING * scale,) * 2] * 2 + [(0, 0)])
        self.change, self.sure = self.source.copy(), self.given.copy()
        values = change[known > 0]
        self.mean = values.mean(0)
        self.axis = np.linalg.eigh((values - self.mean).T @ (values - self.mean))[1][:, -1]
        self.tone, self.held = self._small(change, known)

    def _small(self, change: Image, sure: Image) -> tuple[Image, Image]:
        size = (sure.shape[1] // self.scale, sure.shape[0] // self.scale)
        held = resize(sure, size)
        return resize(((change - self.mean) @ self.axis) * sure, size) / (held + 1e-3), held

    def filled(self, surface: Image) -> Image:
        near = np.pad(surface.view(np.uint8), PADDING)
        away = cv2.distanceTransform(1 - near, cv2.DIST_L2, 3)
        self.usual = float(np.square(self.tone - blur(self.tone, 4))[surface].mean())
        tiles = [
            (away[y + TILE // 2, x + TILE // 2], y, x)
            for y in range(CONTEXT + TILE, away.shape[0] - CONTEXT - 2 * TILE, TILE)
            for x in range(CONTEXT + TILE, away.shape[1] - CONTEXT - 2 * TILE, TILE)
        ]
        for gap, y, x in sorted(tiles):
            if gap < BORDER and not self.given[self._area(y, x, 0)].all():
                self._fill(y, x)
        inner = (slice((CONTEXT + TILE) * self.scale, -(CONTEXT + TILE) * self.scale),) * 2
        sure = np.minimum(self.sure, blur(self.sure, 2 * self.scale) * 1.2)[inner]
        return cv2.merge([self.change[inner] * tripled(sure), sure])

    def _area(self, y: int, x: int, margin: int) -> tuple[slice, slice]:
        rows, columns = (slice((at - margin) * self.scale, (at + TILE + margin) * self.scale) for at in (y, x))
        return rows, columns

    def _fill(self, y: int, x: int) -> None:
        context, area = self._area(y, x, CONTEXT), self._area(y, x, 0)
        tone, held = self._small(self.change[context], self.sure[context])
        if held.mean() < 0.05:
            return
        weight = held * _BELL
        level = float((weight * tone).sum() / weight.sum())
        variance = float((weight * np.square(tone - level)).sum() / weight.sum()) + 1e-6
        if variance < 0.3 * self.usual:  # the pattern has ended before here
            return

        def across(image: Image, kernel: Image) -> Image:
            return cv2.filter2D(image, -1, kernel, anchor=(CONTEXT, CONTEXT), borderType=cv2.BORDER_CONSTANT)

        shown = self.held * self.tone
        overlap = across(self.held, weight)
        error = (
            across(shown * self.tone, weight)
            - 2 * across(shown, weight * tone)
            + across(self.held, weight * tone * tone)
        )
        # What cannot be compared counts as unrelated.
        error = (error / variance + weight.sum() - overlap) / weight.sum()
        error += 2 * (1 - cv2.blur(self.held, (TILE, TILE), anchor=(0, 0), borderType=cv2.BORDER_CONSTANT))
        donors, errors, shows = [], [], []
        for _ in range(DONORS):
            least, _, (u, v), _ = cv2.minMaxLoc(error)
            error[max(v - 2, 0) : v + 3, max(u - 2, 0) : u + 3] = 9
            donor = self._area(v + PADDING, u + PADDING, 0)
            donors.append(self.source[donor])
            shows.append(self.given[donor])
            errors.append(least)
        say = np.array(shows) * np.exp(-(np.array(errors, np.float32) - errors[0]) / 0.1)[:, None, None]
        total = say.sum(0)
        hole = (self.sure[area] == 0) & (total > 0)
        self.change[area][hole] = ((np.array(donors) * say[..., None]).sum(0) / (total[..., None] + 1e-30))[hole]
        trust = float((weight * held).sum() / weight.sum())
        self.sure[area][hole] = float(ramp(np.array(errors[0]), 1.2, 0.5)) * trust**0.3


_BELL = np.outer(*[cv2.getGaussianKernel(TILE + 2 * CONTEXT, 0.8 * CONTEXT, cv2.CV_32F)] * 2)
