"""Between a plate's scene-linear pixels and what a model sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from replate import srgb
from replate.imaging import Image, brightness, strongest
from replate.passes import Pass

KNEE = 0.6
ORDINARY_LEVELS = (0.04, 0.7)  # a picture whose median lies here is left as it was exposed
BRIGHTEST_WHITE = 32.0


@dataclass(frozen=True)
class View:
    to_rec709: Image
    exposure: float = 1.0
    white: float = 1.0  # the exposed value that is shown as 1; above 1, highlights are rolled off to reach it

    @classmethod
    def fitted(cls, to_rec709: Image, pictures: Sequence[Image]) -> Self:
        """Whole stops, so that a small difference in the samples does not change the passes."""
        pixels = np.concatenate([picture.reshape(-1, 3) for picture in pictures]).clip(0, 1e12)
        lit = brightness(pixels)
        if not (lit > 0).any():
            return cls(to_rec709)
        level, peak = float(np.median(lit[lit > 0])), float(np.quantile(strongest(pixels[lit > 0]), 0.998))
        display_like = 0.4 < peak <= 1.001 and level > 0.004
        ordinary = display_like or ORDINARY_LEVELS[0] <= level <= ORDINARY_LEVELS[1]
        exposure = 1.0 if ordinary else 2.0 ** min(round(np.log2(0.18 / level)), 40)
        white = 2.0 ** np.ceil(np.log2(peak * exposure) - 0.01)
        return cls(to_rec709, exposure, float(np.clip(white, 1, BRIGHTEST_WHITE)))

    @property
    def identity(self) -> tuple[object, ...]:
        return self.to_rec709.tolist(), self.exposure, self.white

    def show(self, linear: Image) -> Image:
        """Display-referred sRGB, 0 to 1."""
        exposed = np.clip(self._into_rec709(linear, self.exposure), 0, self.white)
        return srgb.encode(self._shoulder(exposed, 1))

    def unshow(self, shown: Image) -> Image:
        return self._out_of_rec709(self._shoulder(srgb.decode(np.clip(shown, 0, 1)), -1), self.exposure)

    def show_pass(self, name: Pass, pixels: Image) -> Image:
        if name == "normal":
            return pixels * 0.5 + 0.5
        if name == "material":
            return pixels
        return srgb.encode(np.maximum(self._into_rec709(pixels, self._exposure_of(name)), 0))

    def unshow_pass(self, name: Pass, shown: Image, tidy: bool = True) -> Image:
        """`tidy` puts the values in the pass's own range, and makes normals unit vectors."""
        if name == "normal":
            return unit(shown * 2 - 1) if tidy else shown * 2 - 1
        if tidy:
            shown = np.clip(shown, 0, None if name == "irradiance" else 1)
        return shown if name == "material" else self._out_of_rec709(srgb.decode(shown), self._exposure_of(name))

    def _exposure_of(self, name: Pass) -> float:
        return self.exposure if name == "irradiance" else 1.0

    def _into_rec709(self, pixels: Image, exposure: float) -> Image:
        return _transformed(pixels, self.to_rec709 * exposure)

    def _out_of_rec709(self, pixels: Image, exposure: float) -> Image:
        return _transformed(pixels, np.linalg.inv(self.to_rec709 * exposure))

    def _shoulder(self, values: Image, direction: int) -> Image:
        """A Reinhard curve from the knee to white; direction -1 is its exact inverse."""
        if self.white == 1:
            return values
        over = np.maximum(values - KNEE, 0)
        bend = direction * (1 / (1 - KNEE) - 1 / (self.white - KNEE))
        return values - over + over / (1 + bend * over)


def unit(vectors: Image) -> Image:
    vectors = cv2.add(vectors, np.array([0, 0, 1e-6]))  # a zero vector faces the camera
    return vectors / np.sqrt(cv2.transform(np.square(vectors), np.ones((3, 3), np.float32)))


def _transformed(pixels: Image, matrix: Image) -> Image:
    return pixels if np.array_equal(matrix, np.eye(3)) else cv2.transform(pixels, matrix.astype(np.float32))
