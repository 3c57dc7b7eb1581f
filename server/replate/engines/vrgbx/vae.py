"""Wan's VAE, untiled, between (4n+1,3,H,W) clips from 0 to 1 and normalised (16,n+1,H/8,W/8) latents."""

from collections.abc import Mapping

import torch
from diffusers import AutoencoderKLWan
from diffusers.loaders.single_file_utils import convert_wan_vae_to_diffusers
from einops import rearrange
from torch import Tensor, nn

from replate.engines.vrgbx.layout import vae_base


def load_vae(tensors: Mapping[str, Tensor], dtype: torch.dtype) -> AutoencoderKLWan:
    """A VAE that holds its own copy of a checkpoint with Wan's original tensor names."""
    with torch.device("meta"):
        vae = AutoencoderKLWan(base_dim=vae_base({name: tensor.shape for name, tensor in tensors.items()}))
    state = convert_wan_vae_to_diffusers({name: tensor.to(dtype, copy=True) for name, tensor in tensors.items()})
    vae.load_state_dict(state, assign=True)
    return vae.eval()


def channels_last(vae: AutoencoderKLWan) -> AutoencoderKLWan:
    """The same VAE, with its kernels laid out as the convolution libraries work."""
    for layer in vae.modules():
        if isinstance(layer, nn.Conv3d):
            layer.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    return vae


def encode(vae: AutoencoderKLWan, clip: Tensor) -> Tensor:
    """One clip, or a batch of them."""
    pixels = rearrange(clip * 2 - 1, "... t c h w -> (...) c t h w").to(vae.device, vae.dtype).contiguous()
    mean, deviation = _statistics(vae)
    latent = (vae.encode(pixels).latent_dist.mode().float() - mean) / deviation
    return latent.reshape(*clip.shape[:-4], *latent.shape[1:])


def decode(vae: AutoencoderKLWan, latent: Tensor) -> Tensor:
    mean, deviation = _statistics(vae)
    pixels = vae.decode((latent * deviation + mean).reshape(-1, *latent.shape[-4:]).to(vae.dtype)).sample
    clips = rearrange(pixels, "b c t h w -> b t c h w").contiguous().float() / 2 + 0.5
    return clips.reshape(*latent.shape[:-4], *clips.shape[1:])


def _statistics(vae: AutoencoderKLWan) -> Tensor:
    return torch.tensor([vae.config.latents_mean, vae.config.latents_std], device=vae.device)[..., None, None, None]
