"""Whole sets: a furnished room, or a yard."""

from dataclasses import dataclass, field

import numpy as np

from . import furniture, props
from .finishes import Finish
from .workshop import Workshop

WALL_THICKNESS = 0.2


@dataclass
class Window:
    centre: np.ndarray
    inwards: np.ndarray
    width: float
    height: float


@dataclass
class Place:
    size: np.ndarray  # where the camera may go: width and depth about the origin, and height
    indoors: bool
    windows: list[Window] = field(default_factory=list)


def frame(shop: Workshop, finish: Finish, width: float, height: float, base: tuple[float, float], bar: float) -> None:
    """Four bars round an upright rectangle. `base` is the y and z of its lower edge."""
    y, z = base
    for side in (0, 1):
        shop.box(finish, (bar, 0.06, height), ((side - 0.5) * width, y, z))
        shop.box(finish, (width + bar, 0.064, bar), (0, y, z + side * height - bar / 2))


def curtain(shop: Workshop, finish: Finish, x: float, height: float) -> None:
    dice = shop.dice
    up, across = np.mgrid[0:1:5j, -0.5:0.5:60j]
    folds = np.sin(across * dice(30, 60) + 2 * np.sin(across * dice(5, 15) + up * dice(0, 2)))
    shop.sheet(finish, x + across * dice(0.4, 1), folds * dice(0.02, 0.05) - 0.12, 0.03 + up * height)


def window_bay(shop: Workshop, wall: Finish, span: float, height: float) -> Window:
    dice, trim = shop.dice, shop.finish("paint", "paint", "wood", "plastic")
    width, sill, head = span * dice(0.45, 0.9), dice.pick([0.08, dice(0.5, 1.1)]), height - dice(0.15, 0.6)
    for side in (-1, 1):
        shop.box(wall, ((span - width) / 2 + 0.02, WALL_THICKNESS, height), (side * (span + width) / 4, 0.1, 0))
    shop.box(wall, (width, WALL_THICKNESS - 0.002, sill), (0, 0.1, 0))
    shop.box(wall, (width, WALL_THICKNESS - 0.002, height - head), (0, 0.1, head))
    frame(shop, trim, width, head - sill, (dice(0, 0.1), sill), dice(0.06, 0.14))
    shop.box(shop.finish("pane"), (width, 0.006, head - sill), (0, 0.13, sill))
    for x in np.linspace(-width / 2, width / 2, dice.count(2, 5))[1:-1]:
        shop.box(trim, (0.045, 0.05, head - sill), (x, 0.1, sill))
    blind = np.arange(dice(sill, head), head, 0.07)
    for z in blind if dice.chance(0.15) else np.linspace(sill, head, dice.count(2, 5))[1:-1]:
        shop.box(trim, (width, 0.045, 0.025), (0, 0.09, z))
    if dice.chance(0.55):
        cloth = shop.finish("fabric")
        for side in (-1, 1):
            curtain(shop, cloth, side * width / 2, head + 0.1)
    return Window(shop.to_world((0, 0.22, (sill + head) / 2)), -shop.frame[:3, 1], width, head - sill)


def solid_bay(shop: Workshop, wall: Finish, span: float, height: float) -> None:
    dice, trim = shop.dice, shop.finish("paint", "wood")
    shop.box(wall, (span + 0.02, WALL_THICKNESS, height), (0, 0.1, 0))
    shop.box(trim, (span, 0.035, dice.pick([0.08, 0.12, 0.12, 0.9])))
    if dice.chance(0.15):
        frame(shop, trim, 0.9, 2.05, (0, 0), 0.09)
        shop.box(shop.finish("wood", "paint"), (0.86, 0.04, 2.03))
        shop.box(shop.finish("metal"), (0.13, 0.12, 0.02), (0.32, 0, 1))
    elif dice.chance(0.15):
        frame(shop, wall, span * 0.75, height * 0.6, (0.01, height * 0.3), 0.04)
    else:
        for _ in range(dice.count(0, 2)):
            width, tall, bottom = dice.log(0.25, 1.3), dice.log(0.3, 1), dice(1, 1.6)
            with shop.at(dice(-0.3, 0.3) * span, dice(-0.01, 0)):
                shop.box(
                    shop.finish(*["printed"] * 4, "mirror", "screen", "paint"), (width, 0.03, tall), (0, 0, bottom)
                )
                frame(shop, shop.finish("wood", "metal", "plastic"), width, tall, (0, bottom), dice(0.015, 0.06))


