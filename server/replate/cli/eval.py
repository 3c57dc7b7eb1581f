"""`replate eval`: score an engine against the true passes and pictures of scenes that it was not trained on."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, echo

from replate.cli import arguments
from replate.cli.counter import counter
from replate.errors import ReplateError, UsageError

PROTOCOLS = ("passes", "no-key", "key", "cycle", "dropped", "first-frame")
METRICS = ("psnr", "ssim", "lpips", "fid", "fvd", "flicker")
RECORD = "scores.json"
SIDES = range(32, 4097)  # LPIPS's network takes nothing smaller


def evaluate(
    data: Annotated[list[Path], Argument(metavar="DATASET...", help="Folders that `replate dataset` wrote.")],
    engine: Annotated[Literal["auto", "lite", "vrgbx"], Option(help="auto follows --weights, as in a job.")] = "auto",
    weights: Annotated[Path | None, Option(metavar="DIR", help="A weights folder.")] = None,
    steps: Annotated[int | None, Option(min=1, max=1000, metavar="N", help="vrgbx: denoising steps.")] = None,
    seed: Annotated[int, Option(min=0, max=2**32, metavar="N", help="The same seed gives the same scores.")] = 1,
    ref_guidance: Annotated[
        float, Option(min=0, max=20, metavar="SCALE", help="vrgbx: true reference guidance; the paper has 1.5.")
    ] = 1.0,
    work_size: Annotated[str | None, Option(metavar="WxH", help="The size that the model works at.")] = None,
    length: Annotated[
        int | None, Option(min=1, metavar="N", help="Frames of each clip; the model's window by default.")
    ] = None,
    clips: Annotated[int | None, Option(min=1, metavar="N", help="At most this many, spread over the scenes.")] = None,
    all_scenes: Annotated[
        bool, Option("--all-scenes", help="Not only the held-out ones: for data that was never trained on.")
    ] = False,
    protocols: Annotated[str, Option(metavar="NAMES", help=f"Some of {','.join(PROTOCOLS)}.")] = "all",
    metrics: Annotated[str, Option(metavar="NAMES", help=f"Some of {','.join(METRICS)}.")] = "all",
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help=f"Save {RECORD}, and a contact sheet of each clip.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier evaluation in the folder.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
) -> None:
    """Score an engine on held-out scenes, by the V-RGBX paper's protocols."""
    from replate import engines
    from replate.files import write_text
    from replate.training.dataset import read_recipe, unseen_clips

    chosen = _some("--protocols", protocols, PROTOCOLS), _some("--metrics", metrics, METRICS)
    size = arguments.size(work_size)
    if size and not all(side in SIDES for side in size):
        raise UsageError(f"--work-size {work_size}: each side must be from {SIDES[0]} to {SIDES[-1]}")
    paths, recipe = unseen_clips(data, all_scenes)[:clips], read_recipe(data[0])
    earlier = _earlier_files(output, overwrite) if output else []
    request = engines.EngineRequest(weights, (recipe.width, recipe.height), size, seed, steps, ref_guidance)
    settings = engines.choose(engine, request)
    if length and length > settings.window:
        raise UsageError(f"--length {length}: this model's window is {settings.window} frames; give that or fewer")

    from replate.training.evaluation import run
    from replate.training.evaluation.table import table_lines

    loaded = engines.load(settings)
    for path in earlier:
        path.unlink()
    with counter("Clip", len(paths)) as show:
        record = run.evaluate(loaded, settings, run.Plan(paths, length or settings.window, *chosen, output), show)
    text = json.dumps(record, indent=2)
    echo(text if as_json else "\n".join(table_lines(record)))
    if output:
        write_text(output / RECORD, text + "\n")


def _some(option: str, text: str, known: Sequence[str]) -> list[str]:
    names = arguments.names(text, known)
    if not names or not set(names) <= set(known):
        raise UsageError(f"{option} {text!r}: give some of {','.join(known)}, or all")
    return [name for name in known if name in names]


def _earlier_files(output: Path, overwrite: bool) -> list[Path]:
    if (output / RECORD).exists() and not overwrite:
        raise ReplateError(f"{output} holds an earlier evaluation; choose another folder, or add --overwrite")
    output.mkdir(parents=True, exist_ok=True)
    return [*output.glob(RECORD), *output.glob("sheet-[0-9][0-9]*[0-9].png")]
