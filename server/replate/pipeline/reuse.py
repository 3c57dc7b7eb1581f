"""A repeated job copies its frames from an earlier result. The store holds only where they were, and their digests."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from replate.files import written_whole
from replate.pipeline.manifest import uses
from replate.pipeline.plan import Task
from replate.pipeline.report import thumbnails
from replate.pipeline.results import sequence_patterns
from replate.pipeline.store import Arrays, entry_name
from replate.pipeline.work import Notes, Work
from replate.spec import frame_file

MOST_FOLDERS = 8
# Inputs count by their content, and the rest of these change no frame.
IGNORED_FIELDS = {
    *("plate", "sources", "keys", "matte", "holdout", "passes_from", "weights"),
    *("output", "overwrite", "base", "movie", "frames"),
}


class Reuse:
    def __init__(self, work: Work, tasks: Sequence[Task]) -> None:
        self.work, self.job, self.tasks = work, work.job, tasks

    def finish(self, frames: Sequence[int], make: Callable[[Sequence[int]], None]) -> None:
        """Stage the frames, with their thumbnails and notes."""
        work, name = self.work, entry_name("finished", list(frames), self._identity)
        entry = work.store.get(name)
        facts = json.loads(entry["facts"].tobytes()) if entry else None
        if entry and facts and all(self._copy(facts["folders"], f, *facts["files"][f]) for f in self._files(frames)):
            self._restore(frames, entry, facts["notes"])
        else:
            make(frames)
            entry, facts = self._describe(frames)
        facts["folders"] = list(dict.fromkeys([work.spec.output, *facts["folders"]]))[:MOST_FOLDERS]
        with suppress(OSError):  # it only saves time, and on a shared cache the entry may be another user's
            work.store.put(name, entry | {"facts": np.frombuffer(json.dumps(facts).encode(), np.uint8)})

    def _files(self, frames: Sequence[int]) -> list[str]:
        return sorted({frame_file(pattern, f) for pattern in sequence_patterns(self.job.spec).values() for f in frames})

    def _describe(self, frames: Sequence[int]) -> tuple[Arrays, dict[str, Any]]:
        listed = {file: _size_and_digest(Path(self.job.staging, file)) for file in self._files(frames)}
        pictures = {path.name: np.fromfile(path, np.uint8) for path in thumbnails(self.job, frames)}
        return pictures, {"files": listed, "folders": [], "notes": asdict(self.work.notes)}

    def _restore(self, frames: Sequence[int], entry: Arrays, notes: dict[str, Any]) -> None:
        sources, spec = self.work.sources, self.job.spec
        for source in filter(None, (sources.plate, sources.mask(spec.matte), sources.mask(spec.holdout))):
            for frame in frames:
                self.work.manifest.verify(source.path(frame))
        self.work.notes = Notes(**notes)
        for path in thumbnails(self.job, frames):
            with written_whole(path) as partial:
                entry[path.name].tofile(partial)

    def _copy(self, folders: Sequence[str], file: str, size: int, digest: str) -> bool:
        """Not a link, since either may be painted on later. Nothing is written that is not the frame as it was made."""
        self.work.pulse()
        for folder in folders:
            content = _read(Path(folder, file), size)
            if hashlib.sha256(content).hexdigest() == digest:
                with written_whole(Path(self.job.staging, file)) as partial:
                    partial.write_bytes(content)
                return True
        return False

    @cached_property
    def _identity(self) -> str:
        """All that decides what the job's frames hold."""
        work, job = self.work, self.job
        inputs = [
            (role, frames.start, [work.identity(source, frame) for frame in frames])
            for role, source, frames in uses(job, work.sources, self.tasks)
        ]
        keys = [(key.frame, bool(key.picture), list(key.passes)) for key in job.spec.keys]
        options = job.spec.model_dump(mode="json", exclude=IGNORED_FIELDS)
        return entry_name(inputs, keys, options, job.frames, job.shot, work.engine_identity, work.view.identity)


def _size_and_digest(path: Path) -> tuple[int, str]:
    with path.open("rb") as file:
        return path.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest()


def _read(path: Path, size: int) -> bytes:
    """Nothing, unless it is a readable file of this size."""
    with suppress(OSError):
        if path.stat().st_size == size:
            return path.read_bytes()
    return b""
