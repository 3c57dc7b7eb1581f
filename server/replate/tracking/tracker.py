"""Follow a key through a shot, one frame at a time, checking every frame against the key itself."""

from typing import NamedTuple

import cv2
import numpy as np

from replate.imaging import Image, box, brightness, grow, pixel_grid, ramp, resize, sample, shrink, size_of
from replate.tracking.aligner import Aligner, Alignment, flowed
from replate.tracking.appearance import distance, length
from replate.tracking.flow import checked_flow, follow, likeness
from replate.tracking.guide import Guide
from replate.tracking.history import Step
from replate.tracking.light import coarse_size, light_change, shading
from replate.tracking.lineage import Looks
from replate.tracking.motions import unsmeared
from replate.tracking.move import Move
from replate.tracking.strangers import outlined, stranger_size, strangers
from replate.tracking.track import Track

CUT_SHARE = 0.4  # of the frame; if less can be found in its neighbour, there is a cut between them
MOST_SWING = 16  # in exposure; with more, a black frame would match any other
FAINTEST_TEXTURE = 0.02


class Pair(NamedTuple):
    previous: Guide  # the frame's neighbour on the key's side
    frame: Guide
    flow: Image  # back to the previous
    since_before: Image  # how far each look has changed along it
    is_cut: bool
    labels: Image  # these two as from Aligner.surfaces_of
    places: Image


class Tracker:
    def __init__(self, key: Guide) -> None:
        self.key, self.aligner = key, Aligner(key)
        self.size, self.half_size = key.size, key.half_size
        self.blank = np.abs(key.texture).max() < FAINTEST_TEXTURE

    def pair(self, previous: Guide, frame: Guide) -> Pair:
        """All of a step that needs no track, so that it can be done beside the step before."""
        # With nothing to follow, flow is only noise, and holding still is the best guess.
        flow = 0 * pixel_grid(self.size) if self.blank else checked_flow(frame.grey, previous.grey)
        difference = _difference(frame, previous, flow)
        if _is_cut(difference):  # near black, a change of exposure alters contrast too
            difference = _difference(frame, _exposed_as(frame, previous), flow)
        frame.derive_all()
        since_before = length(difference) - frame.slack
        return Pair(previous, frame, flow, since_before, _is_cut(difference), *self.aligner.surfaces_of(frame))

    def step(self, track: Track, pair: Pair) -> Track:
        """The track of the pair's frame, given that of the previous."""
        if track.lost:  # try the last place where the key was seen, in case that was a flash or a cutaway
            pair = self.pair(Guide(sample(self.key.linear, track.source)), pair.frame)
        previous, frame, flow, since_before, is_cut, labels, places = pair
        if is_cut:
            return track.as_lost()

        chained = source = flowed(track.source, flow)
        trusted = follow(track.visible, flow) * ramp(since_before, 1.2, 0.6)
        half_light = light_change(self.key, frame, source, trusted, self.aligner.surfaces, places)
        light = resize(half_light, self.size)
        agreed, *_ = self._agreement(frame, source, light, held=trusted)
        trusted *= agreed

        small = stranger_size(self.size)
        before = follow(resize(track.stranger, small), resize(flow, small) * np.float32(small[0] / self.size[0]))
        move = Move(previous, frame, flow, track.source, before, half_light, track.things)
        if self.blank:
            aligned = Alignment.unchanged(source)
        else:
            aligned = self.aligner.align(move, source, light, trusted, agreed, labels, places)
        source, before = aligned.source, before * (1 - resize(aligned.on_things, small))

        visible, since_key, match = self._agreement(frame, source, light, held=np.maximum(trusted, aligned.on_things))
        visible *= np.maximum(aligned.planar, shrink(unsmeared(source), 1))
        stranger = strangers(frame.looks, before, since_before, since_key, visible)
        visible *= 1 - outlined(stranger, since_key)
        visible = ramp(box(visible, 3), 0.45, 0.95)
        visible = np.minimum(visible, grow(shrink(visible, 2), 3))  # a speck that agrees does so by chance
        # Where a point is hidden, flow fits by chance.
        source = cv2.copyTo(source, grow((visible > 0.5).view(np.uint8), 2), aligned.rigid)
        half = self.half_size
        flow = resize(flow, half) / 2
        looks = Looks(
            frame.half_looks, follow(previous.half_looks, flow), frame.half_looks - half_light, self.key.half_looks
        )
        at, slip = (cv2.resize(source, half, interpolation=cv2.INTER_NEAREST) - 0.5) / 2, resize(source - chained, half)
        shares = (resize(share, half).clip(0) for share in (visible, match, aligned.on_panels.astype(np.float32)))
        step = Step(flow, at, length(slip), looks, *shares)
        shade, rough = shading(self.key, frame, source, visible, light), resize(frame.roughness, half)
        history = track.history.after(step)
        return Track(source, visible, shade, half_light, rough, stranger, history, flow, aligned.things)

    def _agreement(self, frame: Guide, source: Image, light: Image, held: Image) -> tuple[Image, Image, Image]:
        """Whether the key shows the same thing; how far the look is from the key's unless their textures line up; and
        how well those do.

        A point `held` from the last frame may have changed more.
        """
        looks, expected = frame.looks - light, sample(self.key.looks, source)
        # Under a shadow, however deep, the texture still lines up.
        match = likeness(frame.texture, sample(self.key.texture, source), 7, 0.02)
        lined_up = ramp(shrink(match, 2), 0.3, 0.95)
        since_key = (length(looks - expected) - frame.slack) * (1 - lined_up)
        looks[..., 0] += np.maximum(lined_up, 0.3 * held) * (expected[..., 0] - looks[..., 0])
        rougher = frame.roughness - sample(self.key.roughness, source)
        rougher = np.clip(0.8 * (rougher - np.median(rougher[::8, ::8])), -0.8, 0.8)  # alone, it may be only blur
        mismatch = (cv2.magnitude(distance(looks, expected), rougher) - frame.slack) / (1 + 0.15 * held)
        width, height = self.size
        inside = cv2.inRange(source, np.full(2, -0.75), np.array([width - 0.25, height - 0.25])) > 0
        agreement = ramp(mismatch, 1.5, 0.8) * inside
        if frame.occluder is not None and self.key.occluder is not None:
            agreement *= (1 - frame.occluder) * (1 - sample(self.key.occluder, source))
        return agreement, since_key, match


def _difference(frame: Guide, previous: Guide, flow: Image) -> Image:
    difference = frame.looks - follow(previous.looks, flow)
    return difference - np.median(difference[::8, ::8], axis=(0, 1))


def _exposed_as(frame: Guide, previous: Guide) -> Guide:
    now, was = (np.median(brightness(guide.linear[::8, ::8])) for guide in (frame, previous))
    return Guide(previous.linear * (now / was)) if 0 < was / MOST_SWING < now < was * MOST_SWING else previous


def _is_cut(difference: Image) -> bool:
    return bool((length(resize(difference, coarse_size(size_of(difference)))) < 0.5).mean() < CUT_SHARE)
