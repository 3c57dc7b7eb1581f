"""A blank sign, screen, table top or wall has no texture to track. Its outline says how the whole of it moves."""

import cv2
import numpy as np

from replate.imaging import Image, filled, grow, marked, pixel_grid, sample, shrink, size_of, within
from replate.tracking.appearance import length
from replate.tracking.guide import Guide
from replate.tracking.move import Move
from replate.tracking.outlines import FEWEST_EDGES, RIGID, SEARCH, Outline
from replate.tracking.planes import STILL, Planes, corner_cell, moved_by
from replate.tracking.ties import SLACK, Ties

MOST_PANELS, LEAST_AREA = 8, 0.006  # of the frame
ENCLOSED = 0.6  # the share of its hull that a panel's outline must run along to fix its motion alone
TEXTURED = 0.6  # the share of its cells that have a corner, from which it needs no outline
LEAST_FIT, OPEN_FIT, NEARLY, AS_WELL = 0.7, 0.8, 0.1, 0.015  # shares of the ties
ATTACHED = 0.8  # of the ties beside it; what slides behind it one way keeps half
UNFLAT = 0.05  # pixels that a real outline may miss its plane by, for each that the panel has changed shape by
MOST_LEAP, MOST_STRETCH = 6, 1.1  # in a frame: pixels, and one way over the other
LEAP_COST = 0.02  # for each pixel
HINGE, RIM, SMALLEST = 6, 3, 400  # pixels at half size

Leaps = list[tuple[Image, float]]


class Panel:
    """Its masks are at half the tracking size."""

    def __init__(self, key: Guide, area: Image) -> None:
        hull = cv2.approxPolyDP(cv2.convexHull(cv2.findNonZero(area)), 0.5, closed=True)[:, 0]
        self.area, self.vertices = area, 2 * hull.astype(np.float32)
        self.outline, share = Outline.of(key, area, self.vertices / 2)
        self.is_enclosed = share > ENCLOSED
        self.extent = grow(cv2.fillConvexPoly(np.zeros_like(area), hull, 1), RIM)
        # Texture near the outline may be attached to it, or lie behind it. Texture well inside is the panel's own.
        self.hinge = grow(marked(self.outline.points / 2, area.shape), HINGE)
        self.inner = shrink(filled(area), HINGE)
        self.face = shrink(area, RIM)
        self.plenty = TEXTURED * 4 * self.face.sum() / corner_cell(key.size) ** 2  # corners on it

    def plane(self, move: Move, planes: Planes) -> Image | None:
        """The homography from the frame to the key, if one explains the outline and the texture within it."""
        face, inner, hinged = (_at(mask, planes.sources) for mask in (self.face, self.inner, self.hinge))
        if face.sum() > self.plenty or (last := self._last_plane(move.before)) is None:
            return None
        followed = self.outline.followed(last, self.vertices, move)
        if followed is None and any(plane is STILL for plane in planes.found):  # it may have been dragged off
            followed = self.outline.followed(last := STILL, self.vertices, move)
        if followed is None:
            return None
        edges, start = followed
        own, beside = (Ties.both_ways(planes.corners[at], planes.sources[at]) for at in (inner, hinged))
        own += edges
        # A plane that more of the shot keeps is steadier, and settles what the outline leaves open.
        shared = [(plane, leap) for plane in planes.found if (leap := self._leap(start, plane)) < MOST_LEAP]
        if not self.is_enclosed:
            plane = _best(shared, own, beside, OPEN_FIT)
            return self._hinged(start, edges, beside) if plane is None else plane
        plane = self._fitted(start, shared, own, beside)
        slack = SLACK + UNFLAT * np.ptp(moved_by(plane, edges.points) - edges.points, axis=0).max()
        is_steady = _stretch(plane @ np.linalg.inv(last), self.vertices) < MOST_STRETCH
        return plane if is_steady and own.share(plane, slack) > LEAST_FIT else None

    def _hinged(self, start: Image, edges: Ties, beside: Ties) -> Image | None:
        """If all that it is attached to moves as one, whatever moves otherwise within it is passing by."""
        ties = edges + beside
        plane = ties.fitted(start, self.vertices, SEARCH, RIGID)
        if min(edges.share(plane), beside.share(plane)) < ATTACHED:
            return None
        return STILL if ties.share(STILL) > ties.share(plane) - AS_WELL else plane

    def _fitted(self, start: Image, shared: Leaps, own: Ties, beside: Ties) -> Image:
        # Rigidly first, so that a hidden side follows the others.
        plane = own.fitted(own.fitted(start, self.vertices, SEARCH, RIGID), self.vertices, SEARCH)
        if beside.share(plane, MOST_LEAP) < ATTACHED:
            return plane
        if (other := _best(shared, own, beside, own.share(plane) - NEARLY)) is not None:
            closer = own.fitted(other, self.vertices, SLACK)
            return closer if own.share(closer) > own.share(other) + AS_WELL else other
        joint = (own + beside).fitted(plane, self.vertices, MOST_LEAP)
        return joint if own.share(joint) > own.share(plane) - 2 * AS_WELL else plane

    def _last_plane(self, before: Image) -> Image | None:
        places, sources = (field[::8, ::8].reshape(-1, 2) for field in (pixel_grid(size_of(before)), before))
        if len(on := np.flatnonzero(_at(self.area, sources))) < 8:
            return None
        on = on[:: len(on) // 300 + 1]
        plane = cv2.findHomography(places[on], sources[on], cv2.USAC_FAST, 1.0, maxIters=100)[0]
        return None if plane is None or np.linalg.cond(plane) > 1e12 else plane

    def _leap(self, plane: Image, other: Image) -> float:
        """What lies behind a panel may keep its outline by chance, but seldom from where the panel was."""
        leaps = length(moved_by(other @ np.linalg.inv(plane), self.vertices) - self.vertices)
        return -MOST_LEAP if other is STILL else float(leaps.mean())


def find_panels(key: Guide) -> list[Panel]:
    areas = key.plain_areas
    counts = np.bincount(areas.ravel())
    counts[0] = 0
    largest = [
        label for label in np.argsort(-counts)[:MOST_PANELS] if counts[label] > max(LEAST_AREA * areas.size, SMALLEST)
    ]
    panels = [Panel(key, (areas == label).view(np.uint8)) for label in largest]
    return [panel for panel in panels if len(panel.outline.points) >= FEWEST_EDGES]


def _best(planes: Leaps, own: Ties, beside: Ties, least: float) -> Image | None:
    """One of the planes, which are given with how far each would make the panel leap."""
    merits = [
        (share + beside.share(plane) - LEAP_COST * leap, plane)
        for plane, leap in planes
        if (share := own.share(plane)) > least
    ]
    return max(merits, key=lambda merit: merit[0])[1] if merits else None


def _stretch(plane: Image, shape: Image) -> float:
    """How much more the plane scales the shape one way than the other."""
    before, after = (points - points.mean(0) for points in (shape, moved_by(plane, shape)))
    most, least = np.linalg.svd(np.linalg.lstsq(before, after)[0], compute_uv=False)
    return float(most / (least + 1e-9))


def _at(mask: Image, sources: Image) -> Image:
    return within(sources / 2, size_of(mask)) & (sample(mask, sources / 2, cv2.INTER_NEAREST) > 0)
