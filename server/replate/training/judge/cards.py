"""A shot of flat cards at several depths. It hides and reveals as much as a path-traced one, far more cheaply."""

from dataclasses import dataclass

import cv2
import numpy as np

from replate.imaging import Image, pixel_grid, size_of
from replate.training.judge.finishes import Finish, akin, finish_of, shade, some_finish, tiled, waves
from replate.training.judge.shapes import outline
from replate.training.scenes.dice import Dice

DENSITY = 1.25  # a card's pixels to one of the frame's
STAGE = np.array([340.0, 190.0])  # half the backdrop, in the frame's pixels from its middle


@dataclass(frozen=True, eq=False)
class Card:
    finish: Finish
    origin: Image  # x, y of its corner, in the frame's pixels from its middle, half way through the shot
    plane: Image  # nearness = plane · (x, y, 1)
    surface: Image  # (h,w,4) albedo and alpha
    light: Image  # (h,w,3)
    sheen: Image  # (h,w): slides as the view turns
    drift: Image  # its own motion over the shot: x, y, turn, growth
    limp: float  # pixels that it bends by
    shadow: Image  # x, y, softness and depth of what it casts
    tint: Image  # (3,) of that depth
    facing: float  # -1..1, towards the lamp that an edit may change


class Shot:
    def __init__(self, dice: Dice, is_long: bool) -> None:
        self.dice, self.is_long = dice, is_long
        # People in dull clothes who cross a pale wall, and shade it, are both common and hard.
        self.is_corridor = dice.chance(0.45 if is_long else 0.25)
        pace = 0 if dice.chance(0.6 if self.is_corridor else 0.1) else dice.log(0.25, 1.5)
        lunge = dice.rng.normal(0, 1, 3).clip(-1.8, 1.8)
        self.travel = pace * lunge * (70, 18, 0.2)  # sideways, up and forwards, at a nearness of 1
        self.pan = pace * dice.rng.normal(0, [25, 10, 0.03]) - dice(0, 0.9) * self.travel * (1, 1, 0)
        self.shutter = dice.chance(0.4) * dice(0, 0.05)  # of the shot's length
        self.cards: list[Card] = []
        self._add_walls()
        walls = self.cards[:]
        for _ in range(int(dice.log(3, 12 if self.is_corridor else 45))):
            self._add_thing(dice.pick(walls))
        for _ in range(dice.pick([0, 1, 1, 2]) if pace and not self.is_corridor else dice.count(1, 3)):
            self._add_walker()
        self.cards[len(walls) :] = sorted(self.cards[len(walls) :], key=lambda card: card.plane[2] + card.limp)

    def _add(self, centre: Image, alpha: Image, plane: Image, standing: float, **motion: Image) -> None:
        dice, size = self.dice, size_of(alpha)
        used = [card.finish for card in self.cards]
        finish = dice.pick(used) if used and not motion and dice.chance(0.15) else some_finish(dice, used)
        if self.is_corridor and not used:
            finish = finish_of(dice, dice.pale(), 0.9)
        elif self.is_corridor and motion and dice.chance(0.7):
            finish = finish_of(dice, akin(dice, used[0].colour * dice(0.4, 0.9)), 0.75)
        shadow = np.array([*dice.rng.normal(0, 2 + 25 * standing, 2), dice.log(1, 14), dice(0, 0.55) * (standing > 0)])
        tint = np.ones(3)
        if self.is_long and motion and dice.chance(0.7):  # as a person's is in a room: broad, and of the bounced light
            shadow = np.array([*dice.rng.normal(0, [45, 25]), dice.log(5, 30), dice(0.15, 0.7)])
            tint += dice.rng.normal(0, 0.06, 3) + dice.rng.normal(0, 0.12) * np.array([-1, 0, 1])
        card = Card(
            finish,
            centre - np.divide(size, 2 * DENSITY),
            plane,
            cv2.merge([tiled(dice, finish.tile, size), alpha]),
            shade(dice, alpha, standing > 0 and dice.chance(0.75)),
            finish.gloss * np.exp(waves(dice, size, dice.log(12, 160), dice.log(0.4, 2.5))) / 2,
            motion.get("drift", np.zeros(4)),
            float(motion.get("limp", 0)),
            shadow,
            tint.astype(np.float32),
            dice(-1, 1),
        )
        self.cards.append(card)

    def _add_walls(self) -> None:
        """A backdrop, and floors or side walls that are hinged on it."""
        dice, size = self.dice, tuple((2 * DENSITY * STAGE).astype(int))
        back = np.array([*dice.rng.normal(0, 0.0004, 2), 0.6])
        self._add(np.zeros(2), np.ones(size[::-1], np.float32), back, 0)
        for angle in dice.rng.permutation([0, 90, 180, 90])[: dice.count(0, 3)]:
            angle = np.radians(angle + dice.rng.normal(0, 10))
            hinge = np.array([np.cos(angle), np.sin(angle), -dice(0.1, 0.85) * (110 + 100 * abs(np.cos(angle)))])
            past = np.append(hinge[:2] / DENSITY, hinge[2] - STAGE @ hinge[:2])
            alpha = np.clip(cv2.transform(pixel_grid(size), past[None]), 0, 1)
            self._add(np.zeros(2), alpha, back + hinge * dice(0.001, 0.005), 0)

    def _outline(self, height: float, aspect: float) -> Image:
        return outline(self.dice, (int(DENSITY * height * aspect) + 6, int(DENSITY * height) + 6))

    def _add_thing(self, wall: Card) -> None:
        dice = self.dice
        centre, standing = dice.rng.uniform(-0.75, 0.75, 2) * STAGE, dice.chance(0.75) * dice.log(0.03, 0.9)
        alpha = self._outline(dice.log(10, 170), dice.log(0.4, 2.5))
        tilt = dice.rng.normal(0, 0.0008, 2)
        plane = np.array([*tilt, 0.6 + standing - tilt @ centre]) if standing else wall.plane
        self._add(centre, alpha, plane, standing)

    def _add_walker(self) -> None:
        dice = self.dice
        drift = dice.rng.normal(0, [170, 70, 0.2, 0.25])
        centre = dice.rng.uniform(-0.3, 0.3, 2) * STAGE + dice(-0.4, 0.4) * drift[:2]
        height = dice(120, 380) if self.is_corridor else dice.log(60, 330)
        if self.is_corridor:  # in from the side or from below
            start = np.array(dice.pick([(290, 20), (-290, 20), (dice(-150, 150), 100 + height / 2)]))
            drift[:2] = (dice.rng.normal(0, [70, 30]) - start) * dice(0.9, 1.3)
            centre = start + drift[:2] / 2
        alpha, near = self._outline(height, dice.log(0.35, 1.3)), np.array([0, 0, dice(0.7, 1.4)])
        self._add(centre, alpha, near, 0.6, drift=drift, limp=np.array(dice(0.5, 8)))
