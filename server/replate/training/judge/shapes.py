"""Outlines of cards, as soft (H,W) masks."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from replate.imaging import Image, Size, resize
from replate.training.scenes.dice import Dice

Shape = Callable[[Dice, Image, Size], None]


def _points(dice: Dice, size: Size, count: int, inset: float = 0.05) -> Image:
    return (dice.rng.uniform(inset, 1 - inset, (count, 2)) * size).astype(np.int32)


def slab(dice: Dice, mask: Image, size: Size) -> None:
    corners = np.array([[0.1, 0.1], [0.9, 0.1], [0.9, 0.9], [0.1, 0.9]]) + dice.rng.uniform(-1, 1, (4, 2)) * dice(
        0, 0.08
    )
    cv2.fillPoly(mask, [(corners * size).astype(np.int32)], 255)


def blob(dice: Dice, mask: Image, size: Size) -> None:
    angle = np.linspace(0, 2 * np.pi, 90)
    radius = 1 + sum(dice(0, 0.3) / k * np.sin(k * angle + dice.angle()) for k in range(2, dice.count(3, 9)))
    outline = 0.5 + 0.47 * (radius / np.max(radius) * np.array([np.cos(angle), np.sin(angle)])).T
    cv2.fillPoly(mask, [(outline * size).astype(np.int32)], 255)


def limbs(dice: Dice, mask: Image, size: Size) -> None:
    """A body with arms, legs or a stalk: a person, a chair or a lamp."""
    middle = (size[0] // 2, size[1] // 2)
    axes = (int(size[0] * dice(0.12, 0.33)), int(size[1] * dice(0.1, 0.35)))
    cv2.ellipse(mask, middle, axes, dice(-20, 20), 0, 360, 255, -1)
    width = max(int(min(size) * dice.log(0.02, 0.2)), 1)
    for _ in range(dice.count(1, 6)):
        cv2.polylines(mask, [np.vstack([middle, _points(dice, size, dice.count(1, 2), 0.1)])], False, 255, width)


def lattice(dice: Dice, mask: Image, size: Size) -> None:
    """Thin things: a plant, a railing, a frame."""
    for _ in range(dice.count(1, 9)):
        ends = _points(dice, size, 2)
        cv2.polylines(mask, [ends], False, 255, int(dice.log(2, 12)))
        if dice.chance(0.4):
            cv2.ellipse(mask, ends[1].tolist(), (dice.count(6, 24), dice.count(3, 10)), dice(0, 180), 0, 360, 255, -1)


def letters(dice: Dice, mask: Image, size: Size) -> None:
    word = "".join(dice.pick("ABEGHKLMOPRSTWaegmrs") for _ in range(dice.count(1, 8)))
    scale = min(size[0] / (24 * len(word)), size[1] / 32)
    cv2.putText(mask, word, (2, int(0.8 * size[1])), cv2.FONT_HERSHEY_SIMPLEX, scale, 255, dice.count(1, 8))


def outline(dice: Dice, size: Size, kinds: Sequence[Shape] = (slab, slab, blob, blob, limbs, limbs, lattice)) -> Image:
    twice = (2 * size[0], 2 * size[1])
    mask = np.zeros(twice[::-1], np.uint8)
    dice.pick(kinds)(dice, mask, twice)
    return resize(cv2.copyMakeBorder(mask[2:-2, 2:-2], 2, 2, 2, 2, cv2.BORDER_CONSTANT), size) / np.float32(255)
