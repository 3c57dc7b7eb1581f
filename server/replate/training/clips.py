"""A data set's clip as an engine sees it: `rgb` and the four passes, each (T,3,H,W) and encoded from 0 to 1."""

from pathlib import Path

import cv2
import numpy as np
import torch
from einops import rearrange
from numpy.random import Generator
from torch import Tensor

from replate import srgb
from replate.engines.protocol import Size
from replate.training.augment import (
    Layers,
    diffuse_share,
    grey,
    mirrored,
    recolour,
    regrade_light,
    typical_level,
    with_sky,
)
from replate.training.dataset import read_clip

Clip = dict[str, Tensor]

MID_GREY = 0.18
TIGHTEST_CROP = 0.6


def plain_clip(path: Path, size: Size, length: int) -> Clip:
    """The middle of its first frames, at a normal exposure."""
    layers = read_clip(path, slice(length))
    frames, _, height, width = layers["albedo"].shape
    full = np.array([width, height])
    crop = _widest_crop(full, size)
    return _encoded(_strip(layers, [(frame, (full - crop) // 2) for frame in range(frames)], crop, size), frames, 1)


def varied_clip(path: Path, size: Size, length: int, rng: Generator) -> Clip:
    """Exactly `length` frames, newly framed, coloured and lit. A short clip plays to and fro; a still is panned."""
    layers = read_clip(path)
    frames, _, height, width = layers["albedo"].shape
    full = np.array([width, height])
    widest = _widest_crop(full, size)
    crop = (widest * rng.uniform(min(max(TIGHTEST_CROP, size[0] / widest[0]), 1), 1)).astype(int)
    start, end = (full - crop) * rng.random((2, 2))
    corners = np.linspace(start, end if frames == 1 else start, length).round().astype(int)
    order = np.resize([*range(frames), *range(frames - 2, 0, -1)], max(frames, length))
    order = order[rng.integers(len(order) - length + 1) :][:length][:: rng.choice((1, -1))]
    strip = _strip(layers, list(zip(order, corners, strict=True)), crop, size)
    del layers  # over a gigabyte at full size
    if rng.random() < 0.5:
        strip = mirrored(strip)
    if rng.random() < 0.8:
        strip["albedo"] += (recolour(strip["albedo"], rng) - strip["albedo"]) * diffuse_share(strip["material"])
    light = regrade_light(strip["irradiance"], rng)
    strip["irradiance"] *= light
    strip["residual"] *= light
    return _encoded(strip, length, float(np.exp(rng.normal(0, 0.3))))


def _widest_crop(full: np.ndarray, size: Size) -> np.ndarray:
    return (np.array(size) * (full / size).min()).round().astype(int)


def _strip(layers: Layers, views: list[tuple[int, np.ndarray]], crop: np.ndarray, size: Size) -> Layers:
    """The views (frame, corner) stacked as one tall (T×H,W,3) picture, so that a grade treats all frames alike."""

    def view(frame: np.ndarray, x: int, y: int) -> np.ndarray:
        return cv2.resize(cv2.merge(list(frame[:, y : y + crop[1], x : x + crop[0]])), size, interpolation=method)

    method = cv2.INTER_AREA if crop[0] > size[0] else cv2.INTER_LINEAR
    return {name: np.vstack([view(values[at], *corner) for at, corner in views]) for name, values in layers.items()}


def _encoded(strip: Layers, frames: int, exposure: float) -> Clip:
    irradiance = strip["irradiance"] * diffuse_share(strip["material"])
    linear = strip["albedo"] * irradiance + strip["residual"]
    gain = exposure * MID_GREY / typical_level(linear)
    length = np.sqrt(3 * grey(np.square(strip["normal"])))
    picture = srgb.encode(linear * gain)
    passes = {
        "albedo": srgb.encode(strip["albedo"]),
        "normal": strip["normal"] / length.clip(0.3) / 2 + 0.5,
        "material": strip["material"],
        "irradiance": srgb.encode(irradiance * gain),
    }
    passes = with_sky(passes, picture, length > 0.3)
    return {
        name: rearrange(torch.from_numpy(values.clip(0, 1)), "(t h) w c -> t c h w", t=frames).contiguous()
        for name, values in {"rgb": picture, **passes}.items()
    }
