"""Furniture. Each piece stands on the origin and faces -Y; one that goes against a wall has its back at y = 0.3."""

from itertools import product

import numpy as np

from . import props
from .finishes import Finish
from .workshop import Workshop


def legs(shop: Workshop, finish: Finish, width: float, depth: float, height: float) -> None:
    square, radius, splay = shop.dice.chance(0.4), shop.dice(0.01, 0.028), shop.dice(1, 1.2)
    for x, y in product((-width / 2, width / 2), (-depth / 2, depth / 2)):
        if square:
            shop.box(finish, (2 * radius, 2 * radius, height), (x, y, 0))
        else:
            shop.tube(finish, [(x * splay, y * splay, 0), (x, y, height)], [radius * 0.7, radius])


def chair(shop: Workshop, style: int, frame: Finish, seat: Finish) -> None:
    legs(shop, frame, 0.38, 0.38, 0.44)
    shop.blob(seat, (0.46, 0.46, 0.04 + 0.03 * style), (0, 0, 0.42), 0.25)
    with shop.at(y=0.2, z=0.44, tilt=-0.13):
        if style == 0:
            for x in np.linspace(-0.19, 0.19, 5):
                shop.tube(frame, [(x, 0, 0), (x, 0, 0.45)], 0.012)
            shop.box(frame, (0.44, 0.03, 0.08), (0, 0, 0.42))
        elif style == 1:
            up, around = np.mgrid[0:1:4j, -1.2:1.2:9j]
            shop.sheet(seat, 0.26 * np.sin(around), 0.2 * np.cos(around) - 0.17, up * (0.44 - 0.12 * around**2))
        else:
            shop.blob(seat, (0.45, 0.08, 0.55), (0, 0, 0.03), 0.3)


def table(shop: Workshop, width: float, depth: float, height: float) -> None:
    dice = shop.dice
    top, frame = shop.finish("wood", "wood", "paint", "stone", "plastic"), shop.finish("wood", "metal", "plastic")
    if dice.chance(0.3):
        radius = (width + depth) / 4
        width = depth = radius * 1.5
        shop.disc(top, radius, height - 0.03, height)
        shop.lathe(frame, [radius * 0.5, 0.04, 0.04], [0, 0.05, height - 0.03])
        if dice.chance(0.4):
            with shop.at(z=height + 0.002):
                cloth = shop.finish("fabric", "paint")
                shop.lathe(cloth, np.array([1.08, 1.06, 0]) * radius, [-dice(0.3, 0.9) * height, 0, 0], 120, 0.035)
    else:
        thickness = dice(0.015, 0.07)
        shop.box(
            shop.finish("glass") if dice.chance(0.08) else top, (width, depth, thickness), (0, 0, height - thickness)
        )
        legs(shop, frame, width * 0.85, depth * 0.8, height - thickness)
    props.scatter(shop, width, depth, height, dice.count(2, 4 + int(10 * width * depth)))
    shop.mark("tabletop", height + 0.04)


def dining_set(shop: Workshop) -> None:
    dice = shop.dice
    width, depth = dice(1, 2.2), dice(0.8, 1.1)
    table(shop, width, depth, 0.75)
    design = dice.count(0, 2), shop.finish("wood", "metal", "plastic"), shop.finish("fabric", "leather", "wood")
    for x, side in product(np.arange(-width / 2 + 0.3, width / 2, 0.6), (0, 1)):
        if dice.chance(0.8):
            with shop.at(turn=side * np.pi), shop.at(x, depth / 2 + dice(0, 0.3), turn=dice(-0.3, 0.3)):
                chair(shop, *design)
    if dice.chance(0.2):
        with shop.at(z=0.75, turn=dice.angle()):
            props.reaching_arm(shop)


def low_table(shop: Workshop) -> None:
    table(shop, shop.dice(0.5, 1.2), shop.dice(0.45, 0.7), shop.dice(0.35, 0.75))


