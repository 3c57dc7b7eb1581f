"""A shot of cards, as its camera sees it at one time."""

from dataclasses import dataclass

import cv2
import numpy as np

from replate.imaging import Image, blur, pixel_grid, sample, size_of, tripled
from replate.tracking.bands import Area
from replate.training.judge.cards import DENSITY, Card, Shot

SIZE = (416, 224)


@dataclass(frozen=True)
class Layer:
    """A card in one frame."""

    card: Card
    area: Area
    at: Image  # (h,w,2) on the card
    albedo: Image
    alpha: Image
    light: Image
    sheen: Image
    unshadowed: Image  # what its shadow leaves of those behind it
    moved: Image  # x, y: how far it has gone by itself


def _to_frame(shot: Shot, card: Card, time: float) -> Image:
    """The homography from a card's pixels to the frame's, at a time from -0.5 to 0.5."""
    middle = np.divide(size_of(card.surface), 2)
    x, y, turn, growth = card.drift * time
    own = cv2.getRotationMatrix2D(middle.tolist(), np.degrees(turn), np.exp(growth)) / DENSITY
    own[:, 2] += card.origin + np.array([x, y])
    x, y, roll = shot.pan * time
    camera = np.array([[1, -roll, x], [roll, 1, y], [0, 0, 1]]) + np.outer(shot.travel * time, card.plane)
    return np.array([[1, 0, SIZE[0] / 2], [0, 1, SIZE[1] / 2], [0, 0, 1]]) @ camera @ np.vstack([own, [0, 0, 1]])


def layers_at(shot: Shot, time: float) -> list[Layer]:
    return [layer for card in shot.cards if (layer := _layer(shot, card, time))]


def _layer(shot: Shot, card: Card, time: float) -> Layer | None:
    to_frame, (width, height) = _to_frame(shot, card, time), size_of(card.surface)
    corners = np.array([[[0, 0], [width, 0], [0, height], [width, height]]], float)
    now, later = (cv2.perspectiveTransform(corners, _to_frame(shot, card, time + t))[0] for t in (0, shot.shutter))
    margin = card.limp + 4 + (card.shadow[3] > 0) * (np.abs(card.shadow[:2]) + 2 * card.shadow[2])
    (left, top), (right, bottom) = np.clip([now.min(0) - margin, now.max(0) + margin], 0, SIZE).astype(int)
    if min(right - left, bottom - top) < 2:
        return None
    area = np.s_[top:bottom, left:right]
    at: Image = cv2.perspectiveTransform(pixel_grid(SIZE)[area].copy(), np.linalg.inv(to_frame))
    if card.limp:
        at += np.float32(card.limp) * np.sin(at[..., ::-1] / 45 + np.float32(7 * time))
    surface = _smeared(sample(card.surface, at), (later - now).mean(0))
    sheen = sample(card.sheen, at + np.float32(time * (shot.travel[:2] + card.drift[:2] / 3)))
    alpha, (x, y, softness, depth) = surface[..., 3].copy(), card.shadow
    cast = cv2.warpAffine(alpha, np.array([[1, 0, x], [0, 1, y]]), size_of(alpha))
    unshadowed = np.ones(1, np.float32)
    if depth:
        unshadowed = 1 - tripled(np.float32(depth) * blur(cast, softness)) * card.tint
    albedo, light = surface[..., :3].copy(), sample(card.light, at)
    return Layer(card, area, at, albedo, alpha, light, tripled(sheen), unshadowed, card.drift[:2] * time)


def _smeared(image: Image, motion: Image) -> Image:
    across, down = (int(min(abs(along), 10) / 2) * 2 + 1 for along in motion)
    return cv2.blur(image, (across, down))


def composite(layers: list[Layer], colours: list[Image], shadows: bool = True) -> Image:
    picture = np.zeros((*SIZE[::-1], 3), np.float32)
    for layer, colour in zip(layers, colours, strict=True):
        behind = picture[layer.area]
        if shadows:
            behind *= layer.unshadowed
        behind += tripled(layer.alpha) * (colour - behind)
    return picture


def whereabouts(layers: list[Layer], cards: list[Card]) -> Image:
    """(H,W,3): x and y on the card that each pixel shows, and that card's number."""
    found = np.zeros((*SIZE[::-1], 3), np.float32)
    for layer in layers:
        number = np.full_like(layer.alpha, cards.index(layer.card))
        np.copyto(found[layer.area], cv2.merge([layer.at, number]), where=layer.alpha[..., None] > 0.5)
    return found
