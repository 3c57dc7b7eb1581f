"""Turns one rendered frame into a photograph of it and its true passes, differently each time. Arrays are (H,W,3)."""

from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from replate import srgb
from replate.training.dataset import read_clip

Layers = dict[str, np.ndarray]

MIN_ALBEDO = 0.004


def load_frame(path: Path, frame: int) -> Layers:
    return {name: cv2.merge(list(values[0])) for name, values in read_clip(path, slice(frame, frame + 1)).items()}


def reframe(layers: Layers, size: tuple[int, int], rng: Generator) -> Layers:
    """Crop near the centre, so that perspective stays true; scale to `size` (width, height); mirror half the time."""
    full = np.array(layers["albedo"].shape[1::-1])
    crop = (np.array(size) * (full / size).min() * (1 - 0.4 * rng.random() ** 2)).astype(int)
    x, y = ((full - crop) * rng.uniform(0.25, 0.75, 2)).astype(int)
    method = cv2.INTER_AREA if crop[0] > size[0] else cv2.INTER_LINEAR
    layers = {
        name: cv2.resize(values[y : y + crop[1], x : x + crop[0]], size, interpolation=method)
        for name, values in layers.items()
    }
    return mirrored(layers) if rng.random() < 0.5 else layers


def mirrored(layers: Layers) -> Layers:
    layers = {name: cv2.flip(values, 1) for name, values in layers.items()}
    if "normal" in layers:
        layers["normal"][..., 0] *= -1
    return layers


def diffuse_share(material: np.ndarray) -> np.ndarray:
    return (1 - material[..., 1:2]) * (1 - material[..., 2:3])


def typical_level(linear: np.ndarray) -> float:
    """What an exposure meter reads: the mean, with highlights held down."""
    sample = linear[::4, ::4]
    bright = float(np.percentile(sample, 92))
    return max(float(np.minimum(sample, bright).mean()), bright / 4) + 1e-4


def with_sky(passes: Layers, picture: np.ndarray, is_surface: np.ndarray) -> Layers:
    sky = {"albedo": picture, "irradiance": 1, "normal": (0.5, 0.5, 1), "material": (1, 0, 0)}
    return {name: np.where(is_surface, values, np.asarray(sky[name], np.float32)) for name, values in passes.items()}


def grey(colours: np.ndarray) -> np.ndarray:
    return colours @ np.full((3, 3), 1 / 3, np.float32)


def recolour(albedo: np.ndarray, rng: Generator) -> np.ndarray:
    """A smooth random map of colour space, which moves each finish its own way."""
    root = np.sqrt(albedo)
    if rng.random() < 0.15:
        root = root[..., rng.permutation(3)]
    waves = np.sin(root @ rng.normal(0, 3, (3, 3)).astype(np.float32) + np.float32(rng.uniform(0, 7)))
    gains = (rng.normal(0, 0.1, (3, 1)) + rng.normal(0, 0.025, (3, 3))).astype(np.float32)
    root = root * np.exp(waves @ gains)
    root += (grey(root) - root) * rng.uniform(-0.15, 0.5)
    return np.square(root.clip(0, 0.97)).clip(MIN_ALBEDO)


def one_finish(layers: Layers, rng: Generator) -> np.ndarray:
    """An (H,W,1) mask of what has about the colour and material of a random pixel."""
    looks = np.dstack([np.sqrt(layers["albedo"].clip(0)), 3 * layers["material"]])
    chosen = looks[rng.integers(looks.shape[0]), rng.integers(looks.shape[1])]
    distance = np.square(looks - chosen) @ np.ones((6, 1), np.float32)
    return (3 - distance / 0.02).clip(0, 1)


def refinish(layers: Layers, other: Layers, rng: Generator) -> np.ndarray:
    """Albedo with a few finishes made much lighter or darker, or printed on, so that no scene is learnt by heart."""
    albedo = layers["albedo"]
    for _ in range(2):
        if rng.random() < 0.2:
            paint = other["albedo"]
        else:
            paint = albedo + (grey(albedo) - albedo) * rng.uniform(0, 1)
            paint = paint.clip(MIN_ALBEDO) ** float(np.exp(rng.normal(-0.2, 0.8)))
        albedo = albedo + (paint.clip(MIN_ALBEDO, 0.9) - albedo) * one_finish(layers, rng)
    return albedo


