"""The layout of a result folder."""

import json
from pathlib import Path

from replate.errors import ReplateError
from replate.spec import RESULT_FORMAT, JobSpec, Result, frame_file

RECORD, REPORT, KEYS = "result.json", "report.html", "keys"


def read_result(folder: Path) -> Result:
    path = Path(folder, RECORD)
    if not path.is_file():
        raise ReplateError(f"{folder} is not a result, as it has no {RECORD}: name the output folder of an earlier job")
    try:
        fields = json.loads(path.read_bytes())
        if fields["format"] > RESULT_FORMAT:
            raise ReplateError(f"{path} has format {fields['format']}, from a newer replate: upgrade to read it")
        return Result.model_validate(fields | {"folder": str(Path(folder).absolute())})
    except (ValueError, KeyError, TypeError):
        raise ReplateError(f"{path} is damaged or is not replate's: name another folder") from None


def sequence_patterns(spec: JobSpec) -> dict[str, str]:
    shared = "passes" if spec.kind == "decompose" else spec.kind
    files = {name: shared if spec.multipart else name for name in spec.outputs}
    return {name: f"{file}/{file}.####.exr" for name, file in files.items()}


def movie_name(spec: JobSpec) -> str | None:
    return f"{spec.kind}.{spec.movie}" if spec.movie else None


def top_names(spec: JobSpec) -> set[str]:
    """What a job puts directly in its output folder."""
    names = {RECORD, REPORT, movie_name(spec), KEYS if spec.keys else None}
    return {name for name in names if name} | {pattern.split("/")[0] for pattern in sequence_patterns(spec).values()}


def own_files(result: Result) -> set[str]:
    frames = range(result.frames[0], result.frames[1] + 1)
    pictures = {frame_file(pattern, frame) for pattern in result.sequences.values() for frame in frames}
    return {RECORD, REPORT, *result.keys, *pictures, *([result.movie] if result.movie else [])}