def wall_of_bays(shop: Workshop, place: Place, length: float, height: float, glazed: float, furnished: float) -> None:
    """A wall along X that faces -Y."""
    dice = shop.dice
    bays, wall = max(1, round(length / dice(1.8, 3))), shop.finish("wall")
    for bay in range(bays):
        with shop.at((bay + 0.5) * length / bays - length / 2):
            if has_window := dice.chance(glazed):
                place.windows.append(window_bay(shop, wall, length / bays, height))
            else:
                solid_bay(shop, wall, length / bays, height)
            if dice.chance(furnished * (0.4 if has_window else 1)):
                with shop.at(dice(-0.3, 0.3), -0.33):
                    dice.pick(furniture.AGAINST_WALL + furniture.AGAINST_WALL_TOO)(shop)


def floor_spots(shop: Workshop, width: float, depth: float, count: int) -> list[np.ndarray]:
    spots: list[np.ndarray] = []
    for spot in shop.dice.rng.uniform(-0.5, 0.5, (40, 2)) * (width, depth):
        if len(spots) < count and all(np.linalg.norm(spot - other) > 1.5 for other in spots):
            spots.append(spot)
    return spots


def ceiling(shop: Workshop, width: float, depth: float, height: float) -> None:
    dice, finish = shop.dice, shop.finish(*["paint"] * 6, "wall", "wood")
    shop.box(finish, (width + 0.5, depth + 0.5, 0.1), (0, 0, height))
    if dice.chance(0.3):
        beam, drop = dice.pick([finish, shop.finish("wood")]), dice(0.08, 0.25)
        for x in np.arange(-width / 2, width / 2, dice(0.6, 2)):
            shop.box(beam, (0.18, depth, drop), (x, 0, height - drop))
    for x, y in floor_spots(shop, width - 1.5, depth - 1.5, dice.count(0, 4)):
        with shop.at(x, y, height):
            furniture.pendant(shop)


def room(shop: Workshop) -> Place:
    dice = shop.dice
    width, depth, height = dice.log(3.6, 10), dice.log(3.6, 9), dice.log(2.4, 4)
    place, busy = Place(np.array([width, depth, height]), indoors=True), dice(0.5, 1.2)
    shop.box(shop.finish("floor"), (width + 0.5, depth + 0.5, 0.1), (0, 0, -0.1))
    ceiling(shop, width, depth, height)
    for side in range(4):
        length, distance = (width, depth) if side % 2 == 0 else (depth, width)
        with shop.at(turn=side * np.pi / 2), shop.at(y=distance / 2):
            wall_of_bays(shop, place, length, height, 0.8 if side == 0 else dice.pick([0, 0, 0.5]), busy)
    for index, (x, y) in enumerate(floor_spots(shop, width - 2.2, depth - 2.2, 1 + int(busy * width * depth / 8))):
        with shop.at(x, y, turn=dice.angle() if dice.chance(0.4) else dice.count(0, 3) * np.pi / 2):
            if dice.chance(0.25):
                shop.box(shop.finish("rug"), (dice(1.5, 3), dice(1.2, 2.2), dice(0.005, 0.02)))
            if index and dice.chance(0.08):
                shop.lathe(shop.finish("wall"), [dice(0.15, 0.3)] * 2, [0, height], dice.pick([4, 24]))
            else:
                dice.pick(furniture.FREE_STANDING if index else furniture.FREE_STANDING[:3])(shop)
    return place


def building(shop: Workshop) -> None:
    dice = shop.dice
    width, storeys = dice(5, 12), dice.count(1, 3)
    for storey in range(storeys):
        with shop.at(z=3 * storey):
            wall_of_bays(shop, Place(np.zeros(3), indoors=False), width, 3, 0.6, 0)
    shop.box(shop.finish("wall"), (width, 4, 3 * storeys), (0, 2.6, 0))
    shop.box(shop.finish("wood", "stone"), (width + 0.6, 5.5, 0.2), (0, 2.2, 3 * storeys))


def yard(shop: Workshop) -> Place:
    dice = shop.dice
    y, x = np.mgrid[-40:40:50j, -40:40:50j]
    hills = (np.hypot(x, y) - 11).clip(0) * dice(0, 0.2) * (1 + np.sin(x / dice(3, 8)) * np.cos(y / dice(3, 8)))
    shop.sheet(shop.finish("ground"), x, y, hills)
    shop.box(shop.finish("ground", "floor"), (dice(2, 14), dice(2, 14), 0.01))
    for side in range(4):
        with shop.at(turn=side * np.pi / 2), shop.at(dice(-3, 3), dice(6, 9)):
            if dice.chance(0.55):
                building(shop)
    things = (props.tree, props.tree, props.tree, props.rock, props.rock, furniture.railing, *furniture.FREE_STANDING)
    for index, (east, north) in enumerate(floor_spots(shop, 13, 13, dice.count(10, 20))):
        with shop.at(east, north, turn=dice.angle()):
            (dice.pick(things) if index else furniture.dining_set)(shop)
    return Place(np.array([12, 12, 4]), indoors=False)
