"""A run, from rendering out its inputs, through the server, to the timeline."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from . import timeline, timing
from .background import Background, Step
from .hostlink import Job, LinkError, Result
from .settings import Version
from .shots import Source, find_source

TITLES = {"decompose": "Decompose", "edit": "Render edit", "preview": "Preview frame", "key": "Add key"}


@dataclass(frozen=True)
class Ticket:
    """What the .blend file keeps of a run."""

    uid: str
    scene: str
    strip: str
    kind: str
    version: str = ""
    timing: str = ""
    colorspace: str = ""
    has_alpha: bool = False

    def source(self) -> Source:
        source = find_source(self.uid, self.scene, self.strip)
        if not source:
            raise LinkError(f"{self.strip} has been deleted, so {self.version or 'its key'} stays in its folder")
        return source

    def record(self, result: Result) -> Version:
        """An edit also goes into the menu of each part that was split off while it ran."""
        source = self.source()
        for part in source.parts() if self.kind == "edit" else ():
            needed = part.clock.covering(timing.visible(part.strip))
            if part.clock.timing == self.timing and timing.overlap(needed, result.frames) == len(needed):
                self._record_on(part, result)
        return self._record_on(source, result)

    def _record_on(self, source: Source, result: Result) -> Version:
        versions = source.shot.versions
        if self.version not in versions:
            versions.add().name = self.version
        version = versions[self.version]
        version.kind, version.timing = self.kind, self.timing
        version.colorspace, version.has_alpha = self.colorspace, self.has_alpha
        version.engine, version.warnings = f"{result.engine} ({result.licence})", "\n".join(result.warnings)
        version.wants_key, version.next_key = result.next_key is not None, result.next_key or 0
        return version


@dataclass(eq=False)
class Run:
    ticket: Ticket
    background: Background | None = None
    then: Callable[[], Job | None] | None = None  # follows the background work
    job: Job | None = None
    error: str = ""
    is_delivered: bool = False
    number: int = field(default_factory=count(1).__next__)

    @property
    def title(self) -> str:
        return f"{self.ticket.strip}: {self.ticket.version or TITLES[self.ticket.kind]}"

    @property
    def problem(self) -> str:
        return self.error or (self.job.error if self.job else "")

    @property
    def is_pending(self) -> bool:
        """Whether a result may yet come of it."""
        has_failed = self.error or (self.job and self.job.state in ("failed", "cancelled"))
        return bool(self.ticket.version) and not has_failed and not self.is_delivered

    @property
    def progress(self) -> tuple[float, str]:
        if self.background:
            return self.background.fraction, "Building proxies" if self.is_delivered else "Rendering out"
        return (self.job.fraction, self.job.describe()) if self.job else (0.0, "Waiting")

    def deliver(self, result: Result) -> None:
        source, ticket = self.ticket.source(), self.ticket
        version = ticket.record(result)
        if ticket.kind == "decompose":
            source.read(version)  # says so if the strip has been retimed meanwhile
            timeline.show_passes(source)
        else:
            (timeline.show_edit if ticket.kind == "edit" else timeline.show_preview)(source, version)
        self.is_delivered = True
        if timeline.wants_proxy(result) and ticket.kind == "edit":
            self.background = Background([_proxy_step(result, ticket.colorspace)], source.folder)


def _proxy_step(result: Result, colorspace: str) -> Step:
    frames = [result.path("edit", frame) for frame in result.frames]
    options = {"frames": frames, "sizes": timeline.proxy_sizes(), "colorspace": colorspace}
    return Step("proxy", {0: Path(frames[0].parent, "BL_proxy", "complete")}, options)
