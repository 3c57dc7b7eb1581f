"""Small things that were found again. Flow loses them to their surroundings, so each is followed as a rigid card."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from replate.imaging import Image, box, connected_to, grow, pixel_grid, sample, shrink
from replate.tracking.appearance import distance, length
from replate.tracking.guide import Guide
from replate.tracking.planes import moved_by

FOUND, KEPT = 0.72, 0.62  # correlation with the key
SMALLEST, FLATTEST = 0.5, 0.7  # its scale, and one way over the other
SAME = 3  # pixels
REACH = 2.5  # radii that it may extend to
STEPS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 1e-3)


@dataclass(frozen=True, eq=False)
class Thing:
    centre: Image  # x, y in the key
    radius: int  # of the part that is compared
    pose: Image  # (2,3): from that part's own pixels, about its centre, to the frame
    correlation: float = 0.0
    unseen: int = 0  # frames

    def aligned(self, key: Guide, frame: Guide, least: float) -> Self | None:
        side, margin = 2 * self.radius + 1, self.radius // 2
        template = cv2.getRectSubPix(key.grey, (side, side), self.centre.tolist())
        around = sample(frame.grey, cv2.transform(_offsets(self.radius + margin), self.pose))
        start = np.array([[1, 0, margin], [0, 1, margin]], np.float32)
        try:
            _, warp = cv2.findTransformECC(template, around, start, cv2.MOTION_AFFINE, STEPS)
        except cv2.error:  # it does not converge
            return None
        shift = warp @ [self.radius, self.radius, 1] - self.radius - margin
        pose = self.pose @ np.vstack([np.column_stack([warp[:, :2], shift]), [0, 0, 1]])
        offsets = _offsets(self.radius)
        inside = length(offsets) <= self.radius
        was = sample(key.texture, offsets + self.centre.astype(np.float32))[inside]
        now = sample(frame.texture, cv2.transform(offsets, pose))[inside]
        correlation = was @ now / (length(was) * length(now) + 1e-3)
        most, fewest = np.linalg.svd(pose[:, :2], compute_uv=False)
        is_found = correlation > least and fewest > max(SMALLEST, FLATTEST * most)
        return replace(self, pose=pose, correlation=correlation, unseen=0) if is_found else None

    def followed(self, key: Guide, frame: Guide, flow: Image) -> Self:
        x, y = np.median(sample(flow, cv2.transform(_offsets(self.radius)[::3, ::3], self.pose)), axis=(0, 1))
        moved = replace(self, pose=self.pose - [[0, 0, x], [0, 0, y]])
        found = None if self.unseen else moved.aligned(key, frame, KEPT)
        return found or self.aligned(key, frame, FOUND) or replace(self, correlation=0.0, unseen=self.unseen + 1)

    def moves_with(self, plane: Image) -> bool:
        return bool(length(moved_by(plane, self.pose[:, 2].copy()) - self.centre) < SAME)

    def is_on_a_plane(self, source: Image, planar: Image) -> bool:
        offsets = _offsets(self.radius)[::3, ::3].copy()
        places = cv2.transform(offsets, self.pose)
        is_same = length(sample(source, places) - offsets - self.centre) < SAME
        return bool((sample(planar, places) * is_same).mean() > 0.5)

    def lay(self, key: Guide, frame: Guide, light: Image, source: Image, planar: Image, held: Image) -> None:
        """Writes its sources, and 1 in `held`, where it joins on to its middle and beats or matches `source`."""
        reach = REACH * self.radius * length(self.pose[:, 0])
        (left, top), (right, bottom) = np.clip(self.pose[:, 2] + [[-reach], [reach]], 0, frame.size).astype(int)
        if min(right - left, bottom - top) < 3:
            return
        area = np.s_[top:bottom, left:right]
        offsets = cv2.transform(pixel_grid(frame.size)[area].copy(), cv2.invertAffineTransform(self.pose))
        own, looks = offsets + self.centre.astype(np.float32), frame.looks[area] - light[area]
        misfit, other = (
            box(np.clip(distance(looks, sample(key.looks, at)) - frame.slack[area], 0, 3), 5)
            for at in (own, source[area].copy())
        )
        is_same = length(own - source[area]) < SAME
        fits = ((misfit < 1.2) & ((misfit < other - 0.4) | is_same)).view(np.uint8)
        mask = connected_to(shrink(grow(fits, 2), 2) > 0, length(offsets) < self.radius / 2)
        mask &= ~(is_same & (planar[area] > 0))  # a plane is known more exactly
        source[area][mask], held[area][mask] = own[mask], 1


Things = tuple[Thing, ...]


def _offsets(radius: int) -> Image:
    return np.dstack(np.meshgrid(*[np.arange(-radius, radius + 1, dtype=np.float32)] * 2))


def as_array(things: Things) -> Image:
    return np.array([[*one.centre, one.radius, one.unseen, *one.pose.ravel()] for one in things]).reshape(-1, 10)


def from_array(rows: Image) -> Things:
    return tuple(Thing(row[:2], int(row[2]), row[4:].reshape(2, 3), unseen=int(row[3])) for row in rows)
