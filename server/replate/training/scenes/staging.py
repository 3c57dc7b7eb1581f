"""The lights and the camera move of one clip."""

from typing import Any

import bpy
import numpy as np
from mathutils import Matrix, Vector

from .dice import Dice
from .finishes import add_node
from .places import Place
from .skies import HDRIS, hdri, panorama
from .workshop import Workshop

DOWN = np.array([0, 0, -1.0])


def add_light(kind: str, position: np.ndarray, heading: np.ndarray, colour: np.ndarray, **settings: Any) -> None:
    light = bpy.data.lights.new("light", kind)
    light.color = colour / colour.max()
    for name, value in settings.items():
        setattr(light, name, value)
    made = bpy.data.objects.new("light", light)
    made.location, made.rotation_euler = position, Vector(heading).to_track_quat("-Z", "Y").to_euler()
    made.visible_camera = made.visible_transmission = False
    bpy.context.scene.collection.objects.link(made)


def set_sky(dice: Dice, place: Place) -> None:
    name = dice.pick([name for name in HDRIS if name != "studio"])
    world = bpy.context.scene.world = bpy.data.worlds.new("sky")
    world.use_nodes = True
    world.cycles.sampling_method = "NONE" if place.indoors else "MANUAL"  # indoors, lamps in the windows stand in
    world.cycles.sample_map_resolution = 128
    tree = world.node_tree
    sky = add_node(tree, "ShaderNodeTexEnvironment", {}, image=hdri(name))
    sky.texture_mapping.rotation = (0, 0, dice.angle())
    level = dice.log(0.3, 2.5) if place.indoors else dice.log(0.3, 1)
    tree.nodes["Background"].inputs["Strength"].default_value = level / panorama(name)[256:].clip(0, 20).mean()
    tree.links.new(sky.outputs[0], tree.nodes["Background"].inputs["Color"])


def add_sun(dice: Dice, towards: np.ndarray, energy: float) -> None:
    heading = towards + np.array([dice(-0.8, 0.8), dice(-0.8, 0.8), -dice.log(0.25, 1.5)])
    add_light("SUN", np.zeros(3), heading, dice.light_colour(0, 0.6), energy=energy, angle=dice.log(0.008, 0.1))


def add_lamp(shop: Workshop, place: Place, colour: np.ndarray, energy: float) -> None:
    dice = shop.dice
    position = place.size * (dice(-0.42, 0.42), dice(-0.42, 0.42), 1) - (0, 0, 0.28)
    kind = dice.pick(["panel", "panel", "bulb", "spot", "fitting", "fitting"])
    if kind == "panel":
        add_light("AREA", position, DOWN, colour, energy=energy * 0.5, size=dice.log(0.2, 2))
    elif kind == "spot":
        heading = DOWN + dice.rng.normal(0, 0.4, 3)
        add_light(
            "SPOT", position, heading, colour, energy=energy * 3, spot_size=dice(0.8, 2.2), spot_blend=dice(0.1, 1)
        )
    elif kind == "fitting" and shop.marks["lamp"]:
        add_light("POINT", dice.pick(shop.marks["lamp"]), DOWN, colour, energy=energy * 0.7, shadow_soft_size=0.04)
    else:
        add_light("POINT", position + DOWN * dice(0.2, 0.8), DOWN, colour, energy=energy, shadow_soft_size=0.2)


