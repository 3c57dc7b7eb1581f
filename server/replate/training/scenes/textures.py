"""Tiling colour maps, (SIZE, SIZE, 3) and linear, each made from a base colour."""

from collections.abc import Callable

import numpy as np

from .dice import Dice

SIZE = 256
V, U = np.mgrid[:SIZE, :SIZE] / SIZE

Texture = Callable[[Dice, np.ndarray], np.ndarray]


def noise(dice: Dice, falloff: float, stretch: float = 1, size: int = SIZE) -> np.ndarray:
    frequency = np.hypot(np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size) * stretch) + 2 / size
    field = np.fft.irfft2(np.fft.rfft2(dice.rng.normal(size=(size, size))) / frequency**falloff)
    return (field - field.mean()) / field.std()


def mix(first: np.ndarray, second: np.ndarray, amount: np.ndarray) -> np.ndarray:
    return first + (second - first) * amount.clip(0, 1)[..., None]


def partner(dice: Dice, colour: np.ndarray) -> np.ndarray:
    return colour * dice.log(0.25, 1.6) if dice.chance(0.5) else dice.colour()


def mottle(dice: Dice, colour: np.ndarray) -> np.ndarray:
    return colour * np.exp(noise(dice, dice(0.3, 1.4)) * dice.log(0.03, 0.35))[..., None]


def grain(dice: Dice, colour: np.ndarray) -> np.ndarray:
    figure = noise(dice, dice(0.7, 1.3), dice(8, 30)) + 0.6 * np.sin(dice(2, 9) * noise(dice, 2.5, 6))
    return colour * np.exp(figure[..., None] * dice(0.06, 0.3) * np.array([0.85, 1, 1.15]))


def paving(dice: Dice, face: np.ndarray, rows: int, columns: int, joint: np.ndarray, stagger: float) -> np.ndarray:
    row = (V * rows).astype(int)
    along = U * columns + row * stagger
    cells = np.exp(dice.rng.normal(size=(rows, columns, 1)) * dice.log(0.02, 0.35))
    width = dice(0.9, 2.2) / SIZE
    in_joint = (V * rows % 1 < width * rows) | (along % 1 < width * columns)
    return mix(face * cells[row, along.astype(int) % columns], joint, in_joint * 1.0)


def planks(dice: Dice, colour: np.ndarray) -> np.ndarray:
    return paving(dice, grain(dice, colour), dice.count(6, 18), dice.count(1, 3), colour * dice(0.3, 0.9), dice(0, 1))


def tiles(dice: Dice, colour: np.ndarray) -> np.ndarray:
    across = dice.count(2, 10)
    return paving(dice, dice.pick([mottle, marble])(dice, colour), across, across, partner(dice, colour), 0)


def bricks(dice: Dice, colour: np.ndarray) -> np.ndarray:
    return paving(dice, mottle(dice, colour), 2 * dice.count(5, 10), dice.count(4, 6), dice.pale() * dice(0.3, 1), 0.5)


def marble(dice: Dice, colour: np.ndarray) -> np.ndarray:
    veins = np.exp(-np.abs(noise(dice, dice(1.6, 2.2), dice(1, 3))) * dice(3, 14))
    return mix(mottle(dice, colour), partner(dice, colour), veins * dice(0.3, 0.9))


def stripes(dice: Dice, colour: np.ndarray) -> np.ndarray:
    repeats, duty = dice.count(2, 14), dice(0.1, 0.6)
    first, second = (1.0 * (axis * repeats % 1 < duty) for axis in (U, V))
    pattern = dice.pick([first, second, (first + second) / 2, np.abs(first - second)])
    return mix(mottle(dice, colour), partner(dice, colour), pattern)


def ornament(dice: Dice, colour: np.ndarray) -> np.ndarray:
    size = dice.pick([16, 32, 64, 128])
    motif = noise(dice, dice(1.5, 3), size=size)
    motif = np.tile(np.block([[motif, motif[:, ::-1]], [motif[::-1], motif[::-1, ::-1]]]), (SIZE // size // 2,) * 2)
    ground = mix(mottle(dice, colour), partner(dice, colour), (motif - dice(0, 1)) * 8)
    return mix(ground, partner(dice, colour), (-motif - dice(0.5, 2)) * 8)


def collage(dice: Dice, colour: np.ndarray) -> np.ndarray:
    picture = mottle(dice, colour)
    palette = [dice.colour() for _ in range(dice.count(2, 6))]
    for _ in range(int(dice.log(5, 150))):
        height, width = (int(dice.log(4, 80)) for _ in range(2))
        top, left = dice.count(0, SIZE - height), dice.count(0, SIZE - width)
        y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
        inside = x * x + y * y < dice.pick([1, 3])
        picture[top : top + height, left : left + width][inside] = dice.pick(palette)
    return picture


def lettering(dice: Dice, colour: np.ndarray) -> np.ndarray:
    cells = dice.pick([32, 64, 128])
    y, x = np.mgrid[:cells, :cells]
    words = np.kron(dice.rng.random((cells // 8, cells // 4)) < 0.7, np.ones((8, 4)))
    ink = (dice.rng.random((cells, cells)) < 0.6) * (y % 8 < 5) * (x % 4 < 3) * words
    return mix(mottle(dice, colour), dice.colour(), np.kron(ink, np.ones((SIZE // cells,) * 2)))
