"""Scene-linear spaces, their EXR tags, and conversion between them."""

from dataclasses import dataclass, field
from functools import cache

import cv2
import numpy as np

from replate.media.colour_config import REC709, builtin_config, define_builtin, transform

Chromaticities = tuple[float, ...]  # x and y of red, green, blue and white
Stated = str | bytes | None  # a name, an ICC profile, or nothing

D65, ACES_WHITE = (0.3127, 0.329), (0.32168, 0.33767)
STANDARD_GAMUTS: dict[str, Chromaticities] = {
    REC709: (0.64, 0.33, 0.3, 0.6, 0.15, 0.06, *D65),
    "lin_ap1_scene": (0.713, 0.293, 0.165, 0.83, 0.128, 0.044, *ACES_WHITE),
    "lin_ap0_scene": (0.7347, 0.2653, 0.0, 1.0, 0.0001, -0.077, *ACES_WHITE),
    "lin_rec2020_scene": (0.708, 0.292, 0.17, 0.797, 0.131, 0.046, *D65),
    "lin_p3d65_scene": (0.68, 0.32, 0.265, 0.69, 0.15, 0.06, *D65),
    "lin_adobergb_scene": (0.64, 0.33, 0.21, 0.71, 0.15, 0.06, *D65),
}
CUSTOM_PREFIX = "chromaticities:"
SAME_MATRIX = 1e-3  # configurations round their primaries differently


@dataclass(frozen=True)
class Origin:
    """How a plate's encoding was settled. A key that is stored in the same way is read in the same way."""

    stated: Stated  # by the file
    declared: Stated  # by the user, or taken over from a plate
    bits: int | None


@dataclass(frozen=True)
class Space:
    name: str
    source_name: str
    to_rec709: np.ndarray = field(compare=False, repr=False)
    display_referred: bool = False
    origin: Origin | None = field(default=None, compare=False, repr=False)
    curve_digest: str = field(default="", compare=False, repr=False)  # a name may mean another curve tomorrow

    @property
    def linear(self) -> "Space":
        """This space with no memory of how its source was encoded: the `like` for files painted over a pass."""
        return Space(self.name, self.name, self.to_rec709)


DATA = Space("data", "data", np.eye(3))


def rec709() -> Space:
    return builtin_spaces()[REC709]


def convert(rgb: np.ndarray, source: Space, target: Space) -> np.ndarray:
    if DATA in (source, target) or same_gamut(source.to_rec709, target.to_rec709):
        return rgb
    matrix = np.linalg.solve(target.to_rec709, source.to_rec709)
    pixels = np.asarray(rgb, np.float32).reshape(-1, 1, 3)
    return finite(cv2.transform(pixels, matrix)).reshape(rgb.shape)


def finite(rgb: np.ndarray) -> np.ndarray:
    """Undoes, in place, any overflow that a transform of extreme values caused."""
    return rgb if np.isfinite(rgb).all() else np.nan_to_num(rgb, copy=False)


def same_gamut(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(np.abs(first - second).max() < SAME_MATRIX)


@cache
def builtin_spaces() -> dict[str, Space]:
    """The built-in linear spaces, by Color Interop Forum ID."""
    spaces = {}
    for entry in builtin_config().getColorSpaces():
        definition = define_builtin(entry.getName()) if entry.getEncoding() == "scene-linear" else None
        if definition and definition.to_rec709:
            matrix = transform(definition.to_rec709, np.eye(3)).T.astype(np.float64)
            spaces[entry.getInteropID()] = Space(definition.name, definition.name, matrix)
    return spaces


def interop_id(matrix: np.ndarray) -> str | None:
    return next((name for name, space in builtin_spaces().items() if same_gamut(space.to_rec709, matrix)), None)


def _to_xyz(chromaticities: Chromaticities) -> np.ndarray:
    x, y = np.reshape(chromaticities, (4, 2)).T
    xyz = np.stack([x, y, 1 - x - y])
    with np.errstate(all="ignore"):
        return xyz[:, :3] * np.linalg.solve(xyz[:, :3], xyz[:, 3] / y[3])


def name_of_chromaticities(chromaticities: Chromaticities) -> str:
    for name, standard in STANDARD_GAMUTS.items():
        if np.allclose(chromaticities, standard, atol=SAME_MATRIX):
            return name
    return CUSTOM_PREFIX + ",".join(str(np.float32(value)) for value in chromaticities)


def _parse_chromaticities(name: str) -> Chromaticities:
    return tuple(float(value) for value in name.removeprefix(CUSTOM_PREFIX).split(","))


def custom_space(name: str) -> Space | None:
    """The space that has only chromaticities for a name. As in OpenEXR, its white is not adapted."""
    try:
        matrix = np.linalg.solve(_to_xyz(STANDARD_GAMUTS[REC709]), _to_xyz(_parse_chromaticities(name)))
    except ValueError:
        return None
    return Space(name, name, matrix) if np.isfinite(matrix).all() and abs(np.linalg.det(matrix)) > 1e-6 else None


def chromaticities_of(space: Space) -> Chromaticities:
    if space.name.startswith(CUSTOM_PREFIX):
        return _parse_chromaticities(space.name)
    if standard := STANDARD_GAMUTS.get(interop_id(space.to_rec709) or ""):
        return standard
    primaries = _to_xyz(STANDARD_GAMUTS[REC709]) @ space.to_rec709
    xyz = np.column_stack([primaries, primaries.sum(axis=1)])
    return tuple((xyz[:2] / xyz.sum(axis=0)).T.ravel().tolist())
