"""Keep every file that a job reads or writes inside the allowed folders, wherever links and `..` lead."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from replate import media
from replate.pipeline.results import RECORD, own_files, read_result, top_names
from replate.spec import JobSpec
from replate.v1.refusals import Denied


def confine(spec: JobSpec, allowed: Sequence[Path]) -> None:
    """`allowed` holds real paths; when it is empty, everything is allowed."""
    if not allowed:
        return
    _check(_written(spec), allowed)
    _check(map(Path, spec.pictures() + spec.folders()), allowed)
    for folder in spec.folders():
        _check(_links_under(Path(folder)), allowed)
    for source in spec.pictures():
        _check(media.files_of(source), allowed)
    for result in filter(None, (spec.passes_from, spec.base)):
        _check(_named_by_result(Path(result)), allowed)


def _check(paths: Iterable[Path], allowed: Sequence[Path]) -> None:
    for path in paths:
        real = Path(os.path.realpath(path))
        if not any(real.is_relative_to(folder) for folder in allowed):
            raise Denied(
                f"{path} leads outside the server's allowed folders: use a folder that `replate doctor --server` "
                "lists, or send the files with a transfer"
            )


def _links_under(folder: Path) -> Iterator[Path]:
    """Each link is yielded before it is followed, so that the walk stops at the first one that leads outside."""
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        yield from (path for name in folders + files if (path := Path(parent, name)).is_symlink())


def _named_by_result(folder: Path) -> Iterator[Path]:
    return (folder / name for name in own_files(read_result(folder)))


def _written(spec: JobSpec) -> Iterator[Path]:
    """The folders that the job makes, the one in which it builds its result, and the files that it replaces."""
    output = Path(spec.output)
    for folder in (output, *output.parents):
        yield folder
        if folder.exists():
            break
    yield from (output / name for name in top_names(spec))
    if (output / RECORD).exists():
        yield from _named_by_result(output)
