"""Find a marked thing again after it was moved or turned out of sight, by corners that nothing else accounts for."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from replate.imaging import Image, box, grow, marked, sample
from replate.tracking.appearance import length
from replate.tracking.guide import TONE, Guide
from replate.tracking.move import Move
from replate.tracking.things import FOUND, Thing, Things

MOST_THINGS, PATIENCE = 12, 60  # frames for which a hidden one is looked for where it was
MOST_MARKS, MOST_MATCHES, MOST_GUESSES = 1500, 300, 5  # in a frame
FEWEST, ENOUGH = 4, 10  # marks of one thing
LEAST_GRIP, COLOUR_SAY, MOST_AGREED = 8, 0.12, 0.4
SPAN, RADII = 36, (15, 24)  # pixels: between one thing's marks, and around their middle
MOST_LEAP = 0.2  # of the frame's width; a match from further off may well be a twin
SCALES = 0.6, 1.7
RINGS = np.outer([2, 4.5, 7, 10], np.exp(2j * np.pi * np.arange(12) / 12)).ravel().astype(np.complex64)


@dataclass(frozen=True)
class Marks:
    points: Image  # (N,2)
    angles: Image
    codes: Image  # (N,C): the texture around each, turned by its angle, and its colour

    @classmethod
    def of(cls, picture: Guide, strength: Image, most: int | None = None) -> Self:
        at = np.flatnonzero((strength >= grow(strength, 1)) & (strength > LEAST_GRIP))
        at = at[np.argsort(-strength.take(at))[:most]]
        points = np.stack(np.divmod(at, picture.size[0])[::-1], -1).astype(np.float32)

        def around(plane: Image, offsets: Image) -> Image:
            places = points[:, None] + np.stack([offsets.real, offsets.imag], -1)
            return sample(plane, places.reshape(-1, 2)).reshape(len(points), len(RINGS), *plane.shape[2:])

        angles = np.angle(around(picture.tone, RINGS) @ (RINGS / np.abs(RINGS) ** 2))
        looks = around(picture.looks, RINGS * np.exp(1j * angles)[:, None])
        patches = looks @ TONE
        patches -= patches.mean(1, keepdims=True)
        return cls(points, angles, np.hstack([patches / (length(patches)[:, None] + 0.5), COLOUR_SAY * looks.mean(1)]))


class Landmarks:
    def __init__(self, key: Guide) -> None:
        self.key, self.marks = key, Marks.of(key, key.grip)

    def things(self, move: Move, source: Image, match: Image, agreed: Image) -> Things:
        """Those of the last frame as they are now, and any new ones."""
        frame = move.frame
        things = [one for thing in move.things if (one := thing.followed(self.key, frame, move.flow)).unseen < PATIENCE]
        # Where colours still agree, a card would only fight the track, and flicker.
        lost = (match < 0.5) & (box(agreed, 2 * RADII[0] + 1) < MOST_AGREED)
        for guess in self._guesses(self._missing(things, source, match), frame, source, lost):
            alike = [one for one in things if length(one.centre - guess.centre) < one.radius + guess.radius / 2]
            at = guess.pose[None, :, 2].astype(np.float32)
            leaps = np.vstack(
                [at - guess.centre, sample(source, at) - guess.centre, *(one.pose[:, 2] - at for one in alike)]
            )
            least = max([FOUND, *(one.correlation + 0.03 for one in alike)])
            if length(leaps).min() < MOST_LEAP * frame.size[0] and (found := guess.aligned(self.key, frame, least)):
                things = [found, *(one for one in things if one not in alike)]
        return tuple(sorted(things, key=lambda one: one.unseen)[:MOST_THINGS])

    def _missing(self, things: list[Thing], source: Image, match: Image) -> Image:
        """Indices of the key's marks that no part of the frame lines up with."""
        claimed = marked(source[::2, ::2][match[::2, ::2] > 0.7], match.shape)
        for thing in things:  # it may have a better match elsewhere
            cv2.circle(claimed, thing.centre.astype(int).tolist(), 2 * thing.radius, 0, cv2.FILLED)
        return np.flatnonzero(sample(grow(claimed, 2), self.marks.points, cv2.INTER_NEAREST) == 0)

    def _guesses(self, missing: Image, frame: Guide, source: Image, lost: Image) -> Iterator[Thing]:
        if len(missing) < FEWEST:
            return
        key, seen = self.marks, Marks.of(frame, frame.grip * lost, MOST_MARKS)
        here, there = _nearest(seen.codes, key.codes[missing])
        there = missing[there]
        news = np.flatnonzero(length(sample(source, seen.points[here]) - key.points[there]) > 4)[:MOST_MATCHES]
        here, there = here[news], there[news]
        for group in _groups(seen.points[here], key.points[there], key.angles[there] - seen.angles[here]):
            members, points, sources = here[group][:ENOUGH], seen.points[here[group]], key.points[there[group]]
            # A repeating pattern matches everywhere, so the best match in all of the key must be this one.
            order, best = _nearest(seen.codes[members], key.codes)
            if (length(key.points[best] - sources[order]) < 4).sum() < max(FEWEST - 1, len(members) / 2):
                continue
            centre = sources.mean(0)
            pose, _ = cv2.estimateAffinePartial2D(sources - centre, points, ransacReprojThreshold=2)
            if pose is not None and SCALES[0] < length(pose[:, 0]) < SCALES[1]:
                yield Thing(centre, int(np.clip(length(sources - centre).mean() + 2, *RADII)), pose)


def _nearest(codes: Image, others: Image) -> tuple[Image, Image]:
    """Indices into each, the closest pairs first."""
    merits = codes @ others.T
    merits -= np.einsum("nc,nc->n", others, others) / 2
    best = merits.argmax(1)
    order = length(codes - others[best]).argsort()
    return order, best[order]


def _groups(points: Image, sources: Image, turns: Image) -> Iterator[Image]:
    """Masks of neighbouring matches that move together, the largest first."""
    here, there = (xy.view(np.complex64).T - xy.view(np.complex64) for xy in (points, sources))
    apart = np.abs(here)
    agree = (np.abs(here * np.exp(1j * turns)[:, None] - there) < 3 + 0.3 * apart) & (apart < SPAN)
    agree &= np.cos(turns - turns[:, None]) > 0.8
    for _ in range(MOST_GUESSES):
        if len(agree) < FEWEST or (group := agree[agree.sum(1).argmax()].copy()).sum() < FEWEST:
            return
        yield group
        agree[group] = agree[:, group] = False
