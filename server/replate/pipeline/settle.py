"""Check a request before any long work, and decide what it left open."""

import math
import os
import shutil
import uuid
from pathlib import Path

from replate import engines
from replate.engines.lite.weights import missing_passes
from replate.engines.protocol import EngineRequest
from replate.engines.vrgbx.layout import Direction
from replate.errors import ReplateError, UsageError
from replate.media import COMPRESSIONS
from replate.passes import MASKS, PASSES
from replate.pipeline.job import Job
from replate.pipeline.manifest import files_read
from replate.pipeline.plan import plan
from replate.pipeline.publish import check_destination
from replate.pipeline.results import read_result, sequence_patterns
from replate.pipeline.sources import Source, Sources
from replate.spec import MAX_FRAMES, JobSpec, Kind

COMPRESSED_SHARE = 0.7  # of raw bytes, for grainy footage
DIRECTIONS: dict[Kind, tuple[Direction, ...]] = {
    "decompose": ("inverse",),
    "edit": ("inverse", "forward"),
    "render": ("forward",),
}


def settle(spec: JobSpec, cache: Path | None = None) -> Job:
    if spec.compression not in COMPRESSIONS:
        raise UsageError(f"--compression {spec.compression} is unknown: use one of {', '.join(COMPRESSIONS)}")
    with Sources(spec) as sources:
        plate = sources.plate
        frames = _frames(spec, plate)
        size = (plate.clip.canvas.width, plate.clip.canvas.height)
        request = EngineRequest(
            weights=Path(spec.weights) if spec.weights else None,
            plate_size=(max(round(size[0] * plate.clip.pixel_aspect), 1), size[1]),
            work_size=spec.work_size,
            seed=spec.seed,
            steps=spec.steps,
            quality=spec.quality,
            ref_guidance=spec.ref_guidance,
            needs_model=spec.kind != "edit" or bool(spec.passes) or any(key.passes for key in spec.keys),
            renders=spec.kind == "render",
            directions=DIRECTIONS[spec.kind],
        )
        identity = uuid.uuid4().hex[:16]
        job = Job(
            id=identity,
            spec=spec,
            engine=engines.choose(spec.engine, request),
            frames=(frames[0], frames[-1]),
            shot=_shot(sources, [frames[0], frames[-1], *(key.frame for key in spec.keys)]),
            size=size,
            output_bytes=_output_bytes(spec, size, len(frames), plate.clip.needs_float),
            staging=str(_existing_folder(Path(spec.output)) / f".replate-{identity}"),
            cache=str(cache.absolute()) if cache else None,
        )
        _check_engine(job)
        _check_passes_from(spec, sources)
        _check_base(job, plate)
        check_destination(job, files_read(job, sources, plan(job), check=True))
    _check_room(job)
    return job


def check_again(job: Job, sources: Sources) -> None:
    """A job may wait in a queue for hours after it is settled."""
    plate = sources.plate
    frames, canvas = _frames(job.spec, plate), plate.clip.canvas
    if (frames, (canvas.width, canvas.height)) != (job.frame_range, job.size):
        raise ReplateError(f"{plate.name} changed its size or frames while the job waited: submit the job again")
    _check_room(job)


def _frames(spec: JobSpec, plate: Source) -> range:
    has = plate.frames
    holds = f"{plate.name}, which has frames {has[0]}-{has[-1]}"
    frames = range(spec.frames[0], spec.frames[1] + 1) if spec.frames else has
    if frames[0] not in has or frames[-1] not in has:
        raise ReplateError(f"frames {frames[0]}-{frames[-1]} lie outside {holds}: change --frames")
    if len(frames) > MAX_FRAMES:
        raise ReplateError(f"{plate.name} has {len(frames):,} frames, over the limit of {MAX_FRAMES:,}: use --frames")
    for key in spec.keys:
        if key.frame not in has:
            raise ReplateError(f"the key at frame {key.frame} lies outside {holds}: give the frame that it was made on")
    return frames