def pillows(shop: Workshop, width: float, height: float) -> None:
    dice = shop.dice
    for _ in range(dice.count(0, 4)):
        with shop.at(dice(-0.4, 0.4) * width, -0.15, height, dice(-0.4, 0.4), dice(-0.6, -0.2)):
            shop.blob(shop.finish("fabric"), (dice(0.35, 0.55), 0.15, 0.4), (0, 0, 0), 0.55, 0.15)


def sofa(shop: Workshop) -> None:
    dice, cover = shop.dice, shop.finish("fabric", "fabric", "leather")
    seats, soft, back, arm = dice.count(1, 3), dice(0.15, 0.45), dice(0.45, 0.7), dice(0.35, 0.6)
    width = seats * 0.68
    with shop.at(y=-0.15):
        legs(shop, shop.finish("wood", "metal"), width, 0.7, 0.14)
        shop.blob(cover, (width + 0.1, 0.85, 0.22), (0, 0, 0.1), 0.12)
    for x in (np.arange(seats) - (seats - 1) / 2) * 0.68:
        shop.blob(cover, (0.69, 0.75, 0.18), (x, -0.23, 0.3), soft, 0.04)
        shop.blob(cover, (0.7, 0.25, back), (x, 0.17, 0.3), soft, 0.06)
    for side in (-1, 1):
        shop.blob(cover, (0.18, 0.85, arm), (side * (width / 2 + 0.07), -0.15, 0.1), soft)
    pillows(shop, width, 0.45)
    shop.mark("subject", 0.5)


def bed(shop: Workshop) -> None:
    dice, frame = shop.dice, shop.finish("wood", "fabric", "paint")
    width = dice(1, 1.9)
    shop.box(frame, (width + 0.1, 0.08, dice(0.8, 1.3)), (0, 0.25, 0))
    shop.blob(shop.finish("paint", "fabric"), (width, 2, 0.45), (0, -0.75, 0.05), 0.15)
    along, across = np.mgrid[-1.85:-0.35:36j, -1:1:44j]
    phases = np.stack([along, across], -1) @ dice.rng.normal(0, 8, (2, 8))
    creases = np.abs(np.sin(phases + np.sin(phases[..., ::-1] / 2))).mean(-1) * dice(0.03, 0.12)
    drape = 0.5 - 0.35 * across**16 - 3 * (-1.75 - along).clip(0)
    shop.sheet(shop.finish("fabric"), np.sin(across * 1.57) * (width / 2 + 0.04 + creases), along, drape + creases)
    pillows(shop, width, 0.48)
    shop.mark("subject", 0.6)


def cupboards(shop: Workshop, width: float, height: float, depth: float, finish: Finish) -> None:
    shop.box(finish, (width, depth, height), (0, 0.3 - depth / 2, 0))
    columns, rows, handle = max(1, round(width / 0.5)), shop.dice.count(1, 3), shop.finish("metal")
    panelled, front = shop.dice.chance(0.4), 0.29 - depth
    for column, row in product(range(columns), range(rows)):
        x, z = (column + 0.5) * width / columns - width / 2, row * height / rows
        shop.box(finish, (width / columns - 0.012, 0.02, height / rows - 0.012), (x, front, z))
        if panelled:
            shop.box(finish, (width / columns * 0.7, 0.04, height / rows * 0.6), (x, front, z + height / rows * 0.15))
        shop.box(handle, (0.14, 0.06, 0.014), (x, front, z + height / rows * 0.82))


def sideboard(shop: Workshop) -> None:
    dice, finish = shop.dice, shop.finish("wood", "paint", "plastic")
    width, height = dice(0.6, 2.4), dice(0.45, 0.95)
    cupboards(shop, width, height, 0.55, finish)
    shop.box(shop.finish("stone", "wood", "paint"), (width + 0.03, 0.6, 0.03), (0, 0, height))
    props.scatter(shop, width, 0.5, height + 0.03, dice.count(1, 8))
    shop.mark("subject", height + 0.1)
    if dice.chance(0.35):
        with shop.at(z=1.5):
            cupboards(shop, width, 0.7, 0.33, finish)
    elif dice.chance(0.4):
        shop.box(shop.finish("screen"), (width * 0.7, 0.04, width * 0.4), (0, 0.15, height + 0.08))


