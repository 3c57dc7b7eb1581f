"""The TOML file that says which layers hold which pass, and which shots show which set."""

import difflib
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from replate.errors import ReplateError

VERSION = 1
COLOURS = ("picture", "albedo", "metal_albedo", "irradiance", "diffuse")
MATERIAL = ("roughness", "metallic", "transmission")
PRESETS: dict[str, dict[str, Any]] = {
    "cycles": {  # Blender 4.5's name, then 5.0's
        "picture": "Combined",
        "albedo": ["DiffCol|Diffuse Color", "TransCol|Transmission Color"],
        "metal_albedo": "GlossCol|Glossy Color",
        "irradiance": ["DiffDir|Diffuse Direct", "DiffInd|Diffuse Indirect"],
        "normal": "Normal",
        "normal_space": "world",
        **{name: name for name in MATERIAL},
    }
}
DISPLACES = {"albedo": "metal_albedo", "diffuse": "irradiance"}  # a key of the user's, and the preset's that it ends

_listed = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Names = Annotated[list[str], _listed]
Layers = Annotated[Names, Field(min_length=1, description="a layer's name in quotes, or a list of them")]
Share = Annotated[
    Annotated[float, Field(ge=0, le=1)] | str,
    Field(union_mode="left_to_right", description="a layer's name in quotes, or a number from 0 to 1"),
]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True, str_min_length=1)


class Entry(Strict):
    frames: str
    camera: str | None = None


Entries = Annotated[
    list[Annotated[Entry, BeforeValidator(lambda value: {"frames": value} if isinstance(value, str) else value)]],
    _listed,
    Field(min_length=1),
]


class ChannelMap(Strict):
    view_layer: str | None = None
    colorspace: str | None = None
    picture: Layers
    albedo: Layers
    metal_albedo: Names = []
    irradiance: Names = []
    diffuse: Names = []
    normal: str = Field(description="a layer's name in quotes")
    normal_space: Literal["world", "camera", "camera-left-handed"] = Field(
        description='"world", "camera" or "camera-left-handed"'
    )
    roughness: Share
    metallic: Share
    transmission: Share
    held_out: Names | None = None
    sets: dict[str, Entries] = Field(min_length=1, description='a table, [sets], of lines like kitchen = ["shots/010"]')

    def layer_names(self) -> dict[str, list[str]]:
        """What each key reads from a file."""
        names = {key: getattr(self, key) for key in COLOURS} | {"normal": [self.normal]}
        names |= {key: [name] for key in MATERIAL if isinstance(name := getattr(self, key), str)}
        return {key: listed for key, listed in names.items() if listed and (key != "metal_albedo" or self.metallic)}


def read_map(path: Path) -> ChannelMap:
    given = _read_toml(path)
    if (version := given.pop("version", VERSION)) != VERSION:
        raise ReplateError(f"{path} has version {version!r}, and this replate reads {VERSION}; upgrade")
    for name in given["sets"] if isinstance(given.get("sets"), dict) else ():
        if name in (*ChannelMap.model_fields, "preset"):
            raise ReplateError(f"{path}: {name} stands below [sets], so it names a set; move it above [sets]")
    preset = _preset(path, given.pop("preset", None))
    for key in given:
        preset.pop(DISPLACES.get(key, key), None)
    try:
        found = ChannelMap.model_validate(preset | given)
    except ValidationError as error:
        raise ReplateError(f"{path}: {_complaint(error)}") from error
    if bool(found.irradiance) == bool(found.diffuse):
        raise ReplateError(f"{path}: give either irradiance, or diffuse for light that includes the surface's colour")
    if unknown := [name for name in found.held_out or () if name not in found.sets]:
        raise ReplateError(f"{path}: held_out names {unknown[0]!r}, which is not under [sets]; correct it")
    return found


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError as error:
        raise ReplateError(f"{path} does not exist; give --import a channel map (see docs/datasets.md)") from error
    except UnicodeDecodeError as error:
        raise ReplateError(f"{path} is not UTF-8 text; save the channel map as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise ReplateError(
            f"{path} is not TOML: {error}; put names in straight quotes, and a path with backslashes in single ones"
        ) from error


def _preset(path: Path, name: object) -> dict[str, Any]:
    if name is None:
        return {}
    if (key := str(name).strip().lower()) not in PRESETS:
        raise ReplateError(f"{path}: there is no preset {name!r}; use {', '.join(PRESETS)}, or name each layer")
    return dict(PRESETS[key])


def _complaint(error: ValidationError) -> str:
    """A misspelt key comes first, since it also leaves one missing."""
    worst = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    key, fields = str(worst["loc"][0]), ChannelMap.model_fields
    if key not in fields:
        alike = difflib.get_close_matches(key.lower(), [*fields, "preset"], 1)
        cure = f"write {alike[0]}" if alike else f"use preset, {', '.join(fields)}"
        return f"{key} is not a key of a channel map; {cure}"
    if key == "sets" and len(worst["loc"]) > 1:
        return f'set {worst["loc"][1]!r} must list shots, each a path in quotes or {{frames = "…", camera = "…"}}'
    form = fields[key].description or "a name in quotes"
    if worst["type"] == "missing":
        return f"{key} is missing; give {form}" + (", or name a preset" if key != "sets" else "")
    return f"{key} must be {form}"
