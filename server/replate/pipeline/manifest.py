"""The files that a job reads, as they were when it started."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from replate.errors import ReplateError
from replate.files import digest, stamp, write_text
from replate.passes import PASSES, Pass
from replate.pipeline.job import Job
from replate.pipeline.plan import Task, frames_beside, pass_grid
from replate.pipeline.sources import Source, Sources

HASHING_THREADS = 4


def key_sources(job: Job, sources: Sources) -> Iterator[tuple[int, Pass | None, Source]]:
    for key in job.spec.keys:
        for name, source in sources.key_files(key).items():
            yield key.frame, name, source


def uses(job: Job, sources: Sources, tasks: Sequence[Task]) -> list[tuple[str, Source, range]]:
    """Each clip that the job reads, with the part that it plays and the frames that are read."""
    span, matte = _span(tasks), sources.mask(job.spec.matte)
    anchors = [task.frames[0] for task in tasks if task.stage == "render" and task.frames[0] not in job.key_frames]
    names = {task.name for task in tasks}
    found: list[tuple[str, Source | None, range]] = [
        ("plate", sources.plate, span),
        ("holdout", sources.mask(job.spec.holdout), _span([task for task in tasks if task.stage != "decompose"])),
        ("matte", matte, job.frame_range),
        *(("matte", matte, range(frame, frame + 1)) for frame in anchors),
        *((f"{name} pass", sources.render_pass(name), span) for name in job.spec.sources),
    ]
    for frame in frames_beside(job, job.frame_range):
        beside = (("plate", sources.plate), ("holdout", sources.mask(job.spec.holdout)))
        found += [(role, one, range(frame, frame + 1)) for role, one in beside if one and one.is_sound(frame)]
    for frame, name, source in key_sources(job, sources):
        alone = range(frame, frame + 1)
        found += [("key", source, alone), ("plate", sources.plate, alone)]
        if name:
            found += [("pass under the key", sources.painted_on(other), alone) for other in PASSES]
            if f"key.{frame}" in names and not all(map(sources.painted_on, PASSES)):
                found.append(("plate", sources.plate, _decomposed_with(job, frame)))
    return [(role, used, frames) for role, used, frames in found if used]


def files_read(job: Job, sources: Sources, tasks: Sequence[Task], check: bool = False) -> list[Path]:
    """With `check`, their headers are checked too."""
    files: dict[Path, None] = {}
    for role, used, frames in uses(job, sources, tasks):
        if check:
            used.check(frames, role)
        files |= dict.fromkeys(used.path(frame) for frame in frames)
    return list(files)


def _decomposed_with(job: Job, frame: int) -> range:
    """The frames that decide this one's passes."""
    grid = pass_grid(job)
    numbers = grid.covering([frame], neighbours=job.engine.redraws)
    return range(grid.window(min(numbers)).start, grid.window(max(numbers)).stop)


def _span(tasks: Sequence[Task]) -> range:
    frames = [frame for task in tasks for frame in task.frames]
    return range(min(frames), max(frames) + 1)


class Manifest:
    def __init__(self, job: Job) -> None:
        self._file = job.scratch / "inputs.json"
        self._seen: dict[str, tuple[str, str]] = {}  # path -> stamp, digest
        if self._file.exists():
            self._seen = json.loads(self._file.read_bytes())

    def record(self, files: Sequence[Path], on_progress: Callable[[float], None]) -> None:
        pool = ThreadPoolExecutor(HASHING_THREADS)
        try:
            for count, _ in enumerate(pool.map(self.digest, files), 1):
                on_progress(count / len(files))
        finally:
            pool.shutdown(cancel_futures=True)
        write_text(self._file, json.dumps(self._seen))

    @property
    def digests(self) -> dict[str, str]:
        return {path: value for path, (_, value) in sorted(self._seen.items())}

    def digest(self, path: Path) -> str:
        if str(path) not in self._seen:
            self._seen[str(path)] = stamp(path), digest(path)
        return self._seen[str(path)][1]

    def verify(self, path: Path) -> None:
        """Call after reading a file, so that no result mixes two versions of it."""
        recorded = self.digest(path)
        if not path.is_file() or (stamp(path) != self._seen[str(path)][0] and digest(path) != recorded):
            raise ReplateError(f"{path} was changed while the job ran: submit it again once the file is final")
