"""All that the judge is told of one frame and one change. It is gathered at half the tracking size."""

from dataclasses import dataclass

import cv2
import numpy as np

from replate.imaging import (
    Image,
    Size,
    blur,
    grow,
    halved,
    labelled,
    picked,
    pixel_grid,
    put_back,
    ramp,
    resize,
    sample,
    shrink,
    size_of,
    strongest,
)
from replate.tracking.appearance import BLACK, contrast, distance, length, vividness
from replate.tracking.bands import Area, bounds
from replate.tracking.change import Change, base
from replate.tracking.edges import drawn_outline
from replate.tracking.guide import Guide
from replate.tracking.options import Colours, Option
from replate.tracking.rules import Signs, colour_odds, rulings
from replate.tracking.sight import Sight
from replate.tracking.spread import LEAST_SUPPORT, Fallback, Spread
from replate.tracking.strokes import among_strokes
from replate.tracking.surfaces import along_surfaces
from replate.tracking.twins import Twins

CUES = 45
CONTEXT = 20  # pixels around what may change
STEPS = (1, 2, 4, 8, 16, 6, 2)
SMOOTH, ALIKE = 0.35, 0.5  # in looks


@dataclass(frozen=True)
class Evidence:
    size: Size  # of the frame
    area: Area  # of it, that the rest covers
    cues: list[Image]  # CUES of (h,w), each of about unit size
    rulings: Image  # (3,h,w) as in rules.py
    mismatch: Image  # how far each look is from the key's at its source
    covered: Image  # the tracked change's coverage
    edited: Option  # that of the key's edited pixels of like colour and place
    others: Option  # that of its other such pixels, or of the light
    nearby: Option  # that of the seen pixels around it on its own surface
    inherited: Option  # that of its forebear


