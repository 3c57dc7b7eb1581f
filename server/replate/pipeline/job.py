from pathlib import Path

from replate.engines.protocol import EngineSettings
from replate.spec import JobSpec, Record


class Job(Record):
    """A checked request, with everything decided that was left open."""

    id: str
    spec: JobSpec
    engine: EngineSettings
    frames: tuple[int, int]  # to make
    shot: tuple[int, int]  # the unbroken run of the plate around them
    size: tuple[int, int]
    output_bytes: int
    staging: str  # where the result is built, on the output's file system
    cache: str | None = None

    @property
    def frame_range(self) -> range:
        return range(self.frames[0], self.frames[1] + 1)

    @property
    def shot_range(self) -> range:
        return range(self.shot[0], self.shot[1] + 1)

    @property
    def key_frames(self) -> list[int]:
        return sorted(key.frame for key in self.spec.keys)

    @property
    def scratch(self) -> Path:
        """What the tasks tell each other. It is not part of the result."""
        return Path(self.staging, ".work")

    def notes_file(self, task: str) -> Path:
        return self.scratch / "notes" / f"{task}.json"
