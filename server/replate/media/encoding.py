"""Which encoding a file's values are in, and how they become scene-linear."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import Literal

import cv2
import numpy as np

from replate import srgb
from replate.errors import ReplateError
from replate.media import colour_config as config
from replate.media import space as spaces
from replate.media.icc import define_profile
from replate.media.space import DATA, Origin, Space, Stated

Kind = Literal["picture", "normal", "data"]
Curve = Callable[[np.ndarray], np.ndarray]

UNNAMED_LOG = "log"  # what a file states when it is known to be log, but not which log


@dataclass(frozen=True)
class Encoding:
    space: Space
    curve: Curve | None = None  # None for values that are already linear

    def decode(self, values: np.ndarray) -> np.ndarray:
        """Stored (H,W,3) values, of any type, as float32 in `space`."""
        if self.curve is None:
            return unit_float(values)
        if self.curve in (_srgb, _signed) and values.dtype in (np.uint8, np.uint16):
            return cv2.LUT(values, _table(self.curve, values.dtype))
        return spaces.finite(self.curve(unit_float(values)))


def unit_float(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "f":
        return values.astype(np.float32, copy=False)
    return np.divide(values, np.iinfo(values.dtype).max, dtype=np.float32)


def _srgb(values: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return srgb.decode(values)


def _signed(values: np.ndarray) -> np.ndarray:
    return values * 2 - 1


@cache
def _table(curve: Curve, dtype: np.dtype) -> np.ndarray:
    return curve(np.linspace(0, 1, np.iinfo(dtype).max + 1)).astype(np.float32)


@dataclass(frozen=True)
class Reading:
    """What the caller knows about a source's colour."""

    kind: Kind
    colorspace: str | None
    like: Space | None
    option: str  # that sets `colorspace`, for messages

    def encoding(self, stated: Stated, bits: int | None, where: str) -> Encoding:
        """The encoding of a file that states the space `stated`, and holds integers of `bits` or else floats."""
        if self.kind != "picture":
            return Encoding(DATA, _signed if self.kind == "normal" and bits else None)
        declared = self.colorspace or self._inherited(stated, bits)
        if not declared and stated == UNNAMED_LOG:
            raise ReplateError(
                f"{where} is log-encoded but does not name its space; give it with {self.option}, "
                'such as Cineon, ACEScct or "ARRI LogC4"'
            )
        name = declared or stated or (config.SRGB if bits else self._working_name())
        encoding = named_encoding(name)
        if encoding is None:
            raise ReplateError(
                f"{where}: the colour space {name!r} is not in the configuration {config.colour_config_name()}; "
                f"give {self.option} one that is, such as sRGB, lin_rec709 or ACEScg"
            )
        space = _linear(self._working_name()) if encoding.space == DATA else encoding.space
        return Encoding(replace(space, origin=Origin(stated, declared, bits)), encoding.curve)

    def _working_name(self) -> str:
        if self.like and self.like != DATA:
            return self.like.name
        studio = config.studio_config()
        return "scene_linear" if studio is not None and studio.hasRole("scene_linear") else config.REC709

    def _inherited(self, stated: Stated, bits: int | None) -> Stated:
        """The plate's encoding, if this file looks like a frame of the plate that was painted on and saved."""
        plate = self.like and self.like.origin
        if not self.like or not plate or stated not in (None, UNNAMED_LOG, plate.stated):
            return None
        if bits is None or plate.bits is None:
            return plate.declared if bits == plate.bits else None
        if stated is None and bits <= 8 < plate.bits:
            return None  # a picture of the plate as it was viewed
        return plate.declared or (None if self.like.display_referred else plate.stated)


def _linear(name: str) -> Space:
    encoding = named_encoding(name)
    return encoding.space if encoding and encoding.space != DATA else spaces.rec709()


def named_encoding(name: str | bytes) -> Encoding | None:
    if isinstance(name, str) and name.startswith(spaces.CUSTOM_PREFIX):
        space = spaces.custom_space(name)
        return Encoding(space) if space else None
    definition = config.define(name) if isinstance(name, str) else define_profile(name)
    return _analyse(definition, config.define("scene_linear")) if definition else None


@lru_cache(maxsize=64)
def _analyse(definition: config.Definition, working: config.Definition | None) -> Encoding:
    """Sorts a space by what its transform does, since older configurations do not say."""
    if definition.to_rec709 is None:
        return Encoding(DATA)
    if (matrix := config.linear_matrix(definition.to_rec709)) is not None:
        known = spaces.builtin_spaces().get(spaces.interop_id(matrix) or "")
        return Encoding(Space(definition.name, definition.name, known.to_rec709 if known else matrix))
    linear = _own_gamut(partial(config.transform, definition.to_rec709))
    linear = linear or (_analyse(working, None).space if working else spaces.rec709())
    processor = config.followed_by(definition.to_rec709, np.linalg.inv(linear.to_rec709))
    curve = partial(config.transform, processor)
    is_display = bool(curve(np.ones((1, 3))).max() < 1.05)
    space = replace(
        linear, source_name=definition.name, display_referred=is_display, curve_digest=processor.getCacheID()
    )
    return Encoding(space, _srgb if np.allclose(curve(config.PROBES), _srgb(config.PROBES), atol=1e-3) else curve)


def _own_gamut(to_rec709: Curve) -> Space | None:
    """The standard linear space whose primaries the encoding shares, if any."""
    primaries = (to_rec709(np.eye(3) * 0.6) - to_rec709(np.zeros((3, 3)))).T
    for name in spaces.STANDARD_GAMUTS:
        space = spaces.builtin_spaces()[name]
        mix = np.linalg.solve(space.to_rec709, primaries)
        if np.abs(mix - np.diag(np.diag(mix))).max() < 2e-3 * np.abs(mix).max():
            return space
    return None
