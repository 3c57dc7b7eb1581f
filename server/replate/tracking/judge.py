"""A small network decides which change each pixel takes: the tracked one, the edited surface's, or its neighbours'.

It works small, and answers each question with the weights of a linear test. Every full-size pixel then takes that
test on its own colour, so edges stay as sharp as the plate's. training/judge/ makes the network.
"""

import threading
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from replate.imaging import Image, box, connected_to, grow, sample, shrink
from replate.tracking.evidence import Evidence
from replate.tracking.options import Option

NETWORK = Path(__file__).with_name("judge.onnx")
STRIDE = 32  # of its coarsest level
TERMS = 6  # of a test, as in points.py
CERTAIN = 3.0  # log odds from which a share is exactly 0 or 1

_loaded = threading.local()  # a network holds its own buffers


def share(log_odds: Image) -> Image:
    return np.clip(0.5 + np.tanh(log_odds / 2) / (2 * float(np.tanh(CERTAIN / 2))), 0, 1)


@dataclass(frozen=True)
class Verdict:
    """All at half the tracking size."""

    seen: Image  # the tracked change's share
    unsure: Image  # 0 or 255: pixels here take the tests
    active: Image  # 0 or 255: where any change may fall
    origin: Image  # x, y of the part of the frame that the rest covers
    tests: list[Image]  # three of (h,w,4): the weights of the terms for the tracked change, then for the edited
    edited: Option
    rest: Option  # for a pixel that takes neither

    def on(self, positions: Image, terms: Image) -> tuple[Image, Option]:
        """For N pixels: the tracked change's share, and the change that has the remainder."""
        at = positions - self.origin
        weights = np.hstack([sample(group, at) for group in self.tests]).reshape(-1, 2, TERMS)
        seen, edited = share(np.einsum("nqt,nt->qn", weights, terms))
        return seen, self.rest.at(at).towards(self.edited.at(at), edited)


def judge(evidence: Evidence) -> Verdict:
    answers, mismatch = _answers(evidence.cues), np.minimum(evidence.mismatch, 3)
    answers[[TERMS - 1, 2 * TERMS - 1, -2, -1]] += evidence.rulings[[0, 1, 2, 2]]
    tests, (nearby, inherited) = answers[: 2 * TERMS], share(answers[2 * TERMS :])
    # At this size a pixel is its own surroundings, so its first three terms are 0.
    seen, edited = (share(test[3] * mismatch + test[4] * evidence.covered + test[5]) for test in np.split(tests, 2))
    rest = evidence.others.towards(evidence.nearby, nearby).towards(evidence.inherited, inherited)
    followed = seen * evidence.covered
    covered = followed + (1 - seen) * (edited * evidence.edited.coverage + (1 - edited) * rest.coverage)
    # A faint speck away from the rest of the change is a mismatch.
    solid = (followed > 0) | (covered > 0.3) | (box((covered > 0).astype(np.float32), 3) > 0.7)
    active = grow(connected_to(covered > 0, solid).view(np.uint8), 2) * np.uint8(255)

    (rows, columns), (width, height) = evidence.area, evidence.size
    around = (rows.start, height - rows.stop), (columns.start, width - columns.stop)
    unsure = active * (shrink(seen * (mismatch < 3), 1) < 1)
    seen, unsure, active = (np.pad(part, around) for part in (seen, unsure, active))
    groups = [cv2.merge(list(group)) for group in np.split(tests, 3)]
    origin = np.array([columns.start, rows.start], np.float32)
    return Verdict(seen, unsure, active, origin, groups, evidence.edited, rest)


def _answers(cues: list[Image]) -> Image:
    if not hasattr(_loaded, "network"):
        _loaded.network = cv2.dnn.readNetFromONNX(np.fromfile(NETWORK, np.uint8))
    height, width = cues[0].shape
    padded = np.zeros((1, len(cues), height + -height % STRIDE, width + -width % STRIDE), np.float32)
    for plane, cue in zip(padded[0], cues, strict=True):
        plane[:height, :width] = cue
    _loaded.network.setInput(padded)
    return _loaded.network.forward()[0, :, :height, :width]
