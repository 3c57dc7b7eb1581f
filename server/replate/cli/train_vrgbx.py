"""`replate train inverse`, `forward` and `vae`."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Context, Option, echo

from replate.cli import arguments
from replate.cli.counter import counter
from replate.engines.vrgbx.layout import FRAMES_PER_LATENT, PIXELS_PER_TOKEN, Direction
from replate.errors import ReplateError, UsageError

if TYPE_CHECKING:
    from replate.training.vrgbx.origins import Origin

Data = Annotated[list[Path], Argument(metavar="DATASET...", help="Folders that `replate dataset` wrote.")]
Output = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The weights folder to write or resume.")]
Seed = Annotated[int, Option(min=0, max=2**63 - 1, metavar="N", help="The same seed gives the same weights on a CPU.")]
SaveEvery = Annotated[int, Option(min=1, metavar="N", help="Steps between checkpoints and sample pictures.")]

PAPER_STEPS, PAPER_RATE = {"inverse": 27_000, "forward": 12_000}, 2e-4
SCRATCH_STEPS, SCRATCH_RATE = 5000, 2e-3
LONGEST_SIDE, LONGEST_WINDOW = 4096, 1001


def renderer(
    context: Context,
    data: Data,
    output: Output,
    start_from: Annotated[
        str,
        Option(metavar="wan|scratch|DIR", help="Wan2.1 from the hub, nothing, or a folder of Wan or V-RGBX weights."),
    ] = "wan",
    steps: Annotated[int | None, Option(min=1, metavar="N", help="Optimiser steps; the paper's by default.")] = None,
    batch: Annotated[int, Option(min=1, metavar="N", help="Clips in a step, over all processes.")] = 16,
    at_once: Annotated[
        int | None, Option(min=1, metavar="N", help="Clips in a GPU's memory together; 1, or all from scratch.")
    ] = None,
    learning_rate: Annotated[
        float | None, Option(min=0, max=1, metavar="RATE", help="At its peak; 0.0002, or 0.002 from scratch.")
    ] = None,
    lora: Annotated[int, Option(min=0, max=1024, metavar="RANK", help="Train a LoRA; 0 trains every weight.")] = 0,
    size: Annotated[
        str | None, Option(metavar="WxH", help="Of the pictures; the starting weights' by default.")
    ] = None,
    window: Annotated[
        int | None, Option(min=5, max=LONGEST_WINDOW, metavar="N", help="Frames in a clip: 4n+1.")
    ] = None,
    variants: Annotated[int, Option(min=1, metavar="N", help="Framings and gradings of each clip.")] = 4,
    latents: Annotated[Path | None, Option(metavar="DIR", help="Keep encoded clips here, to share among runs.")] = None,
    key_dropout: Annotated[float, Option(min=0, max=1, metavar="SHARE", help="forward: samples with no key.")] = 0.3,
    type_embedding: Annotated[bool, Option(help="forward: tell the model which pass each frame holds.")] = True,
    gradient_checkpointing: Annotated[bool, Option(help="Recompute activations, to save memory.")] = True,
    vae: Annotated[Path | None, Option(metavar="FILE", help="From scratch: the VAE; DIR's own by default.")] = None,
    width: Annotated[int | None, Option(min=32, max=8192, metavar="N", help="From scratch: 256 by default.")] = None,
    layers: Annotated[int | None, Option(min=1, max=100, metavar="N", help="From scratch: 3 by default.")] = None,
    save_every: SaveEvery = 500,
    seed: Seed = 1,
) -> None:
    direction, scratch = cast(Direction, context.info_name), start_from == "scratch"
    if not scratch and (vae or width or layers):
        raise UsageError("--vae, --width and --layers describe a new model: give them with --start-from scratch")
    if scratch and lora:
        raise UsageError("--lora adapts trained weights: leave it out with --start-from scratch")
    if direction == "inverse" and not type_embedding:
        raise UsageError("--no-type-embedding is for the forward renderer: the inverse one has none")
    if window and window % FRAMES_PER_LATENT != 1:
        raise UsageError(f"--window {window}: use 4n+1 frames, such as 13 or 49")
    picture_size = _picture_size(size) if size else None
    _check_before_imports(data)

    from replate.engines.vrgbx.release import CONFIG
    from replate.training.vrgbx.loop import Plan
    from replate.training.vrgbx.renderers import Method, check_hardware, train_renderer

    if start_from == "wan":  # before a long download
        check_hardware(picture_size or CONFIG.work_size, window or CONFIG.window)
    origin = _origin(start_from, output, vae, width or 256, layers or 3)
    if _is_first_process():
        _announce(origin.config.licence, data, picture_size or origin.config.work_size)
    steps = steps or (SCRATCH_STEPS if scratch else PAPER_STEPS[direction])
    rate = (SCRATCH_RATE if scratch else PAPER_RATE) if learning_rate is None else learning_rate
    plan = Plan(steps, batch, rate, seed, at_once or (batch if scratch else 1), save_every)
    method = Method(
        direction, picture_size, window, lora, variants, key_dropout, type_embedding, gradient_checkpointing, latents
    )
    with _reporting(steps, output, direction) as on_step:
        train_renderer(data, output, origin, method, plan, on_step)


def vae(
    data: Data,
    output: Output,
    steps: Annotated[int, Option(min=1, metavar="N", help="Optimiser steps.")] = 5500,
    batch: Annotated[int, Option(min=1, metavar="N", help="Sets of crops in a step, over all processes.")] = 1,
    learning_rate: Annotated[float, Option(min=0, max=1, metavar="RATE", help="At its peak.")] = 1.5e-3,
    size: Annotated[str, Option(metavar="WxH", help="Of the pictures that it will encode.")] = "96x64",
    base: Annotated[int, Option(min=4, max=256, metavar="N", help="Channels of its first layer; Wan has 96.")] = 8,
    save_every: SaveEvery = 500,
    seed: Seed = 1,
) -> None:
    """Train a small VAE, for V-RGBX renderers that start from scratch."""
    picture_size = _picture_size(size)
    _check_before_imports(data)

    from replate.training.vrgbx.autoencoder import train_vae
    from replate.training.vrgbx.loop import Plan

    with _reporting(steps, output, "vae") as on_step:
        train_vae(data, output, Plan(steps, batch, learning_rate, seed, 1, save_every), picture_size, base, on_step)


def _picture_size(text: str) -> tuple[int, int]:
    size = arguments.size(text, "--size")
    if not size or any(side % PIXELS_PER_TOKEN or not 0 < side <= LONGEST_SIDE for side in size):
        raise UsageError(f"--size {text}: use multiples of {PIXELS_PER_TOKEN} up to {LONGEST_SIDE}, such as 832x480")
    return size


def _check_before_imports(data: list[Path]) -> None:
    from replate.training.dataset import read_recipe

    for root in data:
        read_recipe(root)
    if missing := [name for name in ("accelerate", "matplotlib", "peft") if not find_spec(name)]:
        raise ReplateError(f"training needs {' and '.join(missing)}: in replate's folder, run `pip install '.[train]'`")


def _origin(start_from: str, output: Path, vae: Path | None, width: int, layers: int) -> "Origin":
    from replate.engines.vrgbx.folder import VAE_FILE
    from replate.training.vrgbx import origins

    if start_from == "scratch":
        return origins.Scratch(vae or output / VAE_FILE, width, layers)
    return origins.Wan(None) if start_from == "wan" else origins.origin_at(Path(start_from), output)


def _is_first_process() -> bool:
    return os.environ.get("RANK", "0") == "0"


def _announce(licence: str, data: list[Path], size: tuple[int, int]) -> None:
    from replate.training.dataset import read_recipe

    echo(f"Licence of the trained weights: {licence}", err=True)
    for root in data:
        recipe = read_recipe(root)
        if recipe.width < size[0] or recipe.height < size[1]:
            echo(
                f"Warning: {root} is {recipe.width}x{recipe.height}. Enlarged to {size[0]}x{size[1]}, "
                "it teaches soft pictures: make it again at that size, or lower --size.",
                err=True,
            )


@contextmanager
def _reporting(steps: int, output: Path, run: str) -> Iterator[Callable[[int, float], None]]:
    import torch

    from replate.training.vrgbx.output import RUNS

    try:
        if not _is_first_process():
            yield lambda done, loss: None
            return
        with counter("Step", steps) as show:
            yield lambda done, loss: show(done, f"loss {loss:.3f}")
    except torch.OutOfMemoryError:
        cures = "--at-once 1 with gradient checkpointing, --lora 32, or a smaller --size or --window"
        raise ReplateError(f"the GPU is out of memory: use {'a smaller --base' if run == 'vae' else cures}") from None
    echo(f"Wrote {output}. Its loss curve and sample pictures are in {output / RUNS / run}.")
