"""Embedded ICC profiles of the matrix and curve kind, which phones and paint programs write."""

import tempfile
from functools import lru_cache
from pathlib import Path

import numpy as np
import PyOpenColorIO as ocio

from replate.media import colour_config as config
from replate.media.space import Space, builtin_spaces, chromaticities_of, name_of_chromaticities

COMMON = (config.SRGB, "srgb_p3d65_scene", "g22_adobergb_scene", "g22_rec709_scene", "g24_rec709_scene")
TOLERANCE = 3e-3  # profiles hold 16-bit numbers, adapted to D50


@lru_cache(maxsize=16)
def define_profile(profile: bytes) -> config.Definition | None:
    """None for a profile that OpenColorIO does not read: grey, CMYK, or made of tables."""
    builtin = config.builtin_config()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "embedded.icc"
        path.write_bytes(profile)
        try:
            to_xyz = builtin.getProcessor(ocio.FileTransform(str(path), direction=ocio.TRANSFORM_DIR_INVERSE))
        except config.OCIO_ERRORS:
            return None
    xyz_to_rec709 = config.transform(builtin.getProcessor("cie_xyz_d65_interchange", config.REC709), np.eye(3)).T
    return config.Definition("embedded ICC profile", config.followed_by(to_xyz, xyz_to_rec709))


@lru_cache(maxsize=16)
def name_of_profile(profile: bytes) -> str | bytes | None:
    """The name of the space that a profile describes, or the profile itself where there is no such name."""
    definition = define_profile(profile)
    if definition is None:
        return None
    colours = config.transform(definition.to_rec709, config.PROBES)
    for name in (*COMMON, *builtin_spaces()):
        known = config.define_builtin(name)
        if known and np.allclose(config.transform(known.to_rec709, config.PROBES), colours, atol=TOLERANCE):
            return name
    if (matrix := config.linear_matrix(definition.to_rec709)) is not None:
        return name_of_chromaticities(chromaticities_of(Space("", "", matrix)))
    return profile
