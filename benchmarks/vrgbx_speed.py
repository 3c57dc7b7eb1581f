"""Time the V-RGBX engine against the released edit script's recipe on stock eager diffusers, with random weights.

    PYTHONPATH=server python benchmarks/vrgbx_speed.py [--tiny]

It needs only torch, diffusers and einops, and torchao for FP8. Each side decomposes one pass and renders one window,
with every step; a first edit is summed from those. Pictures come from memory and return to it, and both sides of the
key are given. The exit status is 1 if the tuned path strays from the plain one, or fails to compile.
"""

import argparse
import math
import os
import random
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import get_args

import torch
from timing import print_table, timed
from torch import Tensor
from torch._inductor.utils import clear_caches

from replate.engines.protocol import EngineSettings, Quality, RenderWindow, Size, WindowKey
from replate.engines.vrgbx import layout, renderer, sampling, vae
from replate.engines.vrgbx.conditioning import forward_condition, interleave
from replate.engines.vrgbx.engine import VRGBX
from replate.engines.vrgbx.hardware import best_hardware
from replate.engines.vrgbx.models import Models, Part, Weights
from replate.engines.vrgbx.quality import call_count, step_count
from replate.engines.vrgbx.tuned import Run
from replate.passes import PASSES

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
STEPS, GUIDANCE, REF_GUIDANCE, PROMPT_WORDS = 50, 5.0, 1.5, 5


