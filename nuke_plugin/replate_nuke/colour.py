"""The names of Nuke's colour spaces, as the server knows them."""

from __future__ import annotations

import re
from collections.abc import Iterable

import nuke

from .dag import Node

# Roles are in lower case, which tells "scene_linear (ACEScg)" from the space "Linear Rec.709 (sRGB)".
ROLE = re.compile(r"[a-z_]+ \((.+)\)")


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


def is_unconverted(read: Node) -> bool:
    knob = read["colorspace"]
    return bool(read["raw"].value()) or resolved(knob.value(), knob.values()) == working_space()
