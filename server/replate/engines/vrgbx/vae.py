"""Wan's VAE, untiled, between (4n+1,3,H,W) clips from 0 to 1 and normalised (16,n+1,H/8,W/8) latents."""

from collections.abc import Mapping

import torch
from diffusers import AutoencoderKLWan
from diffusers.loaders.single_file_utils import convert_wan_vae_to_diffusers
from einops import rearrange
from torch import Tensor

from replate.engines.vrgbx.layout import vae_base


def load_vae(tensors: Mapping[str, Tensor], dtype: torch.dtype) -> AutoencoderKLWan:
    """A VAE that holds its own copy of a checkpoint with Wan's original tensor names."""
    with torch.device("meta"):
        vae = AutoencoderKLWan(base_dim=vae_base({name: tensor.shape for name, tensor in tensors.items()}))
    state = convert_wan_vae_to_diffusers({name: tensor.to(dtype, copy=True) for name, tensor in tensors.items()})
    vae.load_state_dict(state, assign=True)
    return vae.eval()


def encode(vae: AutoencoderKLWan, clip: Tensor) -> Tensor:
    pixels = rearrange(clip * 2 - 1, "t c h w -> 1 c t h w").to(vae.device, vae.dtype).contiguous()
    mean, deviation = _statistics(vae)
    return (vae.encode(pixels).latent_dist.mode()[0].float() - mean) / deviation


def decode(vae: AutoencoderKLWan, latent: Tensor) -> Tensor:
    mean, deviation = _statistics(vae)
    pixels = vae.decode((latent * deviation + mean)[None].to(vae.dtype)).sample
    return rearrange(pixels, "1 c t h w -> t c h w").contiguous().float() / 2 + 0.5


def _statistics(vae: AutoencoderKLWan) -> Tensor:
    return torch.tensor([vae.config.latents_mean, vae.config.latents_std], device=vae.device)[..., None, None, None]
