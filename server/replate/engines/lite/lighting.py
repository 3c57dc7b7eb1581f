"""A small shading model, lit by what the passes say about the light. Tensors are (3,H,W) and linear."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from replate import srgb
from replate.passes import Pass

USUAL_SLOPE = (0.0, 0.45, 0.3)  # from above and in front: assumed along the directions that a frame does not show
UNKNOWN_LIGHT = 0.4
DIELECTRIC_REFLECTANCE = 0.04
DIRECT_SHARE = 0.35  # of reflected light, the part that comes from the main source
FIT_PIXELS = 20_000


def blur(maps: Tensor, cells: int) -> Tensor:
    """Keep about `cells` features across the frame, whatever its size."""
    height, width = maps.shape[-2:]
    coarse = [min(side, max(1, round(cells * side / max(height, width)))) for side in (height, width)]
    small = F.interpolate(maps[None], coarse, mode="bilinear", antialias=True)
    return F.interpolate(small, (height, width), mode="bilinear")[0]


def dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(0, keepdim=True)


def unit(vectors: Tensor) -> Tensor:
    return vectors * (dot(vectors, vectors) + 1e-12).rsqrt()


def diffuse_share(material: Tensor) -> Tensor:
    return (1 - material[..., 1:2, :, :]) * (1 - material[..., 2:3, :, :])


@dataclass(frozen=True)
class Surface:
    albedo: Tensor
    normal: Tensor
    material: Tensor

    @classmethod
    def of(cls, passes: Mapping[Pass, Tensor]) -> "Surface":
        """From encoded passes. Where none says otherwise, a surface is matte and faces the camera."""
        albedo = srgb.decode(passes["albedo"].clamp(min=0))
        normal = passes.get("normal", albedo.new_tensor([0.5, 0.5, 1])[:, None, None].expand_as(albedo))
        material = passes.get("material", albedo.new_tensor([1, 0, 0])[:, None, None].expand_as(albedo))
        return cls(albedo, unit(2 * normal - 1), material.clamp(0, 1))


def arriving_light(passes: Mapping[Pass, Tensor], surface: Surface) -> Tensor:
    """Irradiance, with its holes on metal and glass filled from round about."""
    if "irradiance" not in passes:
        return torch.full_like(surface.albedo, UNKNOWN_LIGHT)
    irradiance, known = srgb.decode(passes["irradiance"].clamp(min=0)), diffuse_share(surface.material)
    weighted = torch.cat([irradiance * known, srgb.decode(known) * known])
    nearby = blur(weighted, 12) + 0.02 * weighted.mean((1, 2), keepdim=True)
    return irradiance + (1 - srgb.decode(known)) * (nearby[:3] + 1e-4 * UNKNOWN_LIGHT) / (nearby[3:] + 1e-4)


def light_slope(light: Tensor, surface: Surface, weight: Tensor) -> Tensor:
    """The (3,1,1) vector s for which log light is nearest to s·normal plus a constant. It points at the source."""
    stride = max(1, weight.numel() // FIT_PIXELS)
    level = (light.mean(0, keepdim=True) + 0.01).log()
    samples = torch.cat([surface.normal, level]).flatten(1)[:, ::stride]
    share = weight.flatten()[::stride] + 1e-6
    share = share / share.sum()
    centred = samples - (samples * share).sum(1, keepdim=True)
    moments = (centred * share) @ centred.T
    stiffness = 0.02
    pull = stiffness * light.new_tensor(USUAL_SLOPE)
    slope = torch.linalg.solve(moments[:3, :3] + stiffness * torch.eye(3, device=light.device), moments[:3, 3] + pull)
    return (slope / (slope.norm() / 1.5).clamp(min=1))[:, None, None]


def towards_camera(like: Tensor) -> Tensor:
    """For a lens of about 36 mm."""
    height, width = like.shape[-2:]
    y, x = ((torch.arange(n, device=like.device) + 0.5 - n / 2) / max(height, width) for n in (height, width))
    return unit(torch.stack(torch.broadcast_tensors(-x, y[:, None], like.new_ones(()))))


def shade(surface: Surface, light: Tensor, slope: Tensor) -> Tensor:
    """A fully rough dielectric gives exactly albedo × light."""
    roughness, metallic, transmission = surface.material.split(1)
    view = towards_camera(light)
    facing = dot(surface.normal, view)
    mirrored = 2 * facing * surface.normal - view
    mean_normal = F.avg_pool2d(surface.normal[None], 3, 1, 1, count_include_pad=False)[0]
    spread = (1 - dot(mean_normal, mean_normal)).clamp(min=0)  # widens the highlight on edges, where it would sparkle
    sharpness = 2 / ((roughness**2 + 0.12) ** 2 + 2 * spread)
    highlight = sharpness / 2 * torch.exp(sharpness / 4 * (dot(mirrored, unit(slope)) - 1))
    horizon = torch.tanh(dot(mirrored, unit(slope)) / (roughness + 0.2))  # the half with the source is the brighter
    surroundings = 0.6 * blur(light, 12) * torch.exp(0.8 * (1 - roughness) * horizon)
    reflected = (1 - DIRECT_SHARE) * surroundings + DIRECT_SHARE * light * highlight
    fresnel = DIELECTRIC_REFLECTANCE + (1 - roughness) * (1 - facing.abs().clamp(max=1)) ** 5
    body = torch.lerp(light, surroundings * (0.5 + facing.abs()), transmission)
    dielectric = surface.albedo * body + (1 - roughness**2) * fresnel * reflected
    return torch.lerp(dielectric, surface.albedo * torch.lerp(reflected, light, roughness**2), metallic)
