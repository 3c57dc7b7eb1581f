"""What an artist might do to a shot of cards: new paint, patterns and lettering, and new light and shadows."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from replate.imaging import Image, blur, box, grow, pixel_grid, ramp, resize, sample, size_of, tripled
from replate.training.judge.cards import DENSITY, STAGE, Card, Shot
from replate.training.judge.filming import Layer, composite
from replate.training.judge.finishes import pattern, tiled, waves
from replate.training.judge.shapes import blob, lattice, letters, outline
from replate.training.scenes.dice import Dice

FIELD = (340, 190)  # a light's size, over the whole stage


@dataclass
class Edit:
    gains: dict[Card, Image] = field(default_factory=dict)  # (3,) on a card's albedo
    paints: dict[Card, Image] = field(default_factory=dict)  # (h,w,4) over it: premultiplied colour and alpha
    reliefs: dict[Card, Image] = field(default_factory=dict)  # (h,w) gain on its light
    overrun: int = 0  # pixels that new colours stray over their outlines by
    removed: Card | None = None
    light: Image | None = None  # FIELD: log gain on all light
    slant: Image = field(default_factory=lambda: np.zeros(2))  # how far the light's pattern shifts with nearness
    directness: float = 0.0  # how much the way that a card faces matters
    haze: float = 0.0

    def picture(self, layers: list[Layer]) -> Image:
        layers = [layer for layer in layers if layer.card is not self.removed]
        picture = composite(layers, [self._colour(layer) for layer in layers])
        if not self.overrun:
            return picture
        painted = composite(layers, [np.array(layer.card in self.gains, np.float32) for layer in layers], shadows=False)
        side = 2 * self.overrun + 1
        paint = box(picture * painted, side + 2) / (box(painted, side + 2) + 1e-6)
        return picture + (grow(painted, self.overrun) - painted) * (paint - picture)

    def _colour(self, layer: Layer) -> Image:
        card, albedo, light, sheen = layer.card, layer.albedo, layer.light, layer.sheen
        if card in self.gains:
            albedo = albedo * self.gains[card]
        if card in self.paints:
            paint = sample(self.paints[card], layer.at)
            albedo = albedo * tripled(1 - paint[..., 3]) + paint[..., :3]
        if card in self.reliefs:
            light = light * tripled(sample(self.reliefs[card], layer.at))
        if self.light is None:
            return albedo * light + sheen
        gain = self._light_on(layer)
        return (albedo * light + sheen) * gain + self.haze * np.abs(gain - 1)

    def _light_on(self, layer: Layer) -> Image:
        assert self.light is not None
        card = layer.card
        placed = np.hstack([np.eye(2) / DENSITY, (card.origin + layer.moved)[:, None]])
        nearness = card.plane @ np.vstack([placed, [0, 0, 1]]) - (0, 0, 0.6)
        to_field = (placed + np.outer(self.slant, nearness) + np.outer(STAGE, [0, 0, 1])) / 2
        log_gain = sample(self.light, cv2.transform(layer.at, to_field))
        return np.exp(log_gain * np.float32(1 + self.directness * card.facing))


def some_edit(dice: Dice, shot: Shot, shown: Image) -> Edit:
    """`shown` is the number of the card that each pixel of the key shows."""
    edit, share = Edit(), np.bincount(shown.astype(int).ravel(), minlength=len(shot.cards)) ** 0.7
    kinds = dice.pick([[recolour]] * 4 + [[recolour] * 2, [recolour, letter], [recolour, letter], [letter]])
    kinds = dice.pick(
        [kinds] * 5 + [[repaper], [repaper], [emboss], [relight], [cast_shadows], [relight, cast_shadows]]
    )
    if shot.is_long and dice.chance(0.2):
        kinds = [recolour, letter]
    for kind in kinds:
        if kind is not letter or not edit.gains:
            number = int(dice.rng.choice(len(share), p=share / share.sum()))
        kind(dice, edit, shot, shot.cards[number])
    if edit.gains and dice.chance(0.15):
        remove(dice, edit, shot, shown, number)
    if shot.is_long and edit.gains and dice.chance(0.25):
        edit.overrun = dice.count(1, 3)
    if edit.light is None and dice.chance(0.4):
        bounce(dice, edit, shown == number, edit.gains.get(shot.cards[number], dice.vivid() * 2))
    return edit


def _kin(dice: Dice, shot: Shot, card: Card) -> list[Card]:
    return [other for other in shot.cards if other.finish is card.finish] if dice.chance(0.4) else [card]


def recolour(dice: Dice, edit: Edit, shot: Shot, card: Card) -> None:
    new = dice.pick([dice.colour, dice.vivid, lambda: dice.vivid() ** 1.5])()
    gain = (new / card.finish.colour) ** dice.pick([1, 1, 1, dice(0.15, 1)])
    edit.gains |= dict.fromkeys(_kin(dice, shot, card), gain.astype(np.float32))


def repaper(dice: Dice, edit: Edit, shot: Shot, card: Card) -> None:
    tile = cv2.merge([pattern(dice, dice.colour()), np.ones(card.finish.tile.shape[:2], np.float32)])
    edit.paints |= {other: tiled(dice, tile, size_of(other.surface)) for other in _kin(dice, shot, card)}


def letter(dice: Dice, edit: Edit, shot: Shot, card: Card) -> None:
    """Lettering, a daub or a painted-in object, which follows none of the plate's edges."""
    paint = edit.paints[card] = np.zeros_like(card.surface)
    width, height = size_of(paint)
    for _ in range(dice.count(1, 6)):
        across, down = min(int(dice.log(12, 320)), width), min(int(dice.log(12, 150)), height)
        x, y = (int(room * dice(0.15, 0.85)) for room in (width - across, height - down))
        alpha = blur(
            outline(dice, (across, down), (letters, letters, blob, lattice)), dice.pick([0.3, 0.3, dice(1, 5)])
        )
        patch = paint[y : y + down, x : x + across]
        patch += alpha[..., None] * (np.append(dice.colour(), 1).astype(np.float32) - patch)


