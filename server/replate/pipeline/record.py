"""Complete a result in its staging folder: its keys, the frames of its base, its movie, its report and its record."""

import json
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Any

import replate
from replate.errors import ReplateError
from replate.files import write_text
from replate.imaging import Image, resize
from replate.media import open_clip, write_movie
from replate.pipeline.job import Job
from replate.pipeline.manifest import key_sources
from replate.pipeline.plan import Task
from replate.pipeline.report import report_page
from replate.pipeline.results import KEYS, RECORD, REPORT, movie_name, read_result, sequence_patterns
from replate.pipeline.view import BRIGHTEST_WHITE, View
from replate.pipeline.work import Work
from replate.spec import Result, frame_file

DOUBTFUL = 0.8  # below this confidence, another key is worth painting


def copy_keys(work: Work) -> None:
    folder = Path(work.job.staging, KEYS)
    for frame, name, source in key_sources(work.job, work.sources):
        folder.mkdir(exist_ok=True)
        path = source.path(frame)
        shutil.copyfile(path, folder / f"{name or 'picture'}.{frame:04d}{path.suffix}")
        work.manifest.verify(path)


def is_recorded(job: Job) -> bool:
    return Path(job.staging, RECORD).exists() or (job.scratch / "cleared").exists()


def record(work: Work, tasks: Sequence[Task]) -> None:
    job, staging = work.job, Path(work.job.staging)
    notes = [_notes(job, task) for task in tasks if task.stage != "publish"]
    for partial in staging.glob("*/.*.partial*"):  # left by a worker that was killed
        partial.unlink()
    frames = _take_base(work) if job.spec.base else job.frames
    timings: dict[str, float] = {}
    for note in notes:
        timings[note["stage"]] = round(timings.get(note["stage"], 0) + note["seconds"], 3)
    confidence = {int(frame): value for note in notes for frame, value in note["confidence"].items()}
    guessed = {int(frame): value for note in notes for frame, value in note["guessed"].items()}
    result = Result(
        id=job.id,
        version=replate.__version__,
        folder=job.spec.output,
        job=job.spec,
        frames=frames,
        size=job.engine.work_size if job.spec.finish == "raw" else job.size,
        colorspace=work.sources.plate.space.name,
        sequences=sequence_patterns(job.spec),
        movie=movie_name(job.spec),
        keys=sorted(path.relative_to(staging).as_posix() for path in staging.glob(f"{KEYS}/**/*") if path.is_file()),
        inputs=work.manifest.digests,
        engine={name: value for name, value in asdict(job.engine).items() if name != "seconds_per_frame"},
        timings=timings,
        warnings=_warnings(work, notes),
        confidence=confidence,
        next_key=max((f for f in confidence if confidence[f] < DOUBTFUL), key=guessed.__getitem__, default=None),
    )
    if result.movie:
        plate, span = work.sources.plate, range(frames[0], frames[1] + 1)
        own_span = range(plate.own(span[0]), plate.own(span[-1]) + 1)
        write_movie(staging / result.movie, _shown(work, span), plate.clip, own_span)
    write_text(staging / REPORT, report_page(job, result))
    write_text(staging / RECORD, result.model_dump_json(indent=2))


def _notes(job: Job, task: Task) -> dict[str, Any]:
    try:
        notes: dict[str, Any] = json.loads(job.notes_file(task.name).read_bytes())
    except FileNotFoundError:
        raise ReplateError(f"{job.staging} lacks the work of task {task.name}: run the job again") from None
    return notes


def _warnings(work: Work, notes: Sequence[dict[str, Any]]) -> list[str]:
    warnings = list(dict.fromkeys(warning for note in notes for warning in note["warnings"]))
    bad: dict[str, dict[int, int]] = defaultdict(dict)
    for note in notes:
        in_plate = [(work.sources.plate.name, frame, count) for frame, count in note["bad_pixels"].items()]
        for source, frame, count in in_plate + note["bad_elsewhere"]:
            bad[source][int(frame)] = count
    for source, counts in bad.items():
        warnings.append(f"{source} has {sum(counts.values())} NaN or Inf pixels, in {_listed(list(counts))}")
    if cut := [frame for note in notes for frame in note["beyond_cut"] if frame in work.job.frame_range]:
        warnings.append(f"a cut lies between every key and {_listed(cut)}, left unedited: add a key there to edit it")
    return warnings


def _listed(frames: Sequence[int]) -> str:
    runs = [[frame for _, frame in run] for _, run in groupby(enumerate(sorted(set(frames))), lambda at: at[1] - at[0])]
    spans = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return f"frame{'s' if len(set(frames)) > 1 else ''} {', '.join(spans[:8])}{' and more' if len(spans) > 8 else ''}"


def _take_base(work: Work) -> tuple[int, int]:
    """Copy the approved frames, and the record and keys that made them. Returns the whole result's range."""
    job, staging = work.job, Path(work.job.staging)
    base = read_result(Path(job.spec.base or ""))
    kept = [frame for frame in range(base.frames[0], base.frames[1] + 1) if frame not in job.frame_range]
    copies = {file: file for pattern in base.sequences.values() for file in (frame_file(pattern, f) for f in kept)}
    copies |= {file: f"{KEYS}/base/{file}" for file in (RECORD, *base.keys)}
    for file, copy in copies.items():
        work.pulse()
        (staging / copy).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(Path(base.folder, file), staging / copy)
    return min(base.frames[0], job.frames[0]), max(base.frames[1], job.frames[1])


def _shown(work: Work, frames: range) -> Iterator[Image]:
    """At the plate's size and its own exposure, whatever the model was shown."""
    pattern = sequence_patterns(work.spec)[work.spec.kind]
    view = View(work.view.to_rec709, white=min(max(work.view.white / work.view.exposure, 1), BRIGHTEST_WHITE))
    with open_clip(str(Path(work.job.staging, pattern))) as clip:
        for frame in frames:
            work.pulse()
            yield view.show(resize(clip.read(frame).rgb, work.job.size))
