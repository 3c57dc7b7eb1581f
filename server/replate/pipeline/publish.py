"""Make a finished result appear whole, without harming anything else in its folder."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from replate.errors import ReplateError
from replate.pipeline.job import Job
from replate.pipeline.results import RECORD, own_files, read_result, top_names


def check_destination(job: Job, inputs: Sequence[Path] = ()) -> set[str]:
    """The files of an earlier result that the job will replace, relative to the output folder."""
    output, earlier = Path(job.spec.output), set[str]()
    if (output / RECORD).exists():
        if not job.spec.overwrite:
            raise ReplateError(f"{output} already holds a result: choose another folder, or pass --overwrite")
        earlier = own_files(read_result(output))
    for name in sorted(top_names(job.spec) - {file.split("/")[0] for file in earlier}):
        if (output / name).exists():
            raise ReplateError(f"{output / name} is in the way, and no earlier result made it: choose another folder")
    replaced = {(output / file).resolve() for file in earlier}
    for path in inputs if replaced else ():
        if path.resolve() in replaced:
            raise ReplateError(f"{path} is an input, and --overwrite would replace it: choose another output folder")
    return earlier


def is_published(job: Job) -> bool:
    output = Path(job.spec.output)
    if Path(job.staging).exists() or not (output / RECORD).exists():
        return False
    return read_result(output).id == job.id


def publish(job: Job) -> None:
    staging, output = Path(job.staging), Path(job.spec.output)
    if output.exists():
        _merge(job, staging, output)
    else:
        output.parent.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(job.scratch, ignore_errors=True)
        staging.rename(output)


def _merge(job: Job, staging: Path, output: Path) -> None:
    """The old record leaves first and the new one arrives last, so a folder with a record is always whole."""
    aside, cleared = job.scratch / "replaced", job.scratch / "cleared"
    moves: list[tuple[Path, Path]] = []

    def move(source: Path, target: Path) -> None:
        if target.exists():
            raise ReplateError(f"{target} is in the way, and no earlier result made it: choose another folder")
        target.parent.mkdir(parents=True, exist_ok=True)
        source.rename(target)
        moves.append((source, target))

    try:
        if not cleared.exists():  # it is there when a crash cut an earlier attempt short
            earlier = own_files(read_result(aside)) if (aside / RECORD).exists() else check_destination(job)
            for file in sorted(earlier, key=lambda file: file != RECORD):
                if (output / file).exists():
                    move(output / file, aside / file)
            job.scratch.mkdir(exist_ok=True)
            cleared.touch()
        made = [path for path in staging.rglob("*") if path.is_file() and not _is_hidden(path.relative_to(staging))]
        for path in sorted(made, key=lambda path: path.name == RECORD):
            move(path, output / path.relative_to(staging))
    except (OSError, ReplateError):  # Windows cannot move a file that a host has open
        for source, target in reversed(moves):
            target.rename(source)
        cleared.unlink(missing_ok=True)
        raise
    for folder in aside.glob("*/"):
        if (output / folder.name).is_dir() and not any((output / folder.name).iterdir()):
            (output / folder.name).rmdir()
    shutil.rmtree(staging)


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)
