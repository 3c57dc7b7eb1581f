"""A shot list: a CSV file with one job a row, whose columns are the job commands' options."""

import csv
import difflib
import io
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from replate.cli import arguments
from replate.errors import ReplateError, UsageError
from replate.files import digest
from replate.media import files_of
from replate.passes import OUTPUT_PASSES
from replate.pipeline.results import RECORD, own_files, read_result
from replate.spec import JobSpec, Result

_PARSERS: dict[str, Callable[[Any], Any]] = {
    "keys": arguments.keys,
    "sources": arguments.pass_sources,
    "frames": arguments.frame_range,
    "work_size": arguments.size,
    "passes": lambda text: arguments.names(text, OUTPUT_PASSES),
    "changed": arguments.names,
    "interleave": arguments.names,
    **dict.fromkeys(("kind", "engine", "region", "finish", "compression", "movie"), str.lower),
}
_REPEATED = {"key": "keys", "keys": "keys", "pass": "sources"}  # column -> field
_NOTES = ("note", "comment", "comments", "remarks", "description", "status", "artist")
_COLUMNS = {*JobSpec.model_fields, *_REPEATED, "shot", "notes"} - {"sources"}


@dataclass(frozen=True)
class Shot:
    name: str
    spec: JobSpec | None = None
    problem: str | None = None  # why its row is no job


def spec_from_text(values: Mapping[str, Any]) -> JobSpec:
    """From options as they are typed, by the name of their field."""
    given = {name: value for name, value in values.items() if name in JobSpec.model_fields and value is not None}
    return JobSpec.create(**{name: _PARSERS.get(name, lambda same: same)(value) for name, value in given.items()})


def read_shots(path: Path, overwrite: bool = False) -> list[Shot]:
    """A row that is wrong spoils only its own shot. Relative paths start at the list's folder."""
    shots: list[Shot] = []
    outputs: dict[str, str] = {}
    for line, cells in _rows(path):
        name = " ".join(cells["shot"] or [Path(*cells["output"][:1]).name]) or f"line {line}"
        try:
            with chdir(path.parent):
                spec = _spec(cells | {"overwrite": ["yes"]} if overwrite else cells)
            if (output := os.path.realpath(spec.output)) in outputs:
                raise UsageError(f"shot {outputs[output]} has the same output: give each shot its own")
            outputs[output] = name
            shots.append(Shot(name, spec))
        except ReplateError as error:
            shots.append(Shot(name, problem=f"{path}, line {line}: {error}"))
    if not shots:
        raise ReplateError(f"{path} lists no shots: add one row for each below the header")
    return shots


def _spec(cells: Mapping[str, list[str]]) -> JobSpec:
    if not cells["output"]:
        raise UsageError("the row has no output: name a folder, or put # before the row")
    values: dict[str, Any] = {"keys": [], "sources": []}
    for column, texts in cells.items():
        if column in _REPEATED:
            values[_REPEATED[column]] += [line.strip() for text in texts for line in text.splitlines() if line.strip()]
        elif not column:
            raise UsageError(f"{texts[0]!r} stands under no column: put quotes round a cell that holds a comma")
        elif len(texts) > 1 and column != "notes":
            raise UsageError(f"{column} is given twice: keep one")
        elif texts:
            values[column] = texts[0]
    # A row whose key was forgotten must not quietly become another kind of job.
    has_key_column = "key" in cells or "keys" in cells
    values.setdefault("kind", "render" if "pass" in cells else "edit" if has_key_column else "decompose")
    return spec_from_text(values)


def _rows(path: Path) -> Iterator[tuple[int, dict[str, list[str]]]]:
    """Each row's line number, and its cells that hold text, by column."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        rows = _from_header(path, text)
    except (UnicodeDecodeError, csv.Error) as error:
        raise ReplateError(f"{path} cannot be read ({error}): save it as CSV, in UTF-8") from None
    header = [_column(cell) for cell in rows[0][1]]
    for column in filter(None, header):
        if column not in _COLUMNS:
            [nearest] = difflib.get_close_matches(column, _COLUMNS, 1) or ["after an option"]
            raise ReplateError(f"{path} has the unknown column {column!r}: name it {nearest}, or put # before its name")
    for line, row in rows[1:]:
        cells: dict[str, list[str]] = defaultdict(list, {column: [] for column in header if column})
        for column, cell in zip([*header, *[""] * len(row)], row, strict=False):
            if cell.strip():
                cells[column].append(cell.strip())
        is_comment = bool(row) and bool(re.match(r"\s*#(?!#*\.\w+\s*$)", row[0]))  # ####.exr is a plate
        if any(cells.values()) and not is_comment and row != rows[0][1]:
            yield line, cells


def _from_header(path: Path, text: str) -> list[tuple[int, list[str]]]:
    """The numbered rows from the header on. The header is the first row to have an `output` cell."""
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, row) for row in reader]
        for index, (_, row) in enumerate(rows):
            if len(row) > 1 and "output" in map(_column, row):
                return rows[index:]
    raise ReplateError(f"{path} has no header: begin it with a row such as shot,plate,key,output")


def _column(cell: str) -> str:
    """`Work size`, `--work-size` and `work_size` are one column; so are `key`, `key 2` and `key3`."""
    name = re.sub(r"[\s_-]+", "_", cell.lower()).rstrip("0123456789").strip("_")
    return "notes" if name.startswith("#") or name in _NOTES else name


def is_finished(spec: JobSpec) -> bool:
    """Whether the output is a whole result of this very job, made from the inputs as they are now."""
    if not Path(spec.output, RECORD).exists():
        return False
    result = read_result(Path(spec.output))
    if result.job.model_copy(update={"overwrite": spec.overwrite}) != spec:
        return False
    return all(Path(spec.output, name).is_file() for name in own_files(result)) and is_current(result)


def is_current(result: Result) -> bool:
    """Whether its inputs are still what it was made from."""
    spec = result.job
    plate = spec.plate or next(iter(spec.sources.values()))
    has_grown = not spec.frames and len(files_of(plate)) > result.frames[1] - result.frames[0] + 1
    unchanged = (Path(path).is_file() and digest(Path(path)) == value for path, value in result.inputs.items())
    return not has_grown and all(unchanged)