def remove(dice: Dice, edit: Edit, shot: Shot, shown: Image, number: int) -> None:
    """Paint out a small thing that lies on the repainted surface."""
    beside = np.unique(shown[grow((shown == number).view(np.uint8), 1) > 0]).astype(int)
    if small := [other for other in beside if other > number and (shown == other).mean() < 0.015]:
        edit.removed = shot.cards[dice.pick(small)]


def emboss(dice: Dice, edit: Edit, shot: Shot, card: Card) -> None:
    depth, length, level = dice.log(0.05, 0.5), dice.log(4, 60), dice.pick([0, dice(-1, 0.5)])
    for other in _kin(dice, shot, card):
        edit.reliefs[other] = np.exp(level + depth * waves(dice, size_of(other.surface), length, dice.log(0.3, 3)))


def relight(dice: Dice, edit: Edit, shot: Shot, card: Card) -> None:
    colour = (dice.rng.normal(0, 0.3, 3) + dice.rng.normal(0, 0.3)).astype(np.float32)
    edit.light = tripled(1 + dice(0, 0.6) * waves(dice, FIELD, dice.log(30, 200))) * colour
    edit.slant, edit.directness, edit.haze = dice.rng.normal(0, 80, 2), dice(0, 0.7), dice.chance(0.3) * dice(0, 0.25)


def cast_shadows(dice: Dice, edit: Edit, shot: Shot, card: Card) -> None:
    """Or patches of sun."""
    softness = dice.log(0.05, 1)
    bars = ramp(waves(dice, FIELD, dice.log(5, 60), dice.log(0.15, 6)), -softness, softness)
    away = np.linalg.norm(pixel_grid(FIELD) - dice.rng.uniform(0.3, 0.7, 2) * FIELD, axis=-1).astype(np.float32)
    reach, colour = dice.log(25, 150), dice(0.3, 1.3) * dice.pick([-1, -1, 1]) + dice.rng.normal(0, 0.1, 3)
    cast = tripled(bars * ramp(away, reach, 0.8 * reach)) * colour.astype(np.float32)
    edit.light = cast if edit.light is None else edit.light + cast
    edit.slant, edit.directness = dice.rng.normal(0, 200, 2), dice(0, 1)


def bounce(dice: Dice, edit: Edit, surface: Image, gain: Image) -> None:
    """The faint light that a changed surface throws around it."""
    width, height = size_of(surface)
    x, y = FIELD[0] - width // 2, FIELD[1] - height // 2
    placed = resize(np.pad(surface.astype(np.float32), [(y, y), (x, x)]), FIELD)
    spread = blur(placed, dice.log(6, 30)) + dice(0, 2) * placed.mean()
    edit.light = tripled(spread) * (dice(0.03, 0.3) * np.log(gain).clip(-1.5, 1.5)).astype(np.float32)
    edit.directness = dice(0, 0.8)
