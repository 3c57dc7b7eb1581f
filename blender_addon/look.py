"""A strip's transform, crop, blending, modifiers and their animation, lifted off it to be put on another."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import bpy
from bpy.types import FCurve, Scene, Strip
from bpy_extras.anim_utils import action_get_channelbag_for_slot

from .shots import working_in

OWN = (
    *("blend_type", "blend_alpha", "use_flip_x", "use_flip_y", "use_float"),
    *("color_saturation", "color_multiply", "multiply_alpha", "use_linear_modifiers"),
)
PARTS = ("transform", "crop", "modifiers")
INCIDENTAL = ("rna_type", "name", "show_expanded", "is_active", "select", "select_left_handle", "select_right_handle")
# Types come before positions, since setting a handle's type moves it.
KEYFRAME = (
    *("interpolation", "easing", "back", "amplitude", "period", "handle_left_type", "handle_right_type"),
    *("co", "handle_left", "handle_right"),
)


@dataclass
class Curve:
    """An F-curve."""

    path: str  # within the strip
    index: int
    settings: dict[str, Any]
    keyframes: list[dict[str, Any]]
    modifiers: list[tuple[str, dict[str, Any]]]


@dataclass
class Look:
    modifiers: list[tuple[str, str]]  # name and type
    values: dict[str, Any] = field(default_factory=dict)  # by path within the strip
    curves: list[Curve] = field(default_factory=list)
    animated: set[str] = field(default_factory=set)  # the paths that have a curve or a driver

    @classmethod
    def of(cls, strip: Strip) -> Self:
        look = cls([(modifier.name, modifier.type) for modifier in strip.modifiers])
        look.values = {name: getattr(strip, name) for name in OWN if hasattr(strip, name)}
        for path in ("transform", "crop", *(_modifier_path(name) for name, _ in look.modifiers)):
            look.values |= _values(strip.path_resolve(path), f"{path}.")
        for path, curve in _animation(strip, _fcurves(strip.id_data)):
            settings = {name: getattr(curve, name) for name in ("extrapolation", "mute", "auto_smoothing")}
            keyframes = [{name: _plain(getattr(at, name)) for name in KEYFRAME} for at in curve.keyframe_points]
            modifiers = [(modifier.type, dict(_values(modifier))) for modifier in curve.modifiers]
            look.curves.append(Curve(path, curve.array_index, settings, keyframes, modifiers))
        look.animated = {path for path, _ in _animation(strip, [*_fcurves(strip.id_data), *_drivers(strip.id_data)])}
        return look

    @property
    def fingerprint(self) -> str:
        """The same at every frame, and wherever the strip has been moved to."""
        still = {at: getattr(value, "name", value) for at, value in self.values.items() if at not in self.animated}
        moving = [
            (curve.path, [(round(at["co"][0] - curve.keyframes[0]["co"][0]), at["co"][1]) for at in curve.keyframes])
            for curve in self.curves
        ]
        return hashlib.sha256(repr([still, moving]).encode()).hexdigest()[:16]

    @property
    def is_see_through(self) -> bool:
        """Whether a copy of the strip that lies below it would show."""
        values = self.values
        return (
            values["blend_type"] not in ("ALPHA_OVER", "REPLACE", "CROSS")
            or values["blend_alpha"] < 1
            or values["multiply_alpha"]
            or bool(values["transform.rotation"])  # its edges are soft
            or bool(self.animated & {"blend_alpha", "blend_type", "transform.rotation"})
            or any(kind in ("MASK", "COMPOSITOR") for _, kind in self.modifiers)
        )

    @property
    def counts_from_start(self) -> bool:
        """Whether a modifier's mask is timed from the strip's first frame."""
        masks = [path for path, value in self.values.items() if path.endswith(".input_mask_id") and value]
        return any(self.values[path.replace(".input_mask_id", ".mask_time")] == "RELATIVE" for path in masks)

    def framing(self) -> "Look":
        """Only where the picture lies, which is all that a pass shares."""
        framed = ("transform.", "crop.", "use_flip_")
        values = {path: value for path, value in self.values.items() if path.startswith(framed)}
        return Look([], values, [curve for curve in self.curves if curve.path.startswith(framed)])

    def delay(self, frames: int) -> None:
        for keyframe in (keyframe for curve in self.curves for keyframe in curve.keyframes):
            for name in ("co", "handle_left", "handle_right"):
                keyframe[name] = (keyframe[name][0] + frames, keyframe[name][1])

    def put_on(self, strip: Strip) -> None:
        with working_in(strip.id_data):
            for name, kind in self.modifiers:
                strip.modifiers.new(name, kind)
        _assign(strip, self.values)
        for modifier in strip.modifiers:
            if hasattr(modifier, "curve_mapping"):
                modifier.curve_mapping.update()
        for curve in self.curves:
            _animate(strip, curve)


def copy_drivers(source: Strip, target: Strip) -> None:
    drivers = _drivers(source.id_data)
    for path, driver in list(_animation(source, drivers)):
        drivers.from_existing(src_driver=driver).data_path = f"{target.path_from_id()}.{path}"


def clear_animation(strip: Strip) -> None:
    """What is left behind would drive the next strip to get the name."""
    for curves in (_fcurves(strip.id_data), _drivers(strip.id_data)):
        for curve in [curve for curve in curves if curve.data_path.startswith(strip.path_from_id())]:
            curves.remove(curve)


def _modifier_path(name: str) -> str:
    return f'modifiers["{bpy.utils.escape_identifier(name)}"]'


def _plain(value: Any) -> Any:
    return (
        tuple(value) if hasattr(value, "__len__") and not isinstance(value, str | set | bpy.types.bpy_struct) else value
    )


def _values(struct: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for prop in struct.bl_rna.properties:
        name, value = prop.identifier, getattr(struct, prop.identifier)
        if name in INCIDENTAL:
            continue
        if name == "points":
            yield prefix + name, [(tuple(point.location), point.handle_type) for point in value]
        elif name == "curves":
            for index, curve in enumerate(value):
                yield from _values(curve, f"{prefix}curves[{index}].")
        elif not prop.is_readonly:
            yield prefix + name, _plain(value)
        elif prop.type == "POINTER" and value:
            yield from _values(value, f"{prefix}{name}.")


def _assign(struct: Any, values: dict[str, Any]) -> None:
    for path, value in values.items():
        parent, _, name = path.rpartition(".")
        owner = struct.path_resolve(parent) if parent else struct
        if name == "points":
            _set_points(owner.points, value)
        elif _plain(getattr(owner, name)) != value:
            setattr(owner, name, value)


def _set_points(points: Any, wanted: list[tuple[tuple[float, float], str]]) -> None:
    while len(points) > len(wanted):
        points.remove(points[1])
    while len(points) < len(wanted):
        points.new(0.5, 0.5)
    for point, (location, handle_type) in zip(points, wanted, strict=True):
        point.location, point.handle_type = location, handle_type


def _fcurves(scene: Scene) -> Any:
    data = scene.animation_data
    bag = action_get_channelbag_for_slot(data.action, data.action_slot) if data and data.action_slot else None
    return bag.fcurves if bag else []


def _drivers(scene: Scene) -> Any:
    return scene.animation_data.drivers if scene.animation_data else []


def _animation(strip: Strip, curves: Any) -> Iterator[tuple[str, FCurve]]:
    prefix = f"{strip.path_from_id()}."
    for curve in curves:
        path = curve.data_path.removeprefix(prefix)
        if curve.data_path.startswith(prefix) and (path in (*OWN, "mute") or path.startswith(PARTS)):
            yield path, curve


def _animate(strip: Strip, curve: Curve) -> None:
    made = _fcurves(strip.id_data).new(f"{strip.path_from_id()}.{curve.path}", index=curve.index)
    _assign(made, curve.settings)
    made.keyframe_points.add(len(curve.keyframes))
    for point, values in zip(made.keyframe_points, curve.keyframes, strict=True):
        _assign(point, values)
    for kind, values in curve.modifiers:
        _assign(made.modifiers.new(kind), values)
    made.update()
