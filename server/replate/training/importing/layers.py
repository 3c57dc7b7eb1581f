"""From a render's layers to the arrays that a data set stores. Images are (H,W,C) and linear."""

import cv2
import numpy as np

from replate.errors import ReplateError
from replate.imaging import Image, Size, brightness, grow, resize, size_of
from replate.training.importing.channel_map import MATERIAL

Layers = dict[str, Image]

BRIGHTEST = 1000
ORDINARY_LEVELS = (0.01, 4)
DARKEST_ALBEDO = 1e-3
NO_NORMAL = 1e-3
OF_SURFACES = ("albedo", "metal_albedo", "diffuse", "normal", *MATERIAL)


def framed(image: Image, pixel_aspect: float, size: Size) -> Image:
    """The largest middle part that has the shape of `size` in square pixels, at that size."""
    width, height = size_of(image)
    scale = min(width * pixel_aspect / size[0], height / size[1])
    across, down = max(round(size[0] * scale / pixel_aspect), 1), max(round(size[1] * scale), 1)
    x, y = (width - across) // 2, (height - down) // 2
    return resize(image[y : y + down, x : x + across], size).reshape(*size[::-1], -1)


def parted_from_sky(layers: Layers) -> Layers:
    """Passes fade to zero against the sky, which would outline things in black. Each such pixel takes one side."""
    cover = np.linalg.norm(layers["normal"], axis=2)
    near_sky = grow((cover <= NO_NORMAL).astype(np.uint8), 2) > 0
    gain = np.where(near_sky, (cover >= 0.5) / cover.clip(0.5, 1), 1)[..., None]
    return {name: image * gain if name in OF_SURFACES else image for name, image in layers.items()}


def exposure_of(picture: Image) -> float:
    """Whole stops that bring a render in physical units into the range of half floats."""
    lit = brightness(picture)
    level = float(np.median(lit[lit > 0])) if (lit > 0).any() else 1.0
    return 1.0 if ORDINARY_LEVELS[0] <= level <= ORDINARY_LEVELS[1] else 2.0 ** round(np.log2(0.18 / level))


def check_normals(normal: Image, where: str) -> None:
    """A wrong layer or a wrong space would be trained on without a sign."""
    lengths = np.linalg.norm(normal, axis=2)
    if not (surface := lengths > NO_NORMAL).any():
        raise ReplateError(f"{where}: the normal layer is empty; name another in the channel map, or drop the shot")
    if (lengths[surface] > 1.1).mean() > 0.2:
        raise ReplateError(f"{where}: the normal layer does not hold unit vectors from -1 to 1; name one that does")
    if normal[surface][:, 2].mean() < -0.2:
        raise ReplateError(
            f"{where}: the normals face away from the camera; check normal_space in the channel map, and the camera"
        )


def packed(layers: Layers, exposure: float) -> Layers:
    """Each (3,H,W). The residual is whatever makes the stored passes give the rendered picture again."""
    material = _codes(cv2.merge([layers[name][..., 0] for name in MATERIAL]))
    diffuse_share = (1 - material[..., 1:] / np.float32(255)).prod(2, keepdims=True)
    colour = layers["albedo"].clip(0)
    light = layers["diffuse"] / colour.clip(DARKEST_ALBEDO) if "diffuse" in layers else layers["irradiance"]
    albedo = _codes(np.sqrt(colour + layers["metallic"][..., :1].clip(0, 1) * layers["metal_albedo"].clip(0)))
    reflects = np.square(albedo / np.float32(255)) * diffuse_share
    picture = (layers["picture"] * exposure).clip(0, BRIGHTEST)
    # Light passes are often noisier than the picture. A negative residual would turn negative under a new colour.
    light = np.minimum(light * exposure * (diffuse_share > 0), (picture + 1e-9) / (reflects + 1e-12))
    irradiance = light.clip(0, BRIGHTEST).astype(np.float16)
    normal = layers["normal"] / np.linalg.norm(layers["normal"], axis=2, keepdims=True).clip(NO_NORMAL)
    arrays = {
        "albedo": albedo,
        "normal": _codes(normal / 2 + 0.5),
        "material": material,
        "irradiance": irradiance,
        "residual": (picture - reflects * irradiance).clip(0).astype(np.float16),
    }
    return {name: values.transpose(2, 0, 1) for name, values in arrays.items()}


def _codes(values: Image) -> Image:
    return (values.clip(0, 1) * 255).round().astype(np.uint8)
