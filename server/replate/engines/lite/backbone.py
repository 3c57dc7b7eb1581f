"""DINOv2, as transformers has it."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from transformers import AttentionInterface, Dinov2Model
from transformers.utils import logging

from replate.errors import ReplateError


def _head_by_head(
    _: nn.Module, query: Tensor, key: Tensor, value: Tensor, *__: object, scaling: float, **___: object
) -> tuple[Tensor, None]:
    """One head's scores stay in a CPU's cache. torch's fused attention takes 2.5 times as long there."""
    heads = zip(query.unbind(1), key.unbind(1), value.unbind(1), strict=True)
    return torch.stack([(q * scaling @ k.mT).softmax(-1) @ v for q, k, v in heads], 2), None


AttentionInterface.register("head_by_head", _head_by_head)


def load_backbone(folder: Path) -> Dinov2Model:
    logging.disable_progress_bar()
    try:
        return Dinov2Model.from_pretrained(
            folder, local_files_only=True, use_safetensors=True, attn_implementation="head_by_head"
        )
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise ReplateError(
            f"the backbone in {folder} is damaged or is not DINOv2; delete it and fetch it again"
        ) from error
