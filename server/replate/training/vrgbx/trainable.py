"""Which of a renderer's weights are trained."""

from diffusers import WanTransformer3DModel
from peft import LoraConfig, inject_adapter_in_model
from torch import nn

LORA_LAYERS = r"blocks\.\d+\.(attn[12]\.(to_[qkv]|to_out\.0)|ffn\.net\.(0\.proj|2))"


def trainable(
    model: WanTransformer3DModel, lora_rank: int, type_embedding: bool = True, recompute: bool = True
) -> WanTransformer3DModel:
    if lora_rank:
        inject_adapter_in_model(LoraConfig(r=lora_rank, lora_alpha=lora_rank, target_modules=LORA_LAYERS), model)
        model.patch_embedding.requires_grad_(True)  # its new channels have nothing to adapt
    if not type_embedding:
        nn.init.zeros_(model.patch_embedding.type_token.weight).requires_grad_(False)
    if recompute:
        model.enable_gradient_checkpointing()
    return model.train()
