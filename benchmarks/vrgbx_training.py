"""Memory and time to train the full-size forward renderer on one clip, and from that the paper's schedule.

With a CUDA GPU it measures both, with random weights. Without one it counts tensors and arithmetic from shapes alone.
"""

import torch
from timing import print_table, timed
from torch._subclasses import FakeTensorMode
from torch.utils.flop_counter import FlopCounterMode, sdpa_backward_flop_count, sdpa_flop_count

from replate.engines.vrgbx import layout
from replate.engines.vrgbx.renderer import load_renderer
from replate.training.optimizer import Optimizer
from replate.training.vrgbx.objective import flow_loss
from replate.training.vrgbx.trainable import trainable

SIZES, HEADS = layout.RendererSizes(width=1536, feed_forward=8960, layers=30, text_width=4096), 12
GRID = (13, 60, 104)  # 49 frames of 832x480
PAPER_CLIPS = (27_000 + 12_000) * 16  # at replate's default batch
WAYS = {"Full": (0, True), "LoRA 32": (32, True), "Full, no gradient checkpointing": (0, False)}
GIB = 2**30


def renderer(lora_rank: int, recompute: bool, device: str) -> torch.nn.Module:
    shapes = layout.renderer_shapes("forward", SIZES)
    tensors = {name: 0.02 * torch.randn(shape, device=device) for name, shape in shapes.items()}
    return trainable(load_renderer(tensors, "forward", HEADS, torch.float32), lora_rank, recompute=recompute)


def one_clip(device: str) -> dict[str, torch.Tensor]:
    with torch.device(device):
        batch = {"clean": torch.randn(1, 16, *GRID), "noise": torch.randn(1, 16, *GRID)}
        batch |= {"condition": torch.zeros(1, 40, *GRID), "prompt": torch.randn(1, 11, SIZES.text_width)}
        return batch | {"sigma": torch.ones(1) / 2, "timestep": torch.ones(1) * 500, "weight": torch.ones(1)}


def backward(model: torch.nn.Module, batch: dict[str, torch.Tensor]) -> None:
    with torch.autocast(batch["clean"].device.type, torch.bfloat16):
        loss = flow_loss(model, batch)
    loss.backward()


def measured(lora_rank: int, recompute: bool) -> list[str]:
    model, batch = renderer(lora_rank, recompute, "cuda").cuda(), one_clip("cuda")
    optimizer = Optimizer([weight for weight in model.parameters() if weight.requires_grad], fresh=False)

    def step() -> None:
        for _ in range(2):  # the second clip meets the first one's gradients, as in a batch
            backward(model, batch)
        optimizer.step(1e-6)
        model.zero_grad()
        torch.cuda.synchronize()

    torch.cuda.reset_peak_memory_stats()
    try:
        seconds = min(timed(step) for _ in range(3)) / 2
    except torch.OutOfMemoryError:
        return ["does not fit", "", ""]
    return [f"{torch.cuda.max_memory_allocated() / GIB:.1f}", f"{seconds:.2f}", f"{seconds * PAPER_CLIPS / 3600:.0f}"]


def counted(lora_rank: int, recompute: bool) -> list[str]:
    from vrgbx_memory import PeakBytes

    aten = torch.ops.aten
    attention = {
        aten._scaled_dot_product_flash_attention_for_cpu: lambda *shapes, **_: sdpa_flop_count(*shapes[:3]),
        aten._scaled_dot_product_flash_attention_for_cpu_backward: lambda *shapes, **_: sdpa_backward_flop_count(
            *shapes[:4]
        ),
    }
    model = renderer(lora_rank, recompute, "meta")
    with FakeTensorMode(allow_non_fake_inputs=True):
        shapes_alone = {name: torch.empty(weight.shape) for name, weight in model.state_dict().items()}
        model.load_state_dict(shapes_alone, assign=True)
        batch = one_clip("cpu")
        with FlopCounterMode(display=False, custom_mapping=attention) as arithmetic:
            backward(model, batch)
        with PeakBytes() as working:
            backward(model, batch)
    # A trained weight has a gradient and AdamW's two moments beside it.
    held = sum(weight.nbytes * (4 if weight.requires_grad else 1) for weight in model.parameters())
    return [f"{held / GIB:.1f}", f"{working.peak / GIB:.1f}", f"{arithmetic.get_total_flops() / 1e12:.0f}"]


if __name__ == "__main__":
    if torch.cuda.is_available():
        heading, figures = [torch.cuda.get_device_name(), "Peak GiB", "Seconds a clip", "GPU-hours in all"], measured
    else:
        heading, figures = ["Counted", "Weights and optimiser, GiB", "Working tensors, GiB", "TFLOP a clip"], counted
    print_table(heading, ([name, *figures(*way)] for name, way in WAYS.items()))
