"""Make a finished result appear whole, without harming anything else in its folder."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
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


def roll_back(job: Job) -> None:
    """Undo a merge that was cut short, however that happened, so that the earlier result is whole again."""
    staging, output = Path(job.staging), Path(job.spec.output)
    if not (staging / RECORD).exists():  # it never began, or is complete
        return
    if _cleared(job).exists():
        arrived = [file for file in own_files(read_result(staging)) if not (staging / file).exists()]
        _move(arrived, output, staging)
        _cleared(job).unlink()
    _move(sorted(_files_in(_aside(job)), key=lambda file: file == RECORD), _aside(job), output)


def _merge(job: Job, staging: Path, output: Path) -> None:
    """The old record leaves first and the new one arrives last, so a folder with a record is always whole."""
    aside = _aside(job)
    try:
        if not _cleared(job).exists():  # it is there when a crash cut an earlier attempt short
            earlier = own_files(read_result(aside)) if (aside / RECORD).exists() else check_destination(job)
            _move(sorted(earlier, key=lambda file: file != RECORD), output, aside)
            job.scratch.mkdir(exist_ok=True)
            _cleared(job).touch()
        _move(sorted(_files_in(staging), key=lambda file: file == RECORD), staging, output)
    except BaseException:  # Windows cannot move a file that a host has open
        roll_back(job)
        raise
    shutil.rmtree(staging)


def _move(files: Sequence[str], source: Path, target: Path) -> None:
    """Move those that are there, and remove the folders that this leaves empty."""
    for file in files:
        if (source / file).exists():
            if (target / file).exists():
                raise ReplateError(
                    f"{target / file} is in the way, and no earlier result made it: choose another folder"
                )
            (target / file).parent.mkdir(parents=True, exist_ok=True)
            (source / file).rename(target / file)
    for folder in sorted({folder for file in files for folder in Path(file).parents[:-1]}, reverse=True):
        with suppress(OSError):
            (source / folder).rmdir()


def _files_in(folder: Path) -> list[str]:
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return [path.as_posix() for path in paths if not any(part.startswith(".") for part in path.parts)]


def _aside(job: Job) -> Path:
    return job.scratch / "replaced"


def _cleared(job: Job) -> Path:
    return job.scratch / "cleared"
