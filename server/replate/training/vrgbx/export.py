"""Write trained networks under Wan's original tensor names, which a weights folder uses."""

from collections.abc import Mapping
from pathlib import Path

import torch
from diffusers import AutoencoderKLWan, WanTransformer3DModel
from diffusers.loaders.single_file_utils import convert_wan_transformer_to_diffusers, convert_wan_vae_to_diffusers
from torch import Tensor, nn

from replate.engines.vrgbx import layout
from replate.engines.vrgbx.layout import Direction, RendererSizes
from replate.engines.vrgbx.storing import write_tensors


def export_renderer(model: WanTransformer3DModel, direction: Direction, path: Path) -> None:
    config = model.config
    sizes = RendererSizes(model.patch_embedding.out_channels, config.ffn_dim, config.num_layers, config.text_dim)
    # diffusers converts one way only. Given names in place of tensors, it tells where each one goes.
    places = convert_wan_transformer_to_diffusers({name: name for name in layout.renderer_shapes(direction, sizes)})
    _write(
        model, {place.replace("type_token", "patch_embedding.type_token"): name for place, name in places.items()}, path
    )


def export_vae(vae: AutoencoderKLWan, path: Path) -> None:
    _write(vae, convert_wan_vae_to_diffusers({name: name for name in layout.vae_shapes(vae.config.base_dim)}), path)


def _write(model: nn.Module, places: Mapping[str, str], path: Path) -> None:
    write_tensors({name: _stored(_merged(model, place), name) for place, name in places.items()}, path)


def _merged(model: nn.Module, place: str) -> Tensor:
    """A weight with its LoRA added, leaving the model as it is."""
    owner, _, kind = place.rpartition(".")
    layer = model.get_submodule(owner)
    weight = getattr(layer, kind).detach()
    if kind == "weight" and hasattr(layer, "get_delta_weight"):
        return weight + layer.get_delta_weight("default").detach()  # type: ignore[operator]
    return weight


def _stored(weight: Tensor, name: str) -> Tensor:
    """Matrices are multiplied in bfloat16 on a GPU, so more bits would be wasted on them."""
    return weight.to("cpu", torch.bfloat16 if name.endswith("weight") and weight.ndim > 1 else torch.float32)
