"""`replate models`: fetch, choose, check and delete weights."""

import json
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer, confirm, echo

from replate.cli import arguments
from replate.errors import ReplateError, UsageError

PAPER_CYCLE = "22.57 dB on synthetic interiors, 17.88 dB on real footage"

app = Typer(help="Fetch, choose, check and delete weights.", no_args_is_help=True, rich_markup_mode=None)

Name = Annotated[Literal["vrgbx", "lite"], Argument(metavar="vrgbx|lite")]
NAME_OR_FOLDER = "vrgbx|lite|DIR"


@app.command("list")
def list_models(as_json: Annotated[bool, Option("--json", help="Print the list as JSON.")] = False) -> None:
    """Show what is installed, its licence, and which weights are chosen."""
    from replate.cli.models_inventory import describe, inventory

    entries = inventory()
    echo(json.dumps([vars(entry) for entry in entries], indent=2) if as_json else "\n".join(map(describe, entries)))


@app.command()
def pull(
    name: Name,
    source: Annotated[
        Path | None, Option("--from", metavar="DIR", help="vrgbx: take files already downloaded.")
    ] = None,
    accepted: Annotated[
        bool, Option("--accept-licence", "--accept-license", help="Accept vrgbx's non-commercial licence unasked.")
    ] = False,
) -> None:
    """Fetch an engine's weights."""
    if name == "lite":
        _pull_lite(source)
        return
    from replate.cli.models_inventory import problem_with
    from replate.engines.vrgbx.pull import pull, pulled_folder

    if source or problem_with(pulled_folder()):
        _require_acceptance(accepted)
        pull(source, lambda stage: echo(stage, err=True))
    echo(f"The weights are in {pulled_folder()}.")
    echo("Check them with `replate models verify vrgbx`, and choose them with `replate models use vrgbx`.")


@app.command()
def use(weights: Annotated[str, Argument(metavar=NAME_OR_FOLDER)]) -> None:
    """Choose the weights that jobs use when they name none. `lite` forgets the choice."""
    from replate.engines.lite.weights import is_lite_folder
    from replate.engines.vrgbx.chosen import choose_weights
    from replate.engines.vrgbx.folder import WeightsFolder

    path = _folder(weights)
    if path is None:
        choose_weights(None)
        echo("Jobs use lite unless they name another engine.")
        return
    if is_lite_folder(path):
        raise ReplateError(f"{path} holds weights for lite: give them to a job with --weights")
    folder = WeightsFolder.open(path)
    folder.digest()  # remembered, so that the first job starts at once
    choose_weights(path)
    echo(f"Jobs use {path} ({folder.config.licence}) with --engine vrgbx, and by default where there is a CUDA GPU.")


