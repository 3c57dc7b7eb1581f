"""Colour spaces by name: from $OCIO first, then from OpenColorIO's ACES studio configuration."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import PyOpenColorIO as ocio

from replate.errors import ReplateError
from replate.files import digest, stamp
from replate.media.files import one_line

REC709 = "lin_rec709_scene"
SRGB = "srgb_rec709_scene"
PROBES = np.random.default_rng(0).random((32, 3))  # colours by which transforms are told apart
OCIO_ERRORS = (ocio.Exception, ocio.ExceptionMissingFile)

# What Nuke's and Blender's own menus call these spaces.
HOST_NAMES = {
    REC709: ("linear", "Linear Rec.709"),
    SRGB: ("sRGB",),
    "Raw": ("Non-Color",),
    "g24_rec709_scene": ("Rec.1886", "Gamma2.4"),
    "g22_rec709_scene": ("Gamma2.2",),
    "Camera Rec.709": ("rec709",),
    "srgb_p3d65_scene": ("Display P3",),
    "lin_p3d65_scene": ("Linear DCI-P3 D65",),
    "hlg_rec2020_display": ("HLG", "Rec.2100-HLG"),
    "pq_rec2020_display": ("PQ", "Rec.2100-PQ"),
}


@dataclass(frozen=True)
class Definition:
    name: str
    to_rec709: ocio.Processor | None  # None for a data space


def colour_config_name() -> str:
    studio = studio_config()
    return builtin_config().getName() if studio is None else f"{studio.getName() or 'unnamed'} ({os.environ['OCIO']})"


def colour_config_digest() -> str:
    """The same on every host, wherever the file lies."""
    location = os.environ.get("OCIO", "")
    return digest(Path(location)) if Path(location).is_file() else location


@cache
def builtin_config() -> ocio.Config:
    config = ocio.Config.CreateFromFile("ocio://studio-config-latest")
    for name, aliases in HOST_NAMES.items():
        space = config.getColorSpace(name)
        for alias in aliases:
            space.addAlias(alias)
        config.addColorSpace(space)
    srgb_curve = ocio.ExponentWithLinearTransform([2.4] * 3 + [1.0], [0.055] * 3 + [0.0])
    _add_space(config, "sRGB Encoded Rec.2020", "srgb_rec2020_scene", srgb_curve, "lin_rec2020_scene")
    _add_space(config, "Cineon", "KodakLog", _cineon_curve(), REC709)
    return config


def _add_space(config: ocio.Config, name: str, alias: str, curve: ocio.Transform, linear: str) -> None:
    to_reference = ocio.GroupTransform([curve, ocio.ColorSpaceTransform(linear, "ACES2065-1")])
    config.addColorSpace(ocio.ColorSpace(name=name, aliases=[alias], toReference=to_reference))


def _cineon_curve() -> ocio.Transform:
    """Kodak's conversion: black at code 95, white at 685, 300 codes to a factor of ten."""
    black = math.pow(10, (95 - 685) / 300)
    curve = ocio.LogAffineTransform([300 / 1023] * 3, [685 / 1023] * 3, [1 - black] * 3, [black] * 3)
    curve.setBase(10)
    curve.setDirection(ocio.TRANSFORM_DIR_INVERSE)
    return curve


def studio_config() -> ocio.Config | None:
    location = os.environ.get("OCIO")
    if not location:
        return None
    return _load(location, stamp(Path(location)) if Path(location).is_file() else "")


@lru_cache(maxsize=2)
def _load(location: str, version: str) -> ocio.Config:
    with _blaming_studio_config():
        return ocio.Config.CreateFromFile(location)


@contextmanager
def _blaming_studio_config() -> Iterator[None]:
    try:
        yield
    except OCIO_ERRORS as error:
        raise ReplateError(
            f"$OCIO ({os.environ.get('OCIO')}) cannot be used: {one_line(error)}; repair it, or unset it"
        ) from error


def define(name: str) -> Definition | None:
    """Looks up a name, alias or role, whatever its case."""
    studio = studio_config()
    if studio is not None and (found := _define_in_studio(studio, name)):
        return found
    return define_builtin(name)


@lru_cache(maxsize=128)
def define_builtin(name: str) -> Definition | None:
    config = builtin_config()
    space = config.getColorSpace(name.removeprefix("role_"))
    if space is None:
        return None
    return Definition(space.getName(), None if space.isData() else config.getProcessor(space.getName(), REC709))


@lru_cache(maxsize=128)
def _define_in_studio(config: ocio.Config, name: str) -> Definition | None:
    space = config.getColorSpace(name)
    if space is None:
        return None
    if space.isData():
        return Definition(space.getName(), None)
    try:
        processor = ocio.Config.GetProcessorToBuiltinColorSpace(config, space.getName(), REC709)
    except OCIO_ERRORS:
        # Nothing ties this configuration to known primaries: it has curves only, as Nuke's default one does.
        with _blaming_studio_config():
            processor = config.getProcessor(space.getName(), ocio.ROLE_SCENE_LINEAR)
    return Definition(space.getName(), processor)


def transform(processor: ocio.Processor, rgb: np.ndarray) -> np.ndarray:
    result = np.array(rgb, np.float32, order="C")
    processor.getDefaultCPUProcessor().applyRGB(result)
    return result


def linear_matrix(processor: ocio.Processor) -> np.ndarray | None:
    """The 3x3 matrix that the processor applies, if that is all it does."""
    matrix = transform(processor, np.eye(3)).T.astype(np.float64)
    return matrix if np.allclose(transform(processor, PROBES), PROBES @ matrix.T, atol=1e-3) else None


def followed_by(processor: ocio.Processor, matrix: np.ndarray) -> ocio.Processor:
    homogeneous = np.eye(4)
    homogeneous[:3, :3] = matrix
    group = processor.createGroupTransform()
    group.appendTransform(ocio.MatrixTransform(homogeneous.ravel().tolist()))
    return builtin_config().getProcessor(group)
