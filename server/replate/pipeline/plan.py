"""The tasks of a job, and what each waits for.

A task computes whatever it reads and cannot find stored, so a missing entry costs time and never changes a pixel.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from replate.passes import PASSES, Pass
from replate.pipeline.job import Job
from replate.pipeline.windows import PassGrid, RenderChains, key_shares, steadying_frames
from replate.spec import Estimate
from replate.tracking.track import guide_size

CHUNK = 16  # frames in a tracking or finishing task
# Rough costs on one core, in seconds a megapixel, for progress bars and dry runs.
READ_COST, WRITE_COST, TRACK_COST, CARRY_COST, KEY_COST = 0.02, 0.09, 0.35, 0.12, 0.5


@dataclass(frozen=True)
class Task:
    name: str
    needs: tuple[str, ...]
    stage: str
    seconds: float
    frames: Sequence[int] = ()  # of the plate, in the order that they are read
    number: int = 0  # of its window, or its key's frame
    passes: tuple[Pass, ...] = ()
    optional: bool = False  # skipped if the keys turn out to leave its pass unread


def plan(job: Job) -> list[Task]:
    """Every task, each after all that it needs."""
    return _Planner(job).tasks()


def preview(job: Job) -> Estimate:
    tasks = plan(job)
    return Estimate(
        engine=job.engine.name,
        licence=job.engine.licence,
        frames=job.frames,
        size=job.size,
        outputs=job.spec.outputs,
        seconds=sum(task.seconds for task in tasks),
        bytes=job.output_bytes,
        tasks=len(tasks),
    )


def written_passes(job: Job) -> tuple[Pass, ...]:
    """The passes that the written sequences are made from."""
    outputs = job.spec.outputs
    return tuple(p for p in PASSES if p in outputs or ("residual" in outputs and p in ("albedo", "irradiance")))


def pass_grid(job: Job) -> PassGrid:
    return PassGrid(job.shot_range, job.engine.window)


def render_chains(job: Job) -> RenderChains:
    return RenderChains(job.shot_range, job.key_frames, job.engine.window)


def frames_beside(job: Job, frames: range) -> list[int]:
    """Those just outside these, that steady an edit of their ends."""
    ends = {frames[0], frames[-1]} if job.spec.kind == "edit" else ()
    return sorted({f for end in ends for f in steadying_frames(job.shot_range, job.key_frames, end) if f not in frames})


class _Planner:
    def __init__(self, job: Job) -> None:
        self.job, self.spec, self.engine = job, job.spec, job.engine
        self.megapixels = job.size[0] * job.size[1] / 1e6
        self.keys = {key.frame: key for key in job.spec.keys}
        self.key_frames = job.key_frames
        self.grid, self.chains = pass_grid(job), render_chains(job)
        self.added: dict[str, Task] = {}
        self._add(Task("inputs", (), "inputs", 0.05 + len(job.frame_range) * self.megapixels * 0.004))

    def tasks(self) -> list[Task]:
        finishes = [self._finish(chunk) for chunk in _even_chunks(self.job.frame_range)]
        self._add(Task("publish", tuple(finishes), "publish", 0.2))
        return list(self.added.values())

    def _add(self, task: Task) -> str:
        return self.added.setdefault(task.name, task).name

    def _finish(self, frames: range) -> str:
        needs = ["inputs", *self._decompose(frames, written_passes(self.job))]
        cost = READ_COST + WRITE_COST * len(self.spec.outputs)
        if self.spec.kind == "edit":
            beside = [other for other in frames_beside(self.job, frames) if other in self.job.frame_range]
            needs += self._keys_and_tracks([*frames, *beside])
            cost += CARRY_COST
        if self.spec.kind == "render" or (self.spec.kind == "edit" and self.engine.redraws):
            needs += self._render([f for f in frames if self._is_drawn(f)])
        seconds = cost * self.megapixels * len(frames)
        return self._add(Task(f"finish.{frames[0]}", _unique(needs), "finish", seconds, frames))

    def _is_drawn(self, frame: int) -> bool:
        return self.spec.kind == "render" or self.spec.finish == "raw" or frame not in self.keys

    def _decompose(self, frames: Sequence[int], passes: tuple[Pass, ...], after: Sequence[str] = ()) -> list[str]:
        if not passes:
            return []
        groups = [(name,) for name in passes] if self.engine.redraws else [PASSES]
        names = []
        for number in self.grid.covering(frames, neighbours=self.engine.redraws and not after):
            window = self.grid.window(number)
            seconds = len(window) * (self.engine.seconds_per_frame + READ_COST * self.megapixels)
            for group in groups:
                name = f"decompose.{number}.{group[0] if len(group) == 1 else 'all'}"
                task = Task(name, ("inputs", *after), "decompose", seconds, window, number, group, bool(after))
                names.append(self._add(task))
        return names

    def _key(self, frame: int) -> str:
        needs = ["inputs"]
        if self.keys[frame].passes and not self.spec.passes_from:
            needs += self._decompose([frame], PASSES)
        elif self.spec.passes:
            needs += self._decompose([frame], written_passes(self.job))
        analysis = 8 * self.engine.seconds_per_frame if self.engine.redraws or self.spec.passes else 0
        seconds = KEY_COST * self.megapixels + analysis
        return self._add(Task(f"key.{frame}", _unique(needs), "key", seconds, (frame,), frame))

    def _keys_and_tracks(self, frames: Sequence[int]) -> list[str]:
        farthest: dict[tuple[int, int], int] = {}
        for frame in frames:
            for key in key_shares(self.key_frames, frame):
                way = (key, 1 if frame > key else -1)
                farthest[way] = max(farthest.get(way, 0), abs(frame - key))
        needs = [self._key(key) for key, _ in farthest]
        return needs + [self._track(*way, distance) for way, distance in farthest.items() if distance]

    def _track(self, key: int, step: int, distance: int) -> str:
        """The chain of tasks that tracks `distance` frames from a key; returns its last."""
        stem, last = f"track.{key}.{'on' if step > 0 else 'back'}", (distance - 1) // CHUNK
        width, height = guide_size(self.job.size)
        cost = TRACK_COST * width * height / 1e6 + READ_COST * self.megapixels
        first = last
        while first and f"{stem}.{first}" not in self.added:
            first -= 1
        for chunk in range(first, last + 1):
            frames = range(key + step, key + step * (distance + 1), step)[chunk * CHUNK : (chunk + 1) * CHUNK]
            name, needs = f"{stem}.{chunk}", (f"{stem}.{chunk - 1}" if chunk else "inputs",)
            if name not in self.added or len(self.added[name].frames) < len(frames):
                self.added[name] = Task(name, needs, "track", cost * len(frames), frames, key)
        return f"{stem}.{last}"

    def _render(self, frames: Sequence[int]) -> list[str]:
        owners = sorted({self.chains.owner[frame] for frame in frames})
        missing = [frame for frame in frames if f"render.{self.chains.owner[frame]}" not in self.added]
        for number in self.chains.leading_to(missing) if self.engine.redraws else owners:
            if f"render.{number}" not in self.added:
                self._add(self._render_task(number))
        return [f"render.{number}" for number in owners]

    def _render_task(self, number: int) -> Task:
        window, needs = self.chains.windows[number], ["inputs"]
        if self.engine.redraws and self.chains.anchored[number]:
            needs.append(f"render.{number - 1}")
        if self.spec.kind == "edit":
            needs += self._keys_and_tracks(window)
            needs += self._decompose(window, PASSES, after=[self._key(frame) for frame in self.key_frames])
        seconds = len(window) * self.engine.seconds_per_frame
        return Task(f"render.{number}", _unique(needs), "render", seconds, window, number)


def _even_chunks(frames: range) -> list[range]:
    """So that lanes end together."""
    count = -(-len(frames) // CHUNK)
    return [frames[start:stop] for start, stop in pairwise(len(frames) * part // count for part in range(count + 1))]


def _unique(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))