def regrade_light(irradiance: np.ndarray, rng: Generator) -> np.ndarray:
    """A gain that white-balances imperfectly, and varies contrast: two bounces and a fill give too narrow a range."""
    level = grey(irradiance)
    cast = irradiance[::4, ::4].mean((0, 1)) + 1e-4
    warmth = rng.normal(0.08, 0.22)
    balance = (cast.mean() / cast) ** rng.uniform(0.3, 1) * np.exp([0.4 * warmth, rng.normal(0, 0.03), -0.7 * warmth])
    return balance.astype(np.float32) * (level / cast.mean()).clip(0.1, 5) ** rng.uniform(-0.1, 0.5)


def dapple(normal: np.ndarray, rng: Generator) -> np.ndarray:
    """A gain like sun through glazing bars or leaves. Few rendered frames catch a hard patch of light."""
    y, x = np.mgrid[: normal.shape[0], : normal.shape[1]].astype(np.float32) / normal.shape[1]
    place = np.dstack([x, y]) + normal @ rng.normal(0, 0.04, (3, 2)).astype(np.float32)  # it steps at each crease
    waves = np.sin(place @ (rng.normal(0, 1, (2, 4)) * (5, 5, 25, 25)) + rng.uniform(0, 7, 4))
    inside = (waves - rng.uniform((-0.3, -0.3, -1.3, -1.3), (0.5, 0.5, -0.5, -0.5))) * np.exp(rng.uniform(1, 3.5))
    facing = (normal @ (rng.normal(0, 0.5, 3) + np.array([0, 0.6, 0.4]))).clip(0, 1)
    colour = np.exp(rng.uniform(0, 0.3) * np.array([1, 0, -1.5])) * rng.uniform(1, 6)
    return (1 + (inside.clip(0, 1).prod(2) * facing)[..., None] * colour).astype(np.float32)


def mixed_light(irradiance: np.ndarray, normal: np.ndarray, rng: Generator) -> np.ndarray:
    """A gain for sources of two colours, such as lamps and the sky, which reach different sides, places and depths."""
    across = np.linspace(-1, 1, normal.shape[1], dtype=np.float32) * np.float32(rng.normal(0, 0.5))
    level = np.log(irradiance.sum(2) / (3 * irradiance.mean() + 1e-4) + 0.2)
    side = np.tanh(normal @ rng.normal(0, 0.6, 3).astype(np.float32) + across + level * rng.normal(0, 0.6))
    tint = rng.normal(0, 0.25) * np.array([1, 0, -1.4]) + rng.normal(0, 0.03, 3)
    return np.exp(side[..., None] * tint.astype(np.float32))


def cast_shadow(normal: np.ndarray, other: Layers, rng: Generator) -> np.ndarray:
    """A gain like the shadow of things out of view, whose outlines come from another frame."""
    height, width = normal.shape[:2]
    y, x = np.mgrid[:height, :width].astype(np.float32)
    place = np.dstack([x, y]) @ (np.diag([1, 1.8]) + rng.normal(0, 0.4, (2, 2)))
    place += normal @ rng.normal(0, 0.04 * width, (3, 2))
    outline = cv2.remap(
        one_finish(other, rng), place.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
    )
    shadow = cv2.GaussianBlur(outline, (0, 0), np.exp(rng.uniform(-0.3, 1.6)))
    facing = (normal @ (rng.normal(0, 0.5, 3) + np.array([0, 0.7, 0.5]))).clip(0, 1)
    return (1 - shadow * facing * rng.uniform(0.3, 0.85))[..., None].astype(np.float32)


def lift(exposed: np.ndarray, rng: Generator) -> np.ndarray:
    """A gain for the bright, open look of phones and of graded interiors: white stays, and dark areas come up."""
    level = grey(exposed).clip(0, 1)
    level += (cv2.blur(level, (level.shape[1] // 10,) * 2) - level) * rng.uniform(0, 0.8)
    strength = rng.uniform(1, 4)
    return strength / (1 + (strength - 1) * level)


def tone_gain(linear: np.ndarray, rng: Generator) -> np.ndarray:
    """Auto-exposure and a camera's curve, as a gain on each value."""
    exposure = float(np.exp(rng.normal(np.log(0.18), 0.45))) / typical_level(linear)
    level = exposure * (linear if rng.random() < 0.5 else grey(linear)) + 1e-4
    shoulder, contrast = rng.uniform(0, 1), rng.uniform(-0.1, 0.25)
    return exposure * (level / 0.2) ** contrast * (1 + 0.2 * shoulder) / (1 + shoulder * level)


def degrade(picture: np.ndarray, rng: Generator) -> np.ndarray:
    """Softness or sharpening, noise, 8 bits and compression."""
    if rng.random() < 0.5:
        picture = picture + (cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.5, 1.2)) - picture) * rng.uniform(-0.7, 1)
    if rng.random() < 0.4:
        picture = picture + rng.standard_normal(picture.shape, np.float32) * (0.025 * rng.random() ** 2)
    codes = (picture.clip(0, 1) * 255 + 0.5).astype(np.uint8)
    if rng.random() < 0.3:
        _, packed = cv2.imencode(".jpg", codes, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 96))])
        codes = np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
    return codes / np.float32(255)


