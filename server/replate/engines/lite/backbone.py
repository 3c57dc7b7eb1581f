"""DINOv2 small, base or large, read from the model hub's files. transformers would take two seconds to import."""

import json
import math
import re
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from einops import rearrange
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from replate.errors import ReplateError

RENAMED = {
    "embeddings.cls_token": "summary",
    "embeddings.position_embeddings": "positions",
    "embeddings.patch_embeddings.projection": "patches",
    "encoder.layer": "layers",
    "attention.attention.": "",
    "attention.output.dense": "mix",
    "mlp.": "",
    ".lambda1": "",
}
UNUSED = ("embeddings.mask_token", "layernorm.")


class Layer(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        width, self.heads = config["hidden_size"], config["num_attention_heads"]
        self.norm1, self.norm2 = (nn.LayerNorm(width, config["layer_norm_eps"]) for _ in range(2))
        self.layer_scale1, self.layer_scale2 = (nn.Parameter(torch.empty(width)) for _ in range(2))
        # A head file holds its adapters in the order of these six.
        self.query, self.key, self.value, self.mix = (nn.Linear(width, width) for _ in range(4))
        self.fc1 = nn.Linear(width, int(width * config["mlp_ratio"]))
        self.fc2 = nn.Linear(self.fc1.out_features, width)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.layer_scale1 * self.mix(self._attend(self.norm1(tokens)))
        return tokens + self.layer_scale2 * self.fc2(F.gelu(self.fc1(self.norm2(tokens))))

    def _attend(self, tokens: Tensor) -> Tensor:
        """Head by head, the scores stay in a CPU's cache. torch's fused attention takes 2.5 times as long there."""
        query, key, value = (part(tokens).chunk(self.heads, -1) for part in (self.query, self.key, self.value))
        scale = query[0].shape[-1] ** -0.5
        return torch.cat([(q * scale @ k.mT).softmax(-1) @ v for q, k, v in zip(query, key, value, strict=True)], -1)


class Backbone(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.width, patch = config["hidden_size"], config["patch_size"]
        self.summary = nn.Parameter(torch.empty(1, 1, self.width))
        self.positions = nn.Parameter(torch.empty(1, 1 + (config["image_size"] // patch) ** 2, self.width))
        self.patches = nn.Conv2d(3, self.width, patch, patch)
        self.layers = nn.ModuleList(Layer(config) for _ in range(config["num_hidden_layers"]))

    def forward(self, pictures: Tensor) -> list[Tensor]:
        """The (B,1+h×w,width) tokens before the first layer, and after each."""
        patches = self.patches(pictures)
        square = rearrange(self.positions[:, 1:], "1 (h w) c -> 1 c h w", h=math.isqrt(self.positions.shape[1] - 1))
        placed = rearrange(patches + F.interpolate(square, patches.shape[2:], mode="bicubic"), "b c h w -> b (h w) c")
        states = [torch.cat([(self.summary + self.positions[:, :1]).expand(len(pictures), -1, -1), placed], 1)]
        for layer in self.layers:
            states.append(layer(states[-1]))
        return states


def load_backbone(folder: Path) -> Backbone:
    try:
        with torch.device("meta"):
            backbone = Backbone(json.loads((folder / "config.json").read_bytes()))
        tensors = load_file(folder / "model.safetensors")
        state = {_own_name(name): tensor.float() for name, tensor in tensors.items() if not name.startswith(UNUSED)}
        backbone.load_state_dict(state, assign=True)
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        raise ReplateError(
            f"the backbone in {folder} is damaged or is not DINOv2 small, base or large; delete it and fetch it again"
        ) from error
    return backbone


def _own_name(name: str) -> str:
    return re.sub("|".join(map(re.escape, RENAMED)), lambda found: RENAMED[found[0]], name)
