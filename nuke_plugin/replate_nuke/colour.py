"""The names of Nuke's colour spaces, as the server knows them."""

from __future__ import annotations

import re
from collections.abc import Iterable

import nuke

from .dag import Node

# Roles are in lower case, which tells "scene_linear (ACEScg)" from the space "Linear Rec.709 (sRGB)".
ROLE = re.compile(r"[a-z_]+ \((.+)\)")
REC709 = "Linear Rec.709 (sRGB)"
# What Nuke's own configurations call the spaces that results come back in.
NUKE_NAMES = {
    REC709: ("Utility - Linear - sRGB",),
    "Linear Rec.2020": ("Utility - Linear - Rec.2020",),
    "ACEScg": ("ACES - ACEScg",),
    "ACES2065-1": ("ACES - ACES2065-1",),
}
SRGB_NAMES = ("sRGB", "Utility - sRGB - Texture", "sRGB - Texture", "sRGB Encoded Rec.709 (sRGB)")


def resolved(value: str, menu: Iterable[str] = ()) -> str:
    """The space that a menu's value stands for, through `default (...)` and roles."""
    entries = {entry.partition("\t")[0]: entry for entry in menu}
    for _ in range(2):
        fields = entries.get(value.partition("\t")[0], value).split("\t")
        roles = (ROLE.fullmatch(field.rpartition("/")[2]) for field in fields)
        value = next((role[1] for role in roles if role), fields[0])
    return value


def working_space() -> str:
    knob = nuke.root()["workingSpaceLUT"]
    return resolved(knob.value(), knob.values())


def read_as(read: Node) -> str:
    """The space that a Read takes its file to be in."""
    knob = read["colorspace"]
    return working_space() if read["raw"].value() else resolved(knob.value(), knob.values())


def names_for(space: str, menu: Iterable[str]) -> list[str]:
    """What a configuration, known by its menu, may call a result's space."""
    # In Nuke's default one, which has curves but no primaries. Beside ACES spaces, "linear" is usually ACEScg.
    is_plain = space == REC709 and not any("aces" in entry.lower() for entry in menu)
    return [space, *NUKE_NAMES.get(space, ()), *(["linear"] if is_plain else [])]
