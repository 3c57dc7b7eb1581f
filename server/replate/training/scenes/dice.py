import colorsys
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

Option = TypeVar("Option")


class Dice:
    """All the randomness of one scene."""

    def __init__(self, *seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def __call__(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def log(self, low: float, high: float) -> float:
        return float(np.exp(self(np.log(low), np.log(high))))

    def count(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def chance(self, probability: float) -> bool:
        return self(0, 1) < probability

    def pick(self, options: Sequence[Option]) -> Option:
        return options[self.count(0, len(options) - 1)]

    def angle(self) -> float:
        return self(0, 2 * np.pi)

    def hsv(self, hue: float, saturation: float, value: float) -> np.ndarray:
        """A linear colour from display-referred hue, saturation and value."""
        return np.array(colorsys.hsv_to_rgb(hue % 1, saturation, value)) ** 2.2

    def pale(self) -> np.ndarray:
        return self.hsv(self(0.05, 0.16) if self.chance(0.7) else self(0, 1), self(0, 0.45) ** 2, self(0.72, 0.95))

    def brown(self) -> np.ndarray:
        value = self(0.22, 0.85)
        return self.hsv(self(0.04, 0.1), self(0.3, 0.8) - 0.3 * (value - 0.22), value)

    def grey(self) -> np.ndarray:
        return self.hsv(self(0, 1), self(0, 0.1), self(0.1, 0.75))

    def vivid(self) -> np.ndarray:
        return self.hsv(self(0, 1), self(0.15, 0.9), self(0.25, 0.92))

    def green(self) -> np.ndarray:
        return self.hsv(self(0.17, 0.36), self(0.4, 0.8), self(0.22, 0.6))

    def colour(self) -> np.ndarray:
        return self.pick([self.pale, self.pale, self.brown, self.grey, self.grey, self.vivid, self.vivid])()

    def light_colour(self, low: float, high: float) -> np.ndarray:
        """Warmth runs from -1 (blue sky) to 1 (tungsten)."""
        warmth = self(low, high)
        return np.exp([0.4 * warmth, self(-0.03, 0.03), -0.7 * warmth])
