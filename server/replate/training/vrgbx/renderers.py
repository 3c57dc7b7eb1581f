"""Trains the inverse or the forward renderer."""

import random
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from diffusers import WanTransformer3DModel
from safetensors.torch import load_file
from torch import Tensor

from replate.engines.protocol import RenderWindow, Size
from replate.engines.vrgbx.conditioning import forward_condition, interleave, padded
from replate.engines.vrgbx.folder import PROMPTS_FILE, RENDERER_FILES, read_config
from replate.engines.vrgbx.layout import Direction, window_tokens
from replate.engines.vrgbx.renderer import fold_prompt
from replate.engines.vrgbx.sampling import Branch, denoise, seeded_noise
from replate.errors import ReplateError
from replate.passes import PASSES
from replate.training.clips import plain_clip
from replate.training.dataset import Split
from replate.training.vrgbx.export import export_renderer
from replate.training.vrgbx.footage import Footage
from replate.training.vrgbx.latents import Latents
from replate.training.vrgbx.loop import OnStep, Plan, Sample, Task, fit
from replate.training.vrgbx.objective import LEVELS, flow_loss, noise_levels
from replate.training.vrgbx.origins import Origin
from replate.training.vrgbx.output import RUNS, claimed, found
from replate.training.vrgbx.processes import once, start_processes
from replate.training.vrgbx.record import Record
from replate.training.vrgbx.trainable import trainable

MOST_CPU_TOKENS = 2048
PROMPT_DROPOUT = 0.03  # keeps the empty prompt meaningful, which text guidance leans on


@dataclass(frozen=True)
class Method:
    direction: Direction
    size: Size | None = None  # the origin's by default, as is the window
    window: int | None = None
    lora_rank: int = 0
    variants: int = 4  # of each clip
    key_dropout: float = 0.3
    type_embedding: bool = True
    recompute: bool = True  # gradient checkpointing
    latents: Path | None = None


class Rendering(Task):
    def __init__(
        self, model: WanTransformer3DModel, method: Method, footage: Footage, output: Path, device: torch.device
    ) -> None:
        super().__init__()
        self.model, self.method, self.footage, self.output = model, method, footage, output
        self.splits, self.config = list(footage.clips), read_config(output)
        folder = method.latents or output / RUNS / "latents"
        self.latents = Latents(output, folder, method.direction, footage.seed, device)
        self.prompts = {name: fold_prompt(rows).float() for name, rows in load_file(output / PROMPTS_FILE).items()}
        self.levels = noise_levels(getattr(torch, self.config.timestep_dtype))

    def sample(self, split: Split, number: int) -> Sample:
        clip, rounds = self.footage.pick(split, number)
        stored = self.latents.get(clip, rounds % self.method.variants)
        rng = np.random.default_rng([self.footage.seed, number, 2])
        if self.method.direction == "inverse":
            target, condition = str(rng.choice(PASSES)), "rgb"
        else:
            target, condition = "rgb", "unkeyed" if rng.random() < self.method.key_dropout else "keyed"
        level = rng.integers(LEVELS)
        sigma, timestep, weight = (values[level] for values in self.levels)
        return {
            "clean": stored[target],
            "condition": stored[condition],
            "prompt": self.prompts["empty" if rng.random() < PROMPT_DROPOUT else f"#{target}"],
            "noise": seeded_noise(stored[target].shape[1:], int(rng.integers(2**62))),
            "sigma": sigma,
            "timestep": timestep,
            "weight": weight,
        }

    def forward(self, batch: Sample) -> Tensor:
        return flow_loss(self.model, batch)

    def sheet(self) -> list[list[Tensor]]:
        """The truth over what is drawn."""
        shown = plain_clip(self.footage.to_show(), self.config.work_size, self.config.window)
        clip = {name: padded(frames) for name, frames in shown.items()}
        if self.method.direction == "inverse":
            plate = self.latents.encode(clip["rgb"])
            drawn = [clip["rgb"], *(self._draw(plate, name) for name in PASSES)]
            return [[frames[-1] for frames in row] for row in (clip.values(), drawn)]
        window = RenderWindow(len(clip["rgb"]), {name: clip[name] for name in PASSES})
        mixed, names = interleave(window, random.Random(0))
        conditions = (forward_condition(self.latents.encode, mixed, names, keys) for keys in ({0: clip["rgb"][0]}, {}))
        rows = [mixed, clip["rgb"], *(self._draw(condition, "rgb") for condition in conditions)]
        return [list(row[np.linspace(0, len(row) - 1, 4).astype(int)]) for row in rows]

    def export(self) -> None:
        export_renderer(self.model, self.method.direction, self.output / RENDERER_FILES[self.method.direction])

    def _draw(self, condition: Tensor, target: str) -> Tensor:
        noise = seeded_noise(condition.shape[1:], self.footage.seed).to(condition.device)
        branches, rounding = [Branch(1, condition, self.prompts[f"#{target}"])], self.config.timestep_dtype
        steps = denoise(self.model, noise, branches, self.config.steps, getattr(torch, rounding))
        return self.latents.decode(deque(steps, 1)[0])


def check_hardware(size: Size, window: int) -> None:
    if window_tokens(size, window) > MOST_CPU_TOKENS and not torch.cuda.is_available():
        raise ReplateError(
            f"training on {window} frames of {size[0]}x{size[1]} needs a CUDA GPU, and torch finds none: "
            "use a machine with one, or make a trial with --size 96x64 --window 13"
        )


def train_renderer(
    data: Sequence[Path], output: Path, origin: Origin, method: Method, plan: Plan, on_step: OnStep
) -> Record:
    footage, accelerator = Footage(data, plan.seed), start_processes(plan.batch)
    check_hardware(method.size or origin.config.work_size, method.window or origin.config.window)
    with claimed(accelerator, output, method.direction, RENDERER_FILES[method.direction]) as folder:
        torch.manual_seed(plan.seed)
        model = trainable(origin.renderer(method.direction), method.lora_rank, method.type_embedding, method.recompute)
        once(accelerator, lambda: found(output, origin, method.size, method.window, method.direction))
        task = Rendering(model, method, footage, output, accelerator.device)
        task.fresh = origin.fresh
        settings = {"data sets": once(accelerator, footage.describe), "--lora": method.lora_rank}
        if method.direction == "forward":
            settings |= {"--key-dropout": method.key_dropout, "type embedding": method.type_embedding}
        return fit(accelerator, task, plan, folder, settings, on_step)
