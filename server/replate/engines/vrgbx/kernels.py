"""Compiling, and FP8."""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from diffusers import WanTransformer3DModel
from torch import Tensor

from replate.engines.vrgbx.memory import is_out_of_memory
from replate.errors import ReplateError

TUNED_TOKENS = 20_280  # 49 frames of 832x480
MOST_VARIANTS = 64  # one for each width, precision, length of prompt and GPU that a process meets


class Compiled:
    """One build of `function` for all blocks and lengths. Its last `per_token` arguments have a row for each token."""

    def __init__(self, function: Callable[..., Any], per_token: int) -> None:
        self._function, self._per_token = function, per_token
        self.has_failed = False

    @cached_property
    def _built(self) -> Callable[..., Any]:
        # Left to time its variants, the compiler would round differently from one build to the next.
        return torch.compile(self._function, fullgraph=True, dynamic=False, options={"deterministic": True})

    def __call__(self, *arguments: Any) -> Any:
        if not self.has_failed and len(arguments[-1]) > 1:  # torch cannot leave a length of 1 open
            try:
                return self._run_built(arguments)
            except Exception as error:  # the compiler, its cache and Triton share no base class
                if is_out_of_memory(error):
                    raise
                self.has_failed = True
                cause = str(error).strip().partition("\n")[0]
                warnings.warn(f"vrgbx runs uncompiled, and so slower, since compiling failed: {cause}", stacklevel=1)
        return self._function(*arguments)

    def _run_built(self, arguments: tuple[Any, ...]) -> Any:
        for tensor in arguments[-self._per_token :]:
            # The hint keeps the kernels the same whichever length comes first.
            torch._dynamo.mark_dynamic(tensor, 0, hint_override=TUNED_TOKENS)
        with torch._dynamo.config.patch(recompile_limit=MOST_VARIANTS):
            return self._built(*arguments)


def quantise(model: WanTransformer3DModel) -> None:
    """FP8 for the products that every token goes through."""
    try:
        from torchao.quantization import Float8DynamicActivationFloat8WeightConfig, PerRow, quantize_
        from torchao.quantization.quantize_.common import KernelPreference
    except ImportError as error:
        raise ReplateError(
            f"the job was planned for FP8, but torchao does not load here ({error}): install replate[fp8]"
        ) from None
    config = Float8DynamicActivationFloat8WeightConfig(
        granularity=PerRow(),
        activation_value_lb=1e-12,  # a row of zeros would have a scale of zero
        kernel_preference=KernelPreference.TORCH,
        set_inductor_config=False,  # it would turn on TF32 for the whole process
    )
    for block in model.blocks:
        attention = block.attn1.to_qkv, block.attn1.to_out[0], block.attn2.to_q, block.attn2.to_out[0]
        for layer in (*attention, block.ffn.net[0].proj, block.ffn.net[2]):
            quantize_(layer, config)
            # Once compiled code has seen a quantised parameter, torch refuses to move it. It does move a buffer.
            weight: Tensor = layer.weight.detach()
            del layer.weight
            layer.register_buffer("weight", weight)
