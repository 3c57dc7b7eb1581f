from pathlib import Path
from typing import Annotated

from typer import Option, echo

from replate.cli.running import run_on_server, summary
from replate.demo import KEY, KEY_FRAME, PLATE
from replate.passes import OUTPUT_PASSES


def demo(
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="By default a new replate-demo folder.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier result in the folder.")] = False,
) -> None:
    """Edit a small built-in shot through a real server, and say where to look."""
    from replate.service import local_server
    from replate.spec import JobSpec

    spec = JobSpec.create(
        kind="edit",
        plate=PLATE,
        keys=[{"frame": KEY_FRAME, "picture": KEY}],
        passes=OUTPUT_PASSES,
        movie="mp4",
        engine="lite",
        output=output or _new_folder(overwrite),
        overwrite=overwrite,
    )
    with local_server() as address:
        echo(f"Carrying a sofa painted blue on frame {KEY_FRAME} through a shot, on a server at {address}.")
        result = run_on_server(spec, address)
    echo(summary(result))
    echo(f"Open {Path(result.folder, 'report.html').as_uri()} to see the plate, the edit and the passes.")


def _new_folder(overwrite: bool) -> Path:
    folder, count = Path("replate-demo"), 1
    while folder.exists() and not overwrite:
        count += 1
        folder = Path(f"replate-demo-{count}")
    return folder