def wardrobe(shop: Workshop) -> None:
    cupboards(shop, shop.dice(0.6, 1.8), shop.dice(1.6, 2.3), 0.55, shop.finish("wood", "wood", "paint", "metal"))


def shelves(shop: Workshop) -> None:
    dice, finish = shop.dice, shop.finish("wood", "paint", "plastic")
    width, levels = dice(0.7, 1.8), np.arange(dice.pick([0.05, 0.05, 1.1]), dice(1.5, 2.3), 0.38)
    for side in (-1, 1):
        shop.box(finish, (0.025, 0.3, levels[-1] - levels[0]), (side * width / 2, 0.14, levels[0]))
    for z in levels:
        with shop.at(y=0.14, z=z):
            shop.box(finish, (width, 0.3, 0.025))
            props.scatter(shop, width, 0.1, 0.025, dice.count(0, 3))
            for x in np.arange(dice(-0.47, 0) * width, dice(-0.3, 0.47) * width, 0.04):
                shop.box(shop.finish("plastic", "printed"), (0.037, dice(0.14, 0.2), dice(0.18, 0.29)), (x, 0, 0.025))
    shop.mark("subject", 1.2)


def shade(shop: Workshop, height: float) -> None:
    dice, finish = shop.dice, shop.finish("lampshade", "lampshade", "metal", "plastic", "glass")
    radius, rise = dice(0.1, 0.25), np.linspace(0, 1, 6)
    shop.lathe(finish, radius * (1 - dice(0, 0.8) * rise ** dice(1, 3)), height + rise * dice(0.15, 0.3))
    shop.mark("lamp", height + 0.03)


def standing_lamp(shop: Workshop) -> None:
    height = shop.dice(1, 1.6)
    shop.lathe(shop.finish("metal", "wood", "plastic"), [0.15, 0.15, 0.013, 0.013], [0, 0.02, 0.03, height - 0.05])
    shade(shop, height)


def pendant(shop: Workshop) -> None:
    """Hangs from the origin."""
    dice, finish = shop.dice, shop.finish("metal", "plastic")
    drop, arms = dice(0.45, 1), dice.pick([0, 0, 3, 6])
    shop.tube(finish, [(0, 0, 0), (0, 0, 0.15 - drop)], 0.008)
    if not arms:
        shade(shop, -drop)
    for arm in range(arms):
        with shop.at(z=0.15 - drop, turn=arm * 2 * np.pi / arms):
            shop.tube(finish, [(0, 0, 0), (0.15, 0, -0.1), (0.3, 0, -0.08), (0.36, 0, 0.02)], 0.009)
            shop.blob(shop.finish("lampshade", "glass"), [0.11] * 3, (0.36, 0, 0))


def railing(shop: Workshop) -> None:
    finish, height = shop.finish("metal", "wood", "paint"), shop.dice(0.7, 2.2)
    for x in np.arange(-0.9, 0.9, shop.dice(0.07, 0.2)):
        shop.box(finish, (0.03, 0.03, height), (x, 0.2, 0))
    shop.box(finish, (1.85, 0.06, 0.04), (0, 0.2, height))


def stairs(shop: Workshop) -> None:
    finish = shop.finish("wood", "stone", "paint")
    for step in range(shop.dice.count(3, 9)):
        shop.box(finish, (0.28, 0.9, 0.18 * (step + 1)), (0.28 * step - 1, -0.15, 0))


def crates(shop: Workshop) -> None:
    with shop.at(scale=shop.dice(2.5, 5)):
        shop.dice.pick([props.carton, props.carton, props.trinket, props.vase])(shop)


AGAINST_WALL = (sofa, sofa, bed, sideboard, sideboard, sideboard, wardrobe, shelves, shelves, standing_lamp)
AGAINST_WALL_TOO = (props.plant, low_table, railing, stairs, crates)
FREE_STANDING = (dining_set, dining_set, low_table, low_table, sofa, props.plant, props.person, props.person, crates)
