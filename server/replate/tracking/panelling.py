"""Give each plain area of a frame the motion of the panel that it shows."""

import cv2
import numpy as np

from replate.imaging import Image, box, grow, picked, pixel_grid, resize, sample, shrink, tripled, weighted_blur
from replate.tracking.appearance import distance, length
from replate.tracking.guide import Guide
from replate.tracking.move import Move
from replate.tracking.panels import RIM, Panel
from replate.tracking.planes import Planes, moved_by

LEAST_SHOWN = 0.3  # of an area, that the key must show as the panel
MOST_BEND, BREADTH = 3, 12  # pixels: off its plane, and over which that is spread


def panelled(key: Guide, panels: list[Panel], move: Move, planes: Planes) -> tuple[Image, Image] | None:
    """(H,W,2) sources, and a mask of the pixels that have one."""
    frame, areas = move.frame, move.frame.plain_areas
    posed = [(panel, plane) for panel in panels if (plane := panel.plane(move, planes)) is not None]
    if not posed:
        return None
    most = LEAST_SHOWN * np.bincount(areas.ravel())
    most[0] = np.inf
    source, held = pixel_grid(frame.size).copy(), np.zeros(frame.size[::-1], np.uint8)
    for panel, plane in posed:
        at = (moved_by(plane, 2 * pixel_grid(frame.half_size) + 0.5) - 0.5) / 2
        on = np.flatnonzero(cv2.remap(panel.area, at, None, cv2.INTER_NEAREST) > 0)[::3]  # plenty for a vote
        looks = picked(frame.half_looks, on) - picked(move.light, on)
        votes = 3 * np.bincount(
            areas.take(on), distance(looks, sample(key.half_looks, picked(at, on))) < 1.5, len(most)
        )
        # It runs on behind what hid it in the key, and past the key's edge.
        mask = (votes > most).view(np.uint8).take(areas) & sample(panel.extent, at, cv2.INTER_NEAREST)
        most = np.maximum(most, votes)
        if mask.any():
            pixels = _to_its_edges(mask, frame)
            source.reshape(-1, 2)[pixels] = moved_by(plane, picked(pixel_grid(frame.size), pixels))
            held.put(pixels, 1)
    return source, held


def bent(source: Image, held: Image, tracked: Image, lined_up: Image, frame: Guide) -> tuple[Image, Image]:
    """Texture well inside a panel may show that it bends, or that a part is something else. Near an edge it is the
    edge's, and would drag the panel after an occluder."""
    inner = resize(shrink((frame.plain_areas > 0).view(np.uint8), RIM), frame.size, cv2.INTER_NEAREST)
    own, bend = held & inner & shrink(lined_up, 2), tracked - source
    apart = own & (length(bend) > MOST_BEND)
    weight = (own > apart).astype(np.float32)
    bend = weighted_blur(bend, weight, BREADTH, doubt=0.15)
    return source + bend, held & (1 - grow(shrink(apart, 4), 4))


def _to_its_edges(mask: Image, frame: Guide) -> Image:
    """A plain area stops short of its edges. Flat indices at the tracking size, with those of its colour between."""
    weight = mask.astype(np.float32)
    colour, total = box(frame.half_looks * tripled(weight), 2 * RIM + 1), box(weight, 2 * RIM + 1)
    whole, near = (resize(one, frame.size, cv2.INTER_NEAREST) for one in (mask, grow(mask, RIM)))
    rim = np.flatnonzero(near > whole)
    at = picked(pixel_grid(frame.size), rim) // 2
    alike = distance(picked(frame.looks, rim), sample(colour, at) / (sample(total, at)[:, None] + 1e-6)) < 0.7
    return np.concatenate([np.flatnonzero(whole > 0), rim[alike]])
