"""What surfaces are made of, and their Cycles materials."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np

from . import textures as tex
from .dice import Dice
from .skies import photograph

PRINTS = (tex.collage, tex.lettering, photograph, photograph, tex.ornament)
WEAVES = (tex.mottle, tex.mottle, tex.mottle, tex.stripes, tex.ornament)
STONES = (tex.marble, tex.mottle, tex.tiles)


@dataclass(eq=False)
class Finish:
    colour: np.ndarray  # (3,) or a texture
    roughness: float
    metallic: float = 0
    transmission: float = 0
    glow: float = 0
    repeat: float = 1  # metres
    bump: float = 0
    offset: np.ndarray = field(default_factory=lambda: np.zeros(3))


class Palette:
    """Draws finishes by kind. A scene reuses a few of each, as a furnished room does."""

    def __init__(self, dice: Dice) -> None:
        self.dice = dice
        self.drawn: dict[str, list[Finish]] = {}

    def __call__(self, *kinds: str) -> Finish:
        kind = self.dice.pick(kinds)
        drawn = self.drawn.setdefault(kind, [])
        if self.dice.chance(0.6 ** len(drawn)) or (kind == "plastic" and len(drawn) < 8):
            drawn.append(getattr(self, kind)())
            return drawn[-1]
        return self.dice.pick(drawn)

    def textured(self, colour: np.ndarray, maps: Sequence[tex.Texture], roughness: float, repeat: float) -> Finish:
        dice = self.dice
        texture = dice.pick(maps)(dice, colour).clip(0.006, 0.92)
        bump = dice.log(0.001, 0.008) if dice.chance(0.15) else 0
        return Finish(texture, roughness, repeat=repeat * dice.log(0.6, 1.7), bump=bump, offset=dice.rng.random(3))

    def paint(self) -> Finish:
        return Finish(self.dice.pale(), self.dice(0.25, 0.7))

    def plastic(self) -> Finish:
        return Finish(self.dice.pick([self.dice.colour, self.dice.vivid])(), self.dice(0.15, 0.55))

    def ceramic(self) -> Finish:
        return Finish(self.dice.pick([self.dice.colour, self.dice.pale])(), self.dice(0.03, 0.2))

    def wood(self) -> Finish:
        return self.textured(self.dice.brown(), [tex.grain, tex.grain, tex.planks], self.dice(0.2, 0.6), 1)

    def stone(self) -> Finish:
        return self.textured(self.dice.pick([self.dice.pale, self.dice.grey])(), STONES, self.dice(0.05, 0.7), 1.2)

    def fabric(self) -> Finish:
        return self.textured(self.dice.colour(), WEAVES, self.dice(0.7, 1), 0.6)

    def leather(self) -> Finish:
        return Finish(self.dice.pick([self.dice.brown, self.dice.colour])(), self.dice(0.3, 0.55))

    def printed(self) -> Finish:
        return self.textured(self.dice.colour(), PRINTS, self.dice(0.3, 0.8), self.dice.log(0.3, 1.2))

    def rug(self) -> Finish:
        return self.textured(self.dice.colour(), [*WEAVES, tex.ornament, tex.collage], self.dice(0.8, 1), 1.5)

    def metal(self) -> Finish:
        dice = self.dice
        colour = dice.hsv(dice(0.05, 0.13), dice(0.25, 0.55) if dice.chance(0.35) else 0.02, dice(0.55, 0.97))
        return Finish(colour, dice(0.05, 0.45), metallic=1)

    def mirror(self) -> Finish:
        return Finish(np.full(3, 0.9), 0.01, metallic=1)

    def glass(self) -> Finish:
        tint = self.dice.vivid() ** 0.4 if self.dice.chance(0.2) else np.full(3, 0.95)
        return Finish(tint, self.dice.log(0.005, 0.1), transmission=1)

    def pane(self) -> Finish:
        return Finish(np.full(3, 0.95), 0, transmission=1)

    def leaf(self) -> Finish:
        return Finish(self.dice.green(), self.dice(0.3, 0.65))

    def skin(self) -> Finish:
        return Finish(self.dice.hsv(self.dice(0.03, 0.07), self.dice(0.25, 0.5), self.dice(0.35, 0.9)), 0.5)

    def lampshade(self) -> Finish:
        return Finish(self.dice.pale(), 0.8, glow=self.dice.log(0.1, 3))

    def screen(self) -> Finish:
        return Finish(np.full(3, self.dice(0.008, 0.03)), self.dice(0.05, 0.3))

    def wall(self) -> Finish:
        dice = self.dice
        if dice.chance(0.6):
            return Finish(dice.pale() if dice.chance(0.7) else dice.colour(), dice(0.5, 0.95))
        maps = [tex.mottle, tex.mottle, tex.bricks, tex.tiles, tex.planks, tex.ornament, tex.stripes, tex.marble]
        return self.textured(dice.pick([dice.pale, dice.brown, dice.colour])(), maps, dice(0.35, 0.95), 1.6)

    def floor(self) -> Finish:
        if self.dice.chance(0.5):
            return self.textured(self.dice.brown(), [tex.planks], self.dice(0.15, 0.6), 2)
        return self.textured(self.dice.colour(), [*STONES, tex.tiles], self.dice(0.08, 0.9), 2)

    def ground(self) -> Finish:
        dice = self.dice
        colour = dice.pick([dice.green, dice.grey, dice.brown])()
        return self.textured(colour, [tex.mottle, tex.mottle, tex.bricks, tex.tiles], dice(0.6, 1), 3)


def add_node(tree: bpy.types.NodeTree, kind: str, inputs: dict[Any, Any], **settings: Any) -> bpy.types.Node:
    """Each input is a socket to link or a value to set."""
    node = tree.nodes.new(kind)
    for name, value in settings.items():
        setattr(node, name, value)
    for name, value in inputs.items():
        if isinstance(value, bpy.types.NodeSocket):
            tree.links.new(value, node.inputs[name])
        else:
            node.inputs[name].default_value = value
    return node


def texture_socket(tree: bpy.types.NodeTree, finish: Finish) -> bpy.types.NodeSocket:
    image = bpy.data.images.new("texture", tex.SIZE, tex.SIZE, float_buffer=True)
    image.pixels.foreach_set(np.dstack([finish.colour, np.ones(finish.colour.shape[:2])]).astype(np.float32).ravel())
    position = add_node(tree, "ShaderNodeNewGeometry", {}).outputs["Position"]
    placing = {0: position, 1: [1 / finish.repeat] * 3, 2: finish.offset}
    placed = add_node(tree, "ShaderNodeVectorMath", placing, operation="MULTIPLY_ADD").outputs[0]
    return add_node(tree, "ShaderNodeTexImage", {"Vector": placed}, image=image, projection="BOX").outputs[0]


def material(finish: Finish) -> bpy.types.Material:
    made = bpy.data.materials.new("finish")
    made.use_nodes = True
    made.cycles.emission_sampling = "NONE"  # lamps do the lighting; a glow is only seen
    tree = made.node_tree
    tree.nodes.clear()
    colour = (*finish.colour, 1) if finish.colour.ndim == 1 else texture_socket(tree, finish)
    inputs = {
        "Base Color": colour,
        "Roughness": finish.roughness,
        "Metallic": finish.metallic,
        "Transmission Weight": finish.transmission,
    }
    if finish.glow:
        inputs |= {"Emission Color": (1, 0.8, 0.55, 1), "Emission Strength": finish.glow}
    if finish.bump:
        inputs["Normal"] = add_node(tree, "ShaderNodeBump", {"Height": colour, "Distance": finish.bump}).outputs[0]
    surface = add_node(tree, "ShaderNodeBsdfPrincipled", inputs, distribution="GGX")
    add_node(tree, "ShaderNodeOutputMaterial", {"Surface": surface.outputs[0]})
    add_node(tree, "ShaderNodeOutputAOV", {"Color": colour}, aov_name="albedo")
    parameters = (finish.roughness, finish.metallic, finish.transmission, 1)
    add_node(tree, "ShaderNodeOutputAOV", {"Color": parameters}, aov_name="material")
    return made