class Witness:
    """Changing what a cue means calls for training the judge again."""

    def __init__(self, change: Change, key: Guide, fallback: Fallback) -> None:
        self.spread = spread = Spread(change, cv2.merge([key.looks, key.roughness]), fallback)
        self.drawn = drawn_outline(spread.covered, key.looks)
        half, self.tracked = key.half_size, spread.tracked
        before = change.reduced(change.before, half) * np.float32(change.exposure)
        effect = _effect(self.tracked, Colours.of(before, BLACK), base(before, BLACK))
        amounts = strongest(np.abs(effect))[self.tracked.coverage >= 0.5 * self.tracked.coverage.max()]
        self.typical = float(np.quantile(amounts, 0.8)) + 1e-3
        steps, edges = spread.steps, contrast(key.looks, 1)
        marks = [spread.strong, self.drawn, np.minimum(steps / (self.typical + 0.5), 2), np.log1p(edges)]
        self.overrun = resize(grow(ramp(steps, 0.3, 0.6) * grow(ramp(edges, 1.5, 2.2), 2) * (1 - self.drawn), 1), half)
        self.marks, self.strong = resize(cv2.merge(marks), half), resize(spread.strong, half)
        self.looks, self.features = key.half_looks, cv2.merge([key.half_looks, resize(key.roughness, half)])
        self.covered, self.twins = self.tracked.coverage.copy(), Twins(self.strong)
        self.strokes = among_strokes(self.strong, resize(self.drawn, half)) * (not spread.is_light)
        self.near = grow((spread.covered > 0).view(np.uint8), 5)

    def reach(self, sight: Sight) -> Area | None:
        """Where anything may change: on the tracked edit, or on a hidden point that is at all like its surface."""
        some = np.s_[::2, ::2]
        source = sight.source[some].copy()
        reached: Image = cv2.remap(self.near, source, None, cv2.INTER_NEAREST)
        reached |= sample(self.strong, sight.track.history.lineage[::2, ::2, :2].copy()) > 0.5
        hidden = (sight.visible[some] < 0.5) & (reached == 0)
        if self.spread.is_light:
            reached[:] = 1
        elif hidden.any():
            reached[hidden] = self.spread.may_be_edited(sight.features[some][hidden], source[hidden])
        return bounds(grow(reached, CONTEXT // 2), size_of(sight.visible)) if reached.any() else None

    def evidence(self, sight: Sight, pixels: Image, area: Area) -> Evidence:
        """`pixels` are those to be changed, well exposed and at half the tracking size."""
        history, size = sight.track.history, size_of(sight.visible)
        fields = sight.features, sight.source, sight.visible, resize(sight.track.stranger, size), pixels
        features, source, visible, stranger, pixels = (np.ascontiguousarray(field[area]) for field in fields)
        lineage = history.lineage[area]
        looks, at, forebear = features[..., :3].copy(), (source - 0.5) / 2, lineage[..., :2].copy()
        tracked, inherited = self.tracked.at(at), self.tracked.at(forebear).despeckled()
        (strong, *marks), key = cv2.split(sample(self.marks, at)), sample(self.features, at)
        descent = sample(self.strong, forebear)

        # Asking the key's surfaces is slow, and needless where the track is beyond doubt.
        doubt = (visible < 1) | (history.steady[area] < 0.9) | (np.abs(descent - strong) > 0.5)
        edited, others, support, by_colour, alike = self._asked(doubt, features, source, tracked)

        colours, scale, seen = Colours.of(pixels, BLACK), base(pixels, BLACK), shrink(visible, 1)
        yes = seen * strong
        no = seen - yes + shrink(stranger, 1) * strong
        nearby, near = _neighbours(looks, tracked.difference(colours), scale, seen, yes, no)
        effects = [_effect(one, colours, scale) / self.typical for one in (tracked, edited, others, nearby, inherited)]
        mismatch, edges = distance(looks, key[..., :3].copy()), contrast(looks, 1)
        motion = source - 2 * pixel_grid(size)[area]
        tear = (grow(motion, 1) - shrink(motion, 1)) @ np.ones(2, np.float32)
        inside = cv2.inRange(source, np.full(2, -1.0), 2.0 * np.array(size)) / np.float32(255)
        vivid, votes, leap = vividness(looks), _joined(edges, yes, no, [seen, stranger, descent]), lineage[..., 2]
        apart, overrun = (1 - descent) * ramp(leap, 0.6, 0.3), sample(self.overrun, at)
        compared = mismatch, length(looks - self.looks[area]), edges, np.expm1(marks[2])
        voted = by_colour, votes[0], near, apart, stranger, vivid
        twin = self.twins.among(alike, visible, history.match[area], stranger, at, forebear)
        twin = np.maximum(twin, sample(self.strokes, at, cv2.INTER_NEAREST) * (grow(inside, 1) == 0))
        boldness = self.typical * (strongest(effects[1]) + strongest(-effects[1]))
        signs = Signs(visible, *compared, strong * inside, *voted, tear, overrun, boldness, twin)
        cues = [
            *cv2.split(cv2.transform(features, _LEVELLED)),
            *cv2.split(np.clip(features - key, -3, 3)),
            *(np.log1p(mismatch), np.log1p(edges), vivid),
            *(visible, history.match[area], history.steady[area], stranger, inside),
            np.log1p(tear),
            *(tracked.coverage, strong, *marks, *cv2.split(support)),
            *(descent, np.log1p(distance(looks, sample(self.looks, forebear))), np.log1p(length(forebear - at)) / 2),
            *(*votes, near, leap, history.restless[area]),
            *(_amount(effects[first] - effects[second]) for first, second in _COMPARED),
            np.clip(effects[0] @ np.full(3, 1 / 3, np.float32), -3, 3),
            np.full_like(visible, self.spread.is_light + self.spread.graded),
            np.ones_like(visible),  # tells the frame's edge from the network's padding
        ]
        ruled, options = rulings(signs, self.spread.graded), (edited, others, nearby, inherited)
        return Evidence(size, area, cues, ruled, mismatch, tracked.coverage, *options)

    def _asked(
        self, doubt: Image, features: Image, source: Image, tracked: Option
    ) -> tuple[Option, Option, Image, Image, Image]:
        """The changes of the key's edited surfaces and of its others; the log of their support; the log odds of the
        first; and a mask of where those alone are like the pixel."""
        doubted, support = np.flatnonzero(grow(doubt.view(np.uint8), 2) > 0), np.zeros_like(source)
        heard = self.spread.hear(picked(features, doubted), picked(source, doubted))
        put_back(support, doubted, np.log(heard.support + 1e-7) / 4 + 2)
        odds, alike = np.zeros(doubt.shape, np.float32), np.zeros_like(doubt)
        odds.put(doubted, colour_odds(heard.support))
        alike.put(doubted, heard.support[:, 0] > np.maximum(LEAST_SUPPORT / 4, 2 * heard.support[:, 1]))
        return tracked.but(doubted, heard.edited), tracked.but(doubted, heard.others), support, odds, alike


_COMPARED = (0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3), (0, 4), (3, 4)
_LEVELLED = np.array([[0.35, 0, 0, 0, 1.4], [0, 0.25, 0, 0, 0], [0, 0, 0.25, 0, 0], [0, 0, 0, 1.5, 4]], np.float32)


def _effect(option: Option, colours: Colours, scale: Image) -> Image:
    """(h,w,3) the log of what it multiplies each pixel by."""
    return np.log1p(np.maximum(cv2.cvtColor(option.difference(colours), cv2.COLOR_RGBA2RGB) / scale, -0.9))


def _amount(effect: Image) -> Image:
    return np.minimum(np.sqrt(np.abs(effect) @ np.full(3, 0.5, np.float32)), 3)


def _neighbours(
    looks: Image, difference: Image, scale: Image, seen: Image, yes: Image, no: Image
) -> tuple[Option, Image]:
    """The mean change of the seen pixels nearby on one surface, and the log odds that it is the edited surface."""
    size = size_of(looks)
    small = halved(size)
    gain = np.maximum(difference / cv2.merge([scale, np.ones_like(seen)]), -1) * cv2.merge([seen] * 4)
    planes = [*cv2.split(resize(gain, small)), *(resize(plane, small).copy() for plane in (seen, yes, no))]
    *sums, yes, no = along_surfaces(planes, resize(looks, small), STEPS, ALIKE)
    *sums, weight, edited = (plane + 0.02 * blur(plane, 12) for plane in (*sums, yes))
    gain, tint = (
        cv2.merge([plane / (weight + 1e-4) for plane in part]) for part in (sums, [0 * weight] * 3 + [edited])
    )
    return Option(resize(gain, size), resize(tint, size)), resize(np.log((yes + 0.01) / (no + 0.01)) / 3, size)


def _joined(edges: Image, yes: Image, no: Image, fields: list[Image]) -> list[Image]:
    """Each smooth area's vote, -1..1, on whether it is the edited surface; then its mean of each field."""
    count, areas = labelled(edges < SMOOTH, 4)
    some = areas[::2, ::2].ravel()
    ayes, noes, *sums = (np.bincount(some, field[::2, ::2].ravel(), count) for field in (yes, no, *fields))
    votes = np.array(
        [(ayes - noes) / (ayes + noes + 2), *(sums / (np.bincount(some, minlength=count) + 1))], np.float32
    )
    votes[:, 0] = 0
    return list(votes.take(areas, 1))
