"""Things of the edited surface's colour that cannot be part of it: they stand apart, and it is all accounted for.

Everything here is at half the tracking size.
"""

import cv2
import numpy as np

from replate.imaging import Image, filled, grow, labelled, marked, nearest_pixels, sample, shrink

MARGIN, NECK, SMALLEST = 3, 4, 30  # pixels
MOST_JOINED, LEAST_ACCOUNTED, LEAST_KNOWN = 0.03, 0.4, 0.4


class Twins:
    def __init__(self, strong: Image) -> None:
        self.edited = (strong > 0.5).view(np.uint8)
        # An edit that reaches the key's edge may run on beyond it.
        self.extent = _hull(self.edited)
        self.extent *= self.extent[[0, -1]].any() or self.extent[:, [0, -1]].any()

    def among(
        self, alike: Image, visible: Image, match: Image, stranger: Image, source: Image, forebear: Image
    ) -> Image:
        """A mask. `alike` is one of the pixels in doubt that have the edited surface's colour."""
        is_seen, twins = visible > 0.5, np.zeros(alike.shape, np.uint8)
        edited = is_seen & _at(self.edited, source)
        if alike.sum() < SMALLEST:
            return twins
        alike = shrink(grow((alike | edited).view(np.uint8), 1), 1)
        copies = self._copies(alike, edited, match, source)
        edited &= ~copies
        beyond = copies | ((_hull(edited.view(np.uint8)) == 0) & ~_at(self.extent, source))
        if (alike & beyond).sum() < SMALLEST:
            return twins
        claimed = grow(marked(source[edited], self.edited.shape), 1) & self.edited
        is_accounted = claimed.sum() > LEAST_ACCOUNTED * self.edited.sum()
        surplus = np.where(_at(self.edited, forebear), _at(claimed, forebear), is_accounted)
        # A newcomer is also judged by itself, since it may touch the edited surface.
        for mask in (alike & ~copies, alike & (stranger > 0.5), copies.view(np.uint8)):
            twins |= _standing_apart(filled(mask), is_seen, edited, beyond, surplus)
        return grow(twins, 2) & ~edited

    def _copies(self, alike: Image, edited: Image, match: Image, source: Image) -> Image:
        """A twin that has crossed the edited surface may leave with its track. The true one is the better match."""
        count, blobs = labelled(shrink(alike, NECK))
        blobs = _grown(blobs, NECK + 1) * alike
        blob, places = blobs[edited], nearest_pixels(source[edited], self.edited.shape)
        merit = np.bincount(blob, match[edited] + 0.1, count).astype(np.float32)
        best = np.zeros(self.edited.shape, np.float32)
        np.maximum.at(best, places, merit[blob])
        outdone = best[places] > 2 * merit[blob]
        return (np.bincount(blob, outdone - 0.7, count) > 0)[blobs] & (blobs > 0)


def _standing_apart(mask: Image, is_seen: Image, edited: Image, beyond: Image, surplus: Image) -> Image:
    """The mask's parts that hold none of the edited surface, and are mostly beyond it and surplus to it."""
    count, blobs = labelled(mask)
    inside, rim = mask > 0, (grow(mask, 5) > grow(mask, 2)) & ~edited
    size, joined, outside, spare = (
        np.bincount(blobs[inside], one[inside], count) for one in (inside, edited, beyond, surplus)
    )
    # A gap in something unknown may show the edited surface behind it.
    is_known = np.bincount(_grown(blobs, 5)[rim], is_seen[rim] - LEAST_KNOWN, count) > 0
    is_apart = (joined < MOST_JOINED * size) & (2 * np.minimum(outside, spare) > size)
    return (is_known & is_apart & (size > SMALLEST))[blobs]


def _grown(blobs: Image, radius: int) -> Image:
    return grow(blobs.astype(np.float32), radius).astype(np.intp)


def _hull(mask: Image) -> Image:
    hull = np.zeros_like(mask)
    return grow(cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(mask)), 1), MARGIN) if mask.any() else hull


def _at(mask: Image, positions: Image) -> Image:
    return sample(mask, positions, cv2.INTER_NEAREST) > 0