@app.command()
def verify(
    weights: Annotated[str | None, Argument(metavar=NAME_OR_FOLDER, help="The chosen weights by default.")] = None,
    plate: Annotated[str | None, Option("--plate", metavar="PLATE", help="The demo's shot by default.")] = None,
    length: Annotated[int, Option(metavar="N", min=2, help="Frames, up to the model's window.")] = 17,
    steps: Annotated[int | None, Option(metavar="N", min=1, max=1000, help="vrgbx: denoising steps.")] = None,
    work_size: Annotated[str | None, Option(metavar="WxH", help="The size that the model works at.")] = None,
) -> None:
    """Check every tensor's name and shape, then score a short cycle to passes and back, at each --quality."""
    from replate import demo, engines
    from replate.cli.models_cycle import run_cycle
    from replate.cli.running import progress_bar
    from replate.engines.vrgbx.folder import WeightsFolder
    from replate.spec import MAX_WORK_SIDE

    size = arguments.size(work_size)
    if size and not all(16 <= side <= MAX_WORK_SIDE for side in size):
        raise UsageError(f"--work-size {work_size}: each side must be from 16 to {MAX_WORK_SIDE}")
    path = _folder(weights) if weights else _default_weights()
    name = engines.automatic_choice(path) if path else "lite"
    if path and name == "vrgbx":
        WeightsFolder.open(path)
        echo(f"{path}: every tensor has the right name and shape.")
    request = engines.EngineRequest(path, (1, 1), work_size=size, steps=steps, directions=("inverse", "forward"))
    with progress_bar() as show:
        cycle = run_cycle(name, request, plate or str(demo.PLATE), length, show)
    width, height = cycle.settings.work_size
    echo(f"{name} cycle, {cycle.frames} frames of {width}x{height} on the {cycle.settings.device}: {cycle.psnr:.2f} dB")
    echo(
        f"With no model: {cycle.flat_psnr:.2f} dB for a flat colour, {cycle.held_psnr:.2f} dB for the first frame held"
    )
    if name == "vrgbx":  # lite's passes keep the picture's own detail, so its score is not comparable
        echo(f"The V-RGBX paper, on its own shots: {PAPER_CYCLE}")
        echo(f"\n{'PSNR':<24}{'Steps':>6}{'Passes to default':>19}{'Picture to default':>20}{'Picture to plate':>18}")
    for other in cycle.variants:
        scores = f"{other.passes_to_default:>19.2f}{other.picture_to_default:>20.2f}{other.picture_to_plate:>18.2f}"
        echo(f"{other.name:<24}{other.steps:>6}{scores}")


@app.command()
def remove(name: Name) -> None:
    """Delete what `pull` stored. Weights in any other folder are never touched."""
    removed = _remove_lite() if name == "lite" else _remove_vrgbx()
    echo(f"Removed {name}'s weights." if removed else f"Nothing of {name} had been pulled.")


def _folder(weights: str) -> Path | None:
    """None stands for lite's own weights."""
    from replate.engines.vrgbx.pull import pulled_folder

    if weights == "vrgbx" and not pulled_folder().exists():
        raise ReplateError("the vrgbx weights have not been pulled: run `replate models pull vrgbx`")
    return {"lite": None, "vrgbx": pulled_folder()}.get(weights, Path(weights).absolute())


def _default_weights() -> Path | None:
    from replate.engines.vrgbx.chosen import chosen_weights
    from replate.engines.vrgbx.pull import pulled_folder

    return chosen_weights() or (pulled_folder() if pulled_folder().exists() else None)


def _pull_lite(source: Path | None) -> None:
    from replate.engines.lite.weights import BACKBONE_VARIABLE, ensure_backbone

    if source:
        raise UsageError(f"lite reads a backbone where it lies: set {BACKBONE_VARIABLE}={source} in place of --from")
    echo(f"lite's backbone (Apache-2.0) is in {ensure_backbone()}.")


def _require_acceptance(accepted: bool) -> None:
    from replate.engines.vrgbx.release import TERMS

    echo(TERMS)
    if not accepted and not (sys.stdin.isatty() and confirm("Do you accept this licence?")):
        raise ReplateError(
            "the V-RGBX licence was not accepted, so nothing was pulled: to accept, add --accept-licence"
        )


def _remove_vrgbx() -> bool:
    from replate.engines.vrgbx.chosen import choose_weights, chosen_weights
    from replate.engines.vrgbx.pull import pulled_folder, remove

    removed = remove()
    if chosen_weights() == pulled_folder():
        choose_weights(None)
    return removed


def _remove_lite() -> bool:
    from huggingface_hub import CacheNotFound, scan_cache_dir

    from replate.engines.lite.weights import BACKBONE_REPO

    try:
        cache = scan_cache_dir()
    except CacheNotFound:
        return False
    backbones = [repo for repo in cache.repos if (repo.repo_type, repo.repo_id) == ("model", BACKBONE_REPO)]
    cache.delete_revisions(*(revision.commit_hash for repo in backbones for revision in repo.revisions)).execute()
    return bool(backbones)
