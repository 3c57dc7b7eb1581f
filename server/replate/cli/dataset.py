"""`replate dataset`: render training clips."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from replate.cli.counter import counter


def dataset(
    folder: Annotated[Path, Argument(metavar="DIR", help="The data set to make, resume or extend.")],
    bpy_python: Annotated[
        str, Option(envvar="REPLATE_BPY_PYTHON", metavar="PYTHON", help="A Python that has bpy 4.5 installed.")
    ],
    scenes: Annotated[int, Option(min=1, max=999_999, metavar="N", help="Scenes in all.")] = 100,
    clips: Annotated[int, Option(min=1, metavar="N", help="Clips of each scene, each newly lit.")] = 5,
    frames: Annotated[int, Option(min=1, metavar="N", help="Frames in a clip; 1 makes stills.")] = 1,
    width: Annotated[int, Option(min=32, max=4096, metavar="PIXELS")] = 384,
    height: Annotated[int, Option(min=32, max=4096, metavar="PIXELS")] = 224,
    samples: Annotated[int, Option(min=1, metavar="N", help="Cycles samples for each pixel.")] = 4,
    seed: Annotated[int, Option(min=0, metavar="N", help="Another seed gives other scenes.")] = 1,
    threads: Annotated[int, Option(min=0, max=1024, metavar="N", help="Cycles threads; 0 uses every core.")] = 0,
) -> None:
    """Render generated scenes, with their true passes, to train on."""
    from replate.training.dataset import Recipe
    from replate.training.generate import generate

    with counter("Scene", scenes) as show:
        generate(folder, Recipe(seed, width, height, samples, clips, frames), scenes, bpy_python, threads, show)
    echo(f"{folder} holds the {scenes} scenes, {scenes * clips * frames} frames in all.")