@dataclass(frozen=True)
class Case:
    sizes: layout.RendererSizes
    heads: int
    vae_base: int
    frames: int
    size: Size

    @property
    def grid(self) -> tuple[int, int, int]:
        return self.frames // 4 + 1, self.size[1] // 8, self.size[0] // 8

    @property
    def operations(self) -> int:
        return self.sizes.operations(math.prod(self.grid) // 4)

    def read(self, part: Part) -> dict[str, Tensor]:
        """The same random tensors each time, scaled so that values keep an ordinary size through the layers."""
        draw = partial(torch.randn, generator=torch.Generator(DEVICE).manual_seed(0), device=DEVICE)
        if part == "prompts":
            is_word = (torch.arange(layout.PROMPT_ROWS, device=DEVICE) < PROMPT_WORDS)[:, None]
            return {name: draw(shape) * is_word for name, shape in layout.prompt_shapes(self.sizes.text_width).items()}
        shapes = layout.vae_shapes(self.vae_base) if part == "vae" else layout.renderer_shapes(part, self.sizes)
        tensors = {}
        for name, shape in shapes.items():
            inputs, is_gain = math.prod(shape[1:]), "norm" in name or "gamma" in name
            values = draw(shape) * (inputs**-0.5 if inputs > 1 else 0.02)
            tensors[name] = (values + (is_gain and not name.endswith("bias"))).bfloat16()
        return tensors

    def stock(self, direction: layout.Direction, dtype: torch.dtype) -> torch.nn.Module:
        return renderer.load_renderer(self.read(direction), direction, self.heads, dtype).to(DEVICE)

    def settings(self, quality: Quality) -> EngineSettings:
        return EngineSettings(
            *("vrgbx", None, "", ""),
            work_size=self.size,
            window=self.frames,
            seed=1,
            steps=step_count(quality, STEPS),
            ref_guidance=1.0,
            redraws=True,
            quality=quality,
            **best_hardware("bfloat16", self.operations, quality)._asdict(),
        )

    def clip(self) -> Tensor:
        """A new one each time, since the engine remembers what it has encoded."""
        return torch.rand(self.frames, 3, self.size[1], self.size[0])

    def window(self) -> RenderWindow:
        key = WindowKey(0, self.clip()[0], {"albedo": self.clip()[0]})
        return RenderWindow(self.frames, {name: self.clip() for name in PASSES[1:]}, [key])


RELEASED = Case(layout.RendererSizes(1536, 8960, 30, 4096), heads=12, vae_base=96, frames=49, size=(832, 480))
TINY = Case(layout.RendererSizes(96, 128, 2, 32), heads=2, vae_base=8, frames=5, size=(96, 64))


class Recipe:
    """The released script: 512-row prompts, a tiled VAE, and a second pair of forward calls that equals the first."""

    def __init__(self, case: Case, dtype: torch.dtype) -> None:
        self.prompts, self.vae = case.read("prompts"), vae.load_vae(case.read("vae"), dtype)
        self.inverse, self.forward = case.stock("inverse", dtype), case.stock("forward", dtype)
        # diffusers lays tiles out differently. These are nine that cover 2.25 frames, as the script's are.
        tiles = (8 * math.ceil(side * share / 8) for share in (7 / 12, 1 / 3) for side in case.size[::-1])
        self.vae.enable_tiling(*tiles)

    def decompose(self, clip: Tensor, steps: int = STEPS) -> Tensor:
        return self._draw(self.inverse, self.guided(1, vae.encode(self.vae, clip), "#albedo"), steps)

    def render(self, window: RenderWindow, steps: int = STEPS) -> Tensor:
        clip, names = interleave(window, random.Random(1))
        condition = forward_condition(partial(vae.encode, self.vae), clip, names, {0: window.keys[0].picture})
        pairs = [self.guided(weight, condition, "#rgb") for weight in (REF_GUIDANCE, 1 - REF_GUIDANCE)]
        return self._draw(self.forward, pairs[0] + pairs[1], steps)

    def guided(self, weight: float, condition: Tensor, prompt: str) -> list[sampling.Branch]:
        return sampling.text_guided(weight, condition, self.prompts[prompt], self.prompts["empty"], GUIDANCE)

    def _draw(self, model: torch.nn.Module, branches: Sequence[sampling.Branch], steps: int) -> Tensor:
        noise = sampling.seeded_noise(branches[0].condition.shape[1:], 1).to(DEVICE)
        *_, latent = sampling.denoise(model, noise, branches, steps, torch.bfloat16)
        return vae.decode(self.vae, latent).cpu()


class Bench:
    def __init__(self, case: Case) -> None:
        self.case, self.settings = case, {quality: case.settings(quality) for quality in get_args(Quality)}
        precision = self.settings["default"].precision
        self.recipe = Recipe(case, getattr(torch, precision))
        self.engine = VRGBX(Models(Weights("random", case.heads, GUIDANCE, "bfloat16", case.read), precision, DEVICE))
        self.faults: list[str] = []
        self.compile_seconds: dict[str, float] = {}
        self._noise, self._timestep = sampling.seeded_noise(case.grid, 1).to(DEVICE), torch.tensor([700.0]).to(DEVICE)
        pass_ids = torch.randint(len(PASSES), (4, case.grid[0], 1, 1)).expand(4, *case.grid)
        self._branches = self.recipe.guided(1, torch.cat([torch.randn(36, *case.grid), pass_ids]).to(DEVICE), "#rgb")

    def call_rows(self) -> Iterator[list[str]]:
        """A guided step of the forward renderer. Errors are ‖v - exact‖ / ‖exact‖."""
        default, fast = self.settings["default"], self.settings["fast"]
        exact = self._plain_step(self.case.stock("forward", torch.float32))()
        steps = {
            "Plain": self._plain_step(self.recipe.forward),
            "Tuned, without compiling or cuDNN first": self._tuned_step(
                replace(default, compiled=False, cudnn_attention=False)
            ),
            "Tuned": self._tuned_step(default),
            **({"FP8": self._tuned_step(fast)} if fast.fp8 else {}),
        }
        errors = {}
        for name, step in steps.items():
            first, seconds = timed(step), statistics.median(timed(step) for _ in range(5))
            errors[name] = float((step() - exact).norm() / exact.norm())
            if name in ("Tuned", "FP8") and default.compiled:
                self.compile_seconds[f"Compiling, {name}"] = first - seconds
            if name.startswith("Tuned") and not errors[name] <= 1.5 * errors["Plain"] + 1e-4:
                self.faults.append(f"{name}: further from float32 than rounding explains")
            rate = 2 * self.case.operations / seconds / 1e12
            yield [name, f"{1000 * seconds / 2:.1f}", f"{rate:.0f}", f"{errors[name]:.1e}"]

    def job_rows(self) -> Iterator[list[str]]:
        case, recipe = self.case, self.recipe
        recipe.decompose(case.clip(), steps=1)
        one, second = timed(partial(recipe.decompose, case.clip())), timed(partial(recipe.render, case.window()))
        base = 4 * one + second, second, one
        yield ["Released recipe", f"{2 * STEPS}, forward {4 * STEPS}", *(f"{seconds:.1f} s" for seconds in base)]
        for quality, settings in self.settings.items():
            self._decompose(case.clip(), ["albedo"], replace(settings, steps=1))
            encoding = timed(partial(self._encode, case.clip()))
            one = timed(partial(self._decompose, case.clip(), ["albedo"], settings))
            second = timed(partial(self.engine.render, case.window(), settings, lambda _: None))
            ours = 3 * one - 2 * encoding + second, second, one  # the edited pass is not needed over the shot
            cells = (f"{seconds:.1f} s, {theirs / seconds:.2f}x" for seconds, theirs in zip(ours, base, strict=True))
            yield [f"`--quality {quality}`", str(call_count(quality, settings.steps, 2)), *cells]

    def apart_rows(self) -> Iterator[list[str]]:
        for quality, settings in self.settings.items():
            self._decompose(self.case.clip()[:1], ["albedo"], replace(settings, steps=1))
            seconds = timed(partial(self._decompose, self.case.clip()[:1], PASSES, settings))
            yield [f"Four passes of one frame, {quality}: twice for a first picture key, then once", f"{seconds:.1f}"]
        if self.settings["default"].compiled:
            torch.compiler.reset()
            clear_caches()
            step = self._tuned_step(self.settings["default"])
            self.compile_seconds["Loading Tuned from the disk cache"] = timed(step) - timed(step)
            kernels = self.engine.kernels(True)
            self.faults += ["compiling failed"] * (kernels.before.has_failed or kernels.after.has_failed)
        yield from ([name, f"{seconds:.1f}"] for name, seconds in self.compile_seconds.items())

    def _encode(self, clip: Tensor) -> None:
        self.engine.models.encode(clip).cpu()

    def _decompose(self, clip: Tensor, passes: Sequence[str], settings: EngineSettings) -> None:
        self.engine.decompose(clip, passes, settings, lambda _: None)

    def _plain_step(self, model: torch.nn.Module) -> Callable[[], Tensor]:
        call = partial(renderer.velocity, model, self._noise[None], self._branches[0].condition[None], self._timestep)
        return lambda: torch.cat([call(branch.prompt[None]) for branch in self._branches]).cpu()

    def _tuned_step(self, settings: EngineSettings) -> Callable[[], Tensor]:
        model = self.engine.models.renderer("forward", self.case.grid, settings.fp8)
        branches = [branch._replace(prompt=renderer.fold_prompt(branch.prompt)) for branch in self._branches]
        run = Run(model, branches, self.engine.kernels(settings.compiled), settings.cudnn_attention)
        return lambda: torch.stack(run.velocities(self._noise, self._timestep, 2)).cpu()


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="a toy model, to try the benchmark out on a CPU")
    case = TINY if parser.parse_args().tiny else RELEASED
    if case is RELEASED and DEVICE.type != "cuda":
        sys.exit("the full size needs a CUDA GPU with about 40 GB: add --tiny for a trial")
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as kernels:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = kernels  # empty, so that compiling is timed from cold
        bench = Bench(case)
        default, fast = bench.settings["default"], bench.settings["fast"]
        print(
            f"{torch.cuda.get_device_name() if DEVICE.type == 'cuda' else 'CPU'}, torch {torch.__version__}, "
            f"{case.frames} frames of {case.size[0]}x{case.size[1]}, {default.precision}; "
            f"compiled: {default.compiled}, cuDNN attention: {default.cudnn_attention}, FP8 for fast: {fast.fp8}"
        )
        print_table(["One call", "ms", "TFLOP/s", "Error against float32"], bench.call_rows())
        print_table(["", "Calls a run", "First edit", "Second edit", "One pass"], bench.job_rows())
        print_table(["Apart", "Seconds"], bench.apart_rows())
    sys.exit("\n".join(bench.faults) or None)


if __name__ == "__main__":
    main()