def relight(shop: Workshop, place: Place, eye: np.ndarray) -> None:
    """Replace every light. There are few, since each takes a share of very few samples."""
    dice = shop.dice
    bpy.data.batch_remove(list(bpy.data.lights))
    if not place.indoors:
        if dice.chance(0.7):
            add_sun(dice, np.zeros(3), dice.log(1, 8))
        return
    daytime = bool(place.windows) and dice.chance(0.75)
    if daytime:
        colour, radiance = dice.light_colour(-0.45, 0.1), dice.log(6, 25)
        lit = [place.windows[index] for index in dice.rng.permutation(len(place.windows))[:2]]
        for window in lit:
            shape = {"shape": "RECTANGLE", "size": window.width, "size_y": window.height}
            add_light(
                "AREA", window.centre, window.inwards, colour, energy=radiance * window.width * window.height, **shape
            )
        if dice.chance(0.5):
            add_sun(dice, lit[0].inwards, dice.log(2, 14))
    colour, energy = dice.light_colour(-0.1, 0.9), place.size[0] * place.size[1] * dice.log(0.6, 3)
    for _ in range(dice.count(0, 1) if daytime else dice.count(2, 3)):
        add_lamp(shop, place, dice.vivid() ** 0.5 if dice.chance(0.05) else colour, energy)
    if dice.chance(0.7):  # a soft fill, for the bounces that are not traced
        position = np.append(eye[:2] * 0.6, place.size[2] * 0.6)
        add_light("POINT", position, DOWN, dice.light_colour(-0.1, 0.3), energy=energy * 0.6, shadow_soft_size=0.7)


def pose(eye: np.ndarray, target: np.ndarray, roll: float) -> Matrix:
    aim = Vector(target - eye).to_track_quat("-Z", "Y").to_matrix().to_4x4()
    return Matrix.Translation(eye) @ aim @ Matrix.Rotation(roll, 4, "Z")


def propose_view(shop: Workshop, place: Place) -> tuple[np.ndarray, np.ndarray, float]:
    """Eye, target and focal length: a wide view, a medium shot or a close-up."""
    dice, kind = shop.dice, shop.dice(0, 1)
    if kind < 0.5:
        eye = place.size * (dice(-0.45, 0.45), dice(-0.45, 0.45), 0)
        eye[2] = dice(0.8, 1.8) if dice.chance(0.85) else place.size[2] - 0.35
        target = place.size * (dice(-0.3, 0.3), dice(-0.3, 0.3), 0) - eye * 0.5
        target[2] = eye[2] if eye[2] < 1.8 and dice.chance(0.3) else dice(0.2, 1.6)
        return eye, target, dice(18, 36)
    close = kind > 0.77
    target = dice.pick(shop.marks["tabletop"] + ([] if close else shop.marks["subject"])) + dice.rng.normal(0, 0.08, 3)
    around, rise = dice.angle(), dice(0.1, 1.45) if close else dice(0, 0.7)
    direction = np.array([np.cos(around) * np.cos(rise), np.sin(around) * np.cos(rise), np.sin(rise)])
    return target + direction * (dice(0.45, 1.3) if close else dice(1.3, 3.2)), target, dice(26, 50)


def is_clear(place: Place, eye: np.ndarray, target: np.ndarray) -> bool:
    """The eye is in the set, and nothing stands right before the lens."""
    if (np.abs(eye[:2]) > place.size[:2] / 2 - 0.15).any() or eye[2] > place.size[2] - 0.1:
        return False
    turn, graph = pose(eye, target, 0).to_3x3(), bpy.context.evaluated_depsgraph_get()
    near = min(1.2, 0.5 * float(np.linalg.norm(target - eye)))
    rays = [turn @ Vector((x, y, -1)).normalized() for x in (-0.4, 0, 0.4) for y in (-0.2, 0, 0.2)]
    return sum(bpy.context.scene.ray_cast(graph, eye, ray, distance=near)[0] for ray in rays) <= 1


def stage_clip(shop: Workshop, place: Place, frames: int) -> list[Matrix]:
    """Light the set, choose a lens, and return the camera's pose on each frame."""
    dice = shop.dice
    for _ in range(50):
        eye, target, lens = propose_view(shop, place)
        speed = 0.008 * float(np.linalg.norm(target - eye)) * min(1, 24 / frames)
        dolly, pan = dice.rng.normal(0, speed, (2, 3)) * (1, 1, 0.25)
        path = [(eye + dolly * frame, target + pan * frame) for frame in range(frames)]
        if all(is_clear(place, *view) for view in [*path[::4], path[-1]]):
            break
    bpy.context.scene.camera.data.lens = lens
    relight(shop, place, eye)
    roll = dice.rng.normal(0, 0.12) if dice.chance(0.25) else 0
    return [pose(*view, roll) for view in path]
