"""Small and organic things. Each stands on the origin."""

import numpy as np

from .finishes import Finish
from .workshop import Workshop


def vessel(shop: Workshop, finish: Finish, radii: np.ndarray, heights: np.ndarray) -> None:
    """A hollow turned shape with a thin wall."""
    inner = (radii[::-1] - 0.003).clip(0.001)
    shop.lathe(finish, [0, *radii, *inner, 0], [0, *heights, *heights[::-1].clip(0.006), 0.006])


def vase(shop: Workshop) -> None:
    dice, rise = shop.dice, np.linspace(0, 1, 12)
    radii = dice(0.035, 0.08) * (1 + dice(0.1, 0.55) * np.sin(rise * dice(3, 8) + dice(-0.5, 1)))
    height = dice(0.12, 0.38)
    vessel(shop, shop.finish("ceramic", "ceramic", "metal", "glass", "printed", "stone"), radii, rise * height)
    if dice.chance(0.5):
        with shop.at(z=height * 0.8, scale=dice(0.2, 0.45)):
            foliage(shop, flowers=dice.chance(0.6))


def bottle(shop: Workshop) -> None:
    radii = np.array([1, 1, 0.9, 0.5, 0.35, 0.35]) * shop.dice(0.025, 0.045)
    heights = np.array([0, 0.58, 0.66, 0.74, 0.8, 1]) * shop.dice(0.13, 0.32)
    vessel(shop, shop.finish("glass", "plastic", "ceramic", "metal"), radii, heights)
    if shop.dice.chance(0.5):
        shop.lathe(shop.finish("printed"), radii[:2] + 0.001, [0.02, heights[1] * 0.8])


def goblet(shop: Workshop) -> None:
    radii = np.array([0.033, 0.005, 0.005, 0.025, 0.04, 0.04, 0.032])
    heights = np.array([0, 0.05, 0.42, 0.5, 0.62, 0.78, 1]) * shop.dice(0.14, 0.22)
    vessel(shop, shop.finish("glass", "glass", "glass", "metal"), radii, heights)


def mug(shop: Workshop) -> None:
    finish = shop.finish("ceramic", "ceramic", "plastic", "glass", "metal", "printed")
    radius, height = shop.dice(0.033, 0.05), shop.dice(0.07, 0.13)
    vessel(shop, finish, radius * np.array([shop.dice(0.6, 1), 0.96, 1]), height * np.array([0, 0.4, 1]))
    arc = np.linspace(0, np.pi, 8)
    if shop.dice.chance(0.6):
        shop.tube(
            finish, np.c_[radius * 0.93 + 0.03 * np.sin(arc), 0 * arc, height * (0.55 + 0.3 * np.cos(arc))], 0.006
        )


def dish(shop: Workshop) -> None:
    dice, rise = shop.dice, np.linspace(0.4, 1, 6)
    radius = dice(0.07, 0.16)
    finish = shop.finish("ceramic", "ceramic", "paint", "metal", "wood")
    vessel(shop, finish, radius * rise, dice.log(0.015, 0.1) * (rise**3 - 0.06))
    fruit = shop.finish("plastic", "leaf", "fabric")
    for _ in range(dice.count(-3, 5)):
        shop.blob(fruit, [dice(0.04, 0.08)] * 3, (*dice.rng.normal(0, radius / 4, 2), 0.01), lumps=0.15)


def books(shop: Workshop) -> None:
    dice, height = shop.dice, 0.0
    for _ in range(dice.count(1, 4)):
        thickness = dice.log(0.003, 0.04)
        with shop.at(z=height, turn=dice(-0.3, 0.3)):
            shop.box(shop.finish("printed", "plastic", "paint"), (dice(0.12, 0.22), dice(0.2, 0.3), thickness))
        height += thickness


def carton(shop: Workshop) -> None:
    size = [shop.dice.log(0.03, 0.22) for _ in range(3)]
    shop.box(shop.finish("printed", "plastic", "plastic", "wood", "metal"), size)


def trinket(shop: Workshop) -> None:
    dice, height = shop.dice, 0.0
    finish = shop.finish("ceramic", "metal", "plastic", "fabric", "stone", "wood", "leather")
    for _ in range(dice.count(1, 3)):
        size = [dice(0.04, 0.16) for _ in range(3)]
        shop.blob(finish, size, (0, 0, height), dice(0.2, 1), dice.pick([0, 0.5]))
        height += size[2] * 0.75


def utensil(shop: Workshop) -> None:
    path = np.cumsum(shop.dice.rng.normal((0.03, 0, 0), (0, shop.dice.log(0.001, 0.02), 0), (7, 3)), 0)
    shop.tube(shop.finish("metal", "plastic"), path + np.array([-0.1, 0, 0.005]), shop.dice(0.003, 0.008))


def leaves(shop: Workshop, finish: Finish, places: np.ndarray, length: float) -> None:
    along, across = np.mgrid[0:1:4j, -1:1:3j]
    width = np.sin(along * 2.9 + 0.15) * shop.dice(0.1, 0.35)
    for x, y, z in places:
        with shop.at(x, y, z, shop.dice.angle(), shop.dice(-0.7, 1), length * shop.dice(0.6, 1.2)):
            shop.sheet(finish, across * width, along, 0.3 * np.abs(across) * width - 0.3 * along**2)