def _shot(sources: Sources, needed: list[int]) -> tuple[int, int]:
    """The needed frames, extended both ways as far as the plate, or every pass to render, runs without a gap."""
    clips = [sources.render_pass(name) for name in sources.spec.sources] or [sources.plate]
    first, last = min(needed), max(needed)
    while all(clip.has(first - 1) for clip in clips):
        first -= 1
    while all(clip.has(last + 1) for clip in clips):
        last += 1
    return first, last


def _check_engine(job: Job) -> None:
    spec = job.spec
    if not job.engine.redraws and (spec.interleave or spec.ref_guidance != 1):
        raise ReplateError(
            "--interleave and --ref-guidance steer the vrgbx engine, but this job runs on lite: drop them"
        )
    if spec.kind != "render":
        return
    for name in spec.interleave:
        if name not in spec.sources and not any(name in key.passes for key in spec.keys):
            raise UsageError(f"--interleave names {name}, which is not given: add --pass {name}=SEQUENCE")
    if not job.engine.redraws:
        if any(key.passes for key in spec.keys):
            raise ReplateError("lite renders from picture keys only: carry a painted pass with `replate edit`")
        if problem := missing_passes(spec.sources, bool(spec.keys)):
            raise ReplateError(problem)


def _check_passes_from(spec: JobSpec, sources: Sources) -> None:
    if not spec.passes_from:
        return
    result, canvas = read_result(Path(spec.passes_from)), sources.plate.clip.canvas
    if result.size != (canvas.width, canvas.height):
        raise ReplateError(f"{spec.passes_from} holds passes of another size than the plate: decompose this plate")
    for name in PASSES:
        if any(name in key.passes for key in spec.keys) and name not in result.sequences:
            raise ReplateError(f"{spec.passes_from} has no {name} pass: name the result that the key was painted on")


def _check_base(job: Job, plate: Source) -> None:
    if not job.spec.base:
        return
    base = read_result(Path(job.spec.base))
    size = job.engine.work_size if job.spec.finish == "raw" else job.size
    if base.sequences != sequence_patterns(job.spec):
        raise ReplateError(f"{base.folder} holds {', '.join(base.sequences)}: ask for the same passes and layout")
    if (base.size, base.colorspace) != (size, plate.space.name):
        raise ReplateError(f"{base.folder} has another size or colour space than this job: use a result of this plate")
    if job.frames[0] > base.frames[1] + 1 or job.frames[1] < base.frames[0] - 1:
        raise ReplateError(f"{base.folder} has frames {base.frames[0]}-{base.frames[1]}: --frames would leave a gap")
    for frame in set(range(base.frames[0], base.frames[1] + 1)).difference(job.frame_range):
        for name in base.sequences:
            if not base.path(name, frame).is_file():
                raise ReplateError(f"{base.path(name, frame)} is missing: add frame {frame} to --frames")


def _output_bytes(spec: JobSpec, size: tuple[int, int], count: int, float32: bool) -> int:
    channels = sum(0.2 if name in MASKS else 3 for name in spec.outputs)
    share = {"none": 1.0, "dwaa": 0.2, "dwab": 0.2}.get(spec.compression, COMPRESSED_SHARE)
    return round(math.prod(size) * count * channels * (4 if float32 else 2) * share)


def _existing_folder(output: Path) -> Path:
    folder = next(path for path in (output, *output.parents) if path.exists())
    if not folder.is_dir():
        raise ReplateError(f"{folder} is a file: name a folder for the output")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise ReplateError(f"{folder} cannot be written to: choose another output folder")
    return folder


def _check_room(job: Job) -> None:
    free = shutil.disk_usage(Path(job.staging).parent).free
    if job.output_bytes > free:
        raise ReplateError(
            f"{job.spec.output} needs about {job.output_bytes / 1e6:,.0f} MB, and its disk has {free / 1e6:,.0f} MB "
            "free: make room, or choose another output folder"
        )
