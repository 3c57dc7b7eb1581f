"""`replate dataset`: render training clips, or import a studio's own."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from replate.cli.counter import counter
from replate.errors import UsageError

GENERATED = {"seed": 1, "width": 384, "height": 224, "samples": 4, "clips": 5, "frames": 1}
IMPORTED = {"width": 832, "height": 480, "frames": 49}
SCENES = 100


def dataset(
    folder: Annotated[Path, Argument(metavar="DIR", help="The data set to make, resume or extend.")],
    channel_map: Annotated[
        Path | None, Option("--import", metavar="MAP", help="Import the EXR renders that this channel map lists.")
    ] = None,
    bpy_python: Annotated[
        str | None, Option(envvar="REPLATE_BPY_PYTHON", metavar="PYTHON", help="A Python that has bpy 4.5 installed.")
    ] = None,
    scenes: Annotated[int | None, Option(min=1, max=999_999, metavar="N", help="Scenes in all: 100.")] = None,
    clips: Annotated[int | None, Option(min=1, metavar="N", help="Clips of each scene, each newly lit: 5.")] = None,
    frames: Annotated[int | None, Option(min=1, metavar="N", help="Frames in a clip: 1, or 49 if imported.")] = None,
    width: Annotated[int | None, Option(min=32, max=4096, metavar="PIXELS", help="384, or 832 if imported.")] = None,
    height: Annotated[int | None, Option(min=32, max=4096, metavar="PIXELS", help="224, or 480 if imported.")] = None,
    samples: Annotated[int | None, Option(min=1, metavar="N", help="Cycles samples for each pixel: 4.")] = None,
    seed: Annotated[int | None, Option(min=0, metavar="N", help="A seed other than 1 gives other scenes.")] = None,
    threads: Annotated[
        int, Option(min=0, max=1024, metavar="N", help="Cycles threads, or frames imported at once; 0 chooses.")
    ] = 0,
    dry_run: Annotated[bool, Option("--dry-run", help="With --import: check every shot, and write nothing.")] = False,
) -> None:
    """Make a data set to train on: render generated scenes with their true passes, or import your own renders."""
    options = {"seed": seed, "width": width, "height": height, "samples": samples, "clips": clips, "frames": frames}
    given = {name: value for name, value in (options | {"scenes": scenes}).items() if value is not None}
    if channel_map:
        _import(folder, channel_map, given, threads, dry_run)
    elif dry_run or not bpy_python:
        raise UsageError(
            "--dry-run needs --import" if dry_run else "give --bpy-python to render scenes, or --import for your own"
        )
    else:
        _generate(folder, bpy_python, given.pop("scenes", SCENES), given, threads)


def _generate(folder: Path, bpy_python: str, scenes: int, given: dict[str, int], threads: int) -> None:
    from replate.training.dataset import Recipe
    from replate.training.generate import generate

    recipe = Recipe(**GENERATED | given)
    with counter("Scene", scenes) as show:
        generate(folder, recipe, scenes, bpy_python, threads, show)
    echo(f"{folder} holds the {scenes} scenes, {scenes * recipe.clips * recipe.frames} frames in all.")


def _import(folder: Path, channel_map: Path, given: dict[str, int], threads: int, dry_run: bool) -> None:
    if others := [name for name in given if name not in IMPORTED]:
        raise UsageError(f"--{others[0]} is for generated scenes; leave it out with --import")
    from replate.training.dataset import Recipe
    from replate.training.importing.run import Import

    job = Import(folder, channel_map, Recipe(seed=0, samples=0, clips=0, **IMPORTED | given))
    with counter("Checked shot", len(job.pending)) as show:
        job.check(show)
    if not dry_run:
        with counter("Frame", job.frames) as show:
            job.write(threads, show)
    for warning in job.warnings():
        echo(f"warning: {warning}", err=True)
    verb = "would gain" if dry_run else "gained"
    echo(f"{folder} {verb} {job.frames} frames, {job.bytes / 1e9:.2f} GB. In all, {job.summary()}.")
