"""The most tensor memory that each stage of a full-size V-RGBX window holds at once.

It runs the engine's own code on tensors that have shapes but no data, so it needs neither weights nor a GPU.
It cannot see cuDNN's workspace, the allocator's slack or the CUDA context.
"""

import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from replate.engines.vrgbx import layout, memory, renderer, vae
from replate.engines.vrgbx.release import CONFIG
from replate.engines.vrgbx.sampling import Branch
from replate.engines.vrgbx.tuned import Kernels, Run

SIZES = layout.RendererSizes(width=1536, feed_forward=8960, layers=30, text_width=4096)
VAE_BASE = 96
DTYPE = torch.bfloat16
GIB = 2**30


class PeakBytes(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.live: weakref.WeakKeyDictionary[torch.UntypedStorage, int] = weakref.WeakKeyDictionary()
        self.peak = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if not func.is_view:
            for tensor in tree_leaves(result):
                if isinstance(tensor, torch.Tensor):
                    self.live[tensor.untyped_storage()] = tensor.untyped_storage().nbytes()
            self.peak = max(self.peak, sum(self.live.values()))
        return result


def report(stage: str, model: torch.nn.Module, run: Callable[[], object], allowance: int) -> None:
    with PeakBytes() as counter:
        run()
    weights = sum(parameter.nbytes for parameter in model.parameters())
    print(f"{stage:<18}{weights / GIB:>9.2f}{counter.peak / GIB:>9.2f}{allowance * DTYPE.itemsize / GIB:>11.2f}")


def empty(shapes: layout.Shapes) -> dict[str, torch.Tensor]:
    return {name: torch.empty(shape) for name, shape in shapes.items()}


def main() -> None:
    width, height = CONFIG.work_size
    grid = (CONFIG.window // 4 + 1, height // 8, width // 8)
    print(f"{CONFIG.window} frames of {width}x{height}, GiB\n{'':<18}{'weights':>9}{'working':>9}{'allowance':>11}")
    with FakeTensorMode(allow_non_fake_inputs=True), torch.no_grad():
        codec = vae.load_vae(empty(layout.vae_shapes(VAE_BASE)), DTYPE)
        clip, latent = torch.empty(CONFIG.window, 3, height, width), torch.empty(16, *grid)
        allowance = memory.vae_elements(width * height, VAE_BASE)
        report("VAE encode", codec, lambda: vae.encode(codec, clip), allowance)
        report("VAE decode", codec, lambda: vae.decode(codec, latent), allowance)

        tensors = empty(layout.renderer_shapes("forward", SIZES))
        model = renderer.load_renderer(tensors, "forward", CONFIG.num_heads, DTYPE)
        renderer.fuse_projections(model)
        branches = [Branch(1, torch.empty(40, *grid), torch.empty(11, SIZES.text_width))] * 2
        run = Run(model, branches, Kernels(compiled=False), cudnn=False)
        allowance = memory.renderer_elements(grid, SIZES.width)
        report("Forward renderer", model, lambda: run.velocities(latent, torch.empty(1), 2), allowance)


if __name__ == "__main__":
    main()
