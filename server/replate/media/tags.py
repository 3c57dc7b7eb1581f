"""The colour space that a file states. None means that it states nothing beyond the default."""

import OpenImageIO as oiio

from replate.media.colour_config import REC709, SRGB, define
from replate.media.encoding import UNNAMED_LOG
from replate.media.icc import name_of_profile
from replate.media.space import Stated, name_of_chromaticities

# Code points of ITU-T H.273.
GAMUTS = {9: "rec2020", 12: "p3d65"}
TRANSFER_UNSPECIFIED, TRANSFER_LINEAR, TRANSFER_PQ, TRANSFER_HLG = 2, 8, 16, 18
TRANSFERS_LOG = (9, 10)

# PNG writers stand a gamma of 2.2 in for sRGB, and OpenImageIO calls PPM files Rec709.
ORDINARY = ("", SRGB, "srgb_rec709_display", "sRGB", "g22_rec709_scene", "Rec709")


def video_space(primaries: int, transfer: int) -> str | None:
    gamut = GAMUTS.get(primaries, "rec709")
    if transfer == TRANSFER_HLG:
        return "hlg_rec2020_display"
    if transfer == TRANSFER_PQ:
        return "pq_p3d65_display" if gamut == "p3d65" else "pq_rec2020_display"
    if transfer == TRANSFER_LINEAR:
        return f"lin_{gamut}_scene"
    # H.273 has no codes for camera log, so cameras give their wide gamut and leave the curve out.
    if transfer in TRANSFERS_LOG or (transfer == TRANSFER_UNSPECIFIED and gamut == "rec2020"):
        return UNNAMED_LOG
    return None if gamut == "rec709" else f"srgb_{gamut}_scene"


def exr_space(spec: oiio.ImageSpec, first_part: oiio.ImageSpec) -> str | None:
    shared = first_part.get_string_attribute("oiio:ColorSpace")
    name = spec.get_string_attribute("colorInteropID") or ("" if shared == "data" else shared)
    if name and define(name):
        return name
    if chromaticities := first_part.getattribute("chromaticities"):
        return name_of_chromaticities(chromaticities)
    return None if name in ("", "unknown") else name


def image_space(spec: oiio.ImageSpec, is_float: bool) -> Stated:
    if transfer := spec.get_string_attribute("dpx:Transfer"):
        return _dpx_space(transfer, spec.get_string_attribute("Software"))
    if cicp := spec.getattribute("CICP"):
        return video_space(cicp[0], cicp[1])
    if (profile := spec.getattribute("ICCProfile")) is not None and (described := name_of_profile(bytes(profile))):
        return None if described == SRGB and not is_float else described
    name = spec.get_string_attribute("oiio:ColorSpace")
    return None if name in ORDINARY or (is_float and name == REC709) else name


def _dpx_space(transfer: str, software: str) -> str | None:
    if transfer == "Linear":
        return None if software.startswith("Lavc") else REC709  # FFmpeg writes "Linear" whatever the picture
    return {"Printing density": "Cineon", "Logarithmic": UNNAMED_LOG}.get(transfer)