def window_view(other: Layers, size: tuple[int, int], rng: Generator) -> np.ndarray:
    """Another frame, relative to the room's level. Rendered views are all soft and speckled, which gives glass away."""
    view = reframe({"albedo": other["albedo"] * other["irradiance"] + other["residual"]}, size, rng)["albedo"]
    return view * float(np.exp(rng.uniform(-0.2, 1.6)) / (view.mean() + 1e-4))


def behind_glass(picture: np.ndarray, irradiance: np.ndarray, diffuse: np.ndarray, pane: np.ndarray) -> np.ndarray:
    """Albedo sees through glass, as V-RGBX's does: to the view from a window, or to things under the light nearby."""
    reach = (picture.shape[1] // 8,) * 2
    nearby = (cv2.blur(irradiance, reach) + 0.005) / (cv2.blur(diffuse, reach)[..., None] + 0.01)
    return (srgb.decode(picture) / (nearby + (1 - nearby) * pane)).clip(0, 1)


def photograph(layers: Layers, other: Layers, size: tuple[int, int], rng: Generator) -> Layers:
    """`picture`, the four passes encoded as the network gives them, and `surface`, which is 0 on the sky."""
    layers = reframe(layers, size, rng)
    material = layers["material"].clip(0, 1)
    length = np.sqrt(3 * grey(np.square(layers["normal"])))
    surface = (length > 0.3).astype(np.float32)
    diffuse = diffuse_share(material)
    albedo = layers["albedo"]
    elsewhere = reframe({name: other[name] for name in ("albedo", "material")}, size, rng)
    if rng.random() < 0.6:
        albedo = albedo + (refinish(layers, elsewhere, rng) - albedo) * diffuse
    if rng.random() < 0.7:
        albedo = albedo + (recolour(albedo, rng) - albedo) * diffuse
    light_gain = regrade_light(layers["irradiance"], rng)
    if rng.random() < 0.5:
        light_gain *= mixed_light(layers["irradiance"].clip(0), layers["normal"], rng)
    irradiance = layers["irradiance"] * light_gain * diffuse
    if rng.random() < 0.2:
        irradiance *= cast_shadow(layers["normal"], elsewhere, rng)
    if rng.random() < 0.15:
        irradiance *= dapple(layers["normal"], rng)
    pane = material[..., 2:3] * (material[..., :1] < 0.002)
    outside = np.maximum(pane, 1 - surface[..., :1])
    rest_gain = light_gain * diffuse + (1 - diffuse) * rng.uniform(0.7, 1.5)
    rest_gain += (float(np.exp(rng.uniform(-1.5, 0.7))) - rest_gain) * outside
    linear = albedo * irradiance + layers["residual"] * rest_gain
    if pane.any() and rng.random() < 0.8:
        linear += (window_view(other, size, rng) * (albedo * irradiance).mean() - linear) * pane
    gain = tone_gain(linear, rng)
    if rng.random() < 0.5:
        gain = gain * lift(linear * gain, rng)
    picture = srgb.encode(linear * gain).clip(0, 1)
    # Light that clipped cannot be read from the picture, so it is not asked for.
    irradiance = np.minimum(irradiance * gain, 1 / albedo.max(2, keepdims=True).clip(0.25))
    passes = {
        "albedo": srgb.encode(
            albedo + (behind_glass(picture, irradiance, diffuse, pane) - albedo) * material[..., 2:3]
        ),
        "irradiance": srgb.encode(irradiance),
        "normal": layers["normal"] / length.clip(0.3) / 2 + 0.5,
        "material": material,
    }
    passes = with_sky(passes, picture, surface > 0)
    return {"picture": degrade(picture, rng), "surface": surface, **passes}