def foliage(shop: Workshop, flowers: bool = False) -> None:
    dice, rise = shop.dice, np.linspace(0, 1, 6)[:, None]
    green, petal, length = shop.finish("leaf"), shop.finish("plastic", "paint"), dice.log(0.1, 0.4)
    for _ in range(dice.count(4, 9)):
        stem = rise**2 * [*dice.rng.normal(0, 0.25, 2), 0] + rise * [0, 0, dice(0.4, 1.1)]
        shop.tube(green, stem, 0.006)
        leaves(shop, green, np.repeat(stem[2:], 1 + (length < 0.2), 0), length)
        if flowers:
            shop.blob(petal, (0.16, 0.16, 0.12), stem[-1], lumps=0.6)


def plant(shop: Workshop) -> None:
    radius, height = shop.dice(0.1, 0.2), shop.dice(0.2, 0.45)
    shop.lathe(shop.finish("ceramic", "stone", "plastic"), [radius * 0.7, radius, 0], [0, height, height - 0.03])
    with shop.at(z=height - 0.05, scale=shop.dice(0.6, 1.3)):
        foliage(shop)


def small_plant(shop: Workshop) -> None:
    with shop.at(scale=shop.dice(0.2, 0.4)):
        plant(shop)


def tree(shop: Workshop) -> None:
    dice, green = shop.dice, shop.finish("leaf")
    height = dice(0.3, 3.5)
    for _ in range(dice.count(2, 4)):
        crown = np.array([*dice.rng.normal(0, 0.6, 2), height + dice(0, 1)])
        shop.tube(shop.finish("wood"), np.array([(0, 0, 0), (0, 0, height * 0.6), crown]), [0.16, 0.11, 0.03])
        leaves(shop, green, crown + dice.rng.normal(0, 0.42, (70, 3)), 0.45)


def rock(shop: Workshop) -> None:
    shop.blob(shop.finish("ground"), [shop.dice.log(0.3, 2) for _ in range(3)], (0, 0, -0.15), shop.dice(0.5, 1), 0.6)


def limb(shop: Workshop, finish: Finish, root: np.ndarray, heading: np.ndarray, radius: float) -> np.ndarray:
    """A bent, creased tube. Returns its far end."""
    rise = np.linspace(0, 1, 10)[:, None]
    path = root + rise * heading + (rise - 0.4).clip(0) * shop.dice.rng.normal(0, 0.25 * np.linalg.norm(heading), 3)
    shop.tube(finish, path, radius * (1 - 0.4 * rise[:, 0]) * shop.dice.rng.normal(1, 0.05, 10))
    return path[-1]


def hand(shop: Workshop, skin: Finish) -> None:
    shop.blob(skin, (0.085, 0.11, 0.035), (0, 0.03, -0.017), 0.7)
    for x in np.linspace(-0.033, 0.033, 5):
        limb(shop, skin, np.array([x, 0.06, 0]), np.array([x, 0.09, -0.01]), 0.011)


def reaching_arm(shop: Workshop) -> None:
    skin = shop.finish("skin")
    with shop.at(z=shop.dice(0.04, 0.15), tilt=-shop.dice(0.1, 0.6)):
        shop.tube(
            shop.dice.pick([skin, shop.finish("fabric")]), [(0, -0.6, 0), (0, -0.2, 0), (0, 0, 0)], [0.05, 0.042, 0.027]
        )
        hand(shop, skin)


def person(shop: Workshop) -> None:
    dice = shop.dice
    skin, top, trousers = shop.finish("skin"), shop.finish("fabric", "leather"), shop.finish("fabric")
    shop.blob(top, (dice(0.36, 0.46), dice(0.22, 0.3), 0.68), (0, 0, 0.82), 0.65, 0.15)
    shop.tube(skin, [(0, 0, 1.45), (0, 0, 1.58)], 0.05)
    shop.blob(skin, (0.155, 0.19, 0.23), (0, -0.01, 1.52), 0.9, 0.1)
    shop.blob(Finish(dice.brown() * dice(0.1, 0.7), 0.5), (0.18, 0.2, 0.18), (0, 0.02, 1.6), lumps=0.15)
    for side in (-1, 1):
        foot = limb(
            shop, trousers, np.array([0.09 * side, 0, 0.95]), np.array([0.04 * side, dice(-0.2, 0.2), -0.9]), 0.1
        )
        shop.blob(shop.finish("leather"), (0.1, 0.26, 0.09), foot - (0, 0.05, 0.05), 0.7)
        reach = np.array([dice(0.05, 0.25) * side, dice(-0.35, 0.1), -0.5])
        x, y, z = limb(shop, dice.pick([top, top, skin]), np.array([0.18 * side, 0, 1.43]), reach, 0.06)
        with shop.at(x, y, z, dice.angle(), -1.3):
            hand(shop, skin)
    shop.mark("subject", 1.35)


CLUTTER = (vase, bottle, goblet, mug, mug, dish, dish, books, carton, trinket, utensil, small_plant)


def scatter(shop: Workshop, width: float, depth: float, height: float, count: int) -> None:
    dice = shop.dice
    for _ in range(count):
        with shop.at(dice(-0.45, 0.45) * width, dice(-0.4, 0.4) * depth, height, dice.angle(), scale=dice(0.85, 1.3)):
            dice.pick(CLUTTER)(shop)
