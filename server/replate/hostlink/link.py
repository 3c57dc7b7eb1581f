"""A host's one connection to replate."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .errors import LinkError
from .process import BridgeProcess, Message
from .results import has_result, read_result
from .status import Job, Server


class Link:
    """Starts the bridge when it is first needed, and again after it has stopped.

    `server` is HOST:PORT. It defaults to REPLATE_SERVER, then to this user's local server, which is started on demand.
    Files travel to and from another machine's server, unless `shared_storage` says that it sees the same paths.
    `python` defaults to REPLATE_PYTHON, then to the interpreter that installed the add-on.
    """

    def __init__(
        self,
        server: str = "",
        *,
        shared_storage: bool = False,
        python: str = "",
        environment: Mapping[str, str] = os.environ,
    ) -> None:
        address = server or environment.get("REPLATE_SERVER", "")
        self._options = [f"--server={address}", *(["--shared-storage"] if shared_storage else [])]
        self._python, self._environment = python, environment
        self._changed: list[Job] = []
        self.bridge: BridgeProcess | None = None
        self.server = Server()
        self.jobs: dict[Path, Job] = {}  # by folder, oldest first

    def connect(self, start: bool = True) -> None:
        """Refreshes `server` and picks up lost jobs. Without `start`, a local server that is stopped stays so."""
        if start:
            self.server = Server("starting")
        self._send(None, op="status", start=start)
        for job in [job for job in self.jobs.values() if job.state == "lost"]:
            self.attach(job.folder)

    def decompose(self, folder: str | Path, plate: str | Path, **options: Any) -> Job:
        """`options` are fields of replate's JobSpec, such as frames=(first, last), engine or colorspace."""
        return self.submit(folder, {"kind": "decompose", "plate": plate, **options})

    def edit(
        self,
        folder: str | Path,
        plate: str | Path,
        keys: Mapping[int, Mapping[str, str | Path]],
        *,
        passes_from: str | Path | None = None,
        preview: int | None = None,
        **options: Any,
    ) -> Job:
        """`keys` is like {1001: {"picture": path}, 1040: {"albedo": path}}.

        `passes_from` is the result that pass keys were painted on. `preview` renders one frame, ahead of other jobs.
        """
        fields = [
            {"frame": frame, "picture": key.get("picture"), "passes": {n: p for n, p in key.items() if n != "picture"}}
            for frame, key in sorted(keys.items())
        ]
        spec = {"kind": "edit", "plate": plate, "keys": fields, **options}
        if any(key["passes"] for key in fields):
            if not passes_from:
                raise LinkError("A pass key needs the passes that it was painted on: decompose the shot first")
            spec["passes_from"] = passes_from
        if preview is not None:
            spec["frames"] = (preview, preview)
        return self.submit(folder, spec, "normal" if preview is None else "preview")

    def submit(self, folder: str | Path, spec: Mapping[str, Any], priority: str = "normal") -> Job:
        """Whatever goes wrong from here on arrives through `poll`, as a failed job."""
        job = self._track(folder)
        self._send(job, op="submit", folder=job.folder, spec=spec, priority=priority)
        return job

    def attach(self, folder: str | Path) -> Job:
        """Follows a job that an earlier run of the host submitted. One that has finished needs no server."""
        known = self.job(folder)
        if known and known.is_running:
            return known
        job = self._track(folder)
        if has_result(job.folder):
            self._update(job, state="succeeded")
        else:
            self._send(job, op="attach", folder=job.folder)
        return job

    def job(self, folder: str | Path) -> Job | None:
        return self.jobs.get(_identity(folder))

    def cancel(self, job: Job) -> None:
        """A running job ends at its next frame or step. A lost one is given up at once, and stopped if reached."""
        if job.state in ("running", "lost"):
            self._update(job, state="running" if job.is_running else "cancelled", stage="cancelling", error="")
            self._send(job if job.is_running else None, op="cancel", folder=job.folder)

    def forget(self, job: Job) -> None:
        """Drops a job from `jobs`, and leaves it to run."""
        self.jobs.pop(job.folder, None)

    def poll(self) -> list[Job]:
        """The jobs that have changed since the last call. A job's end is reported once."""
        self._receive()
        changed, self._changed = self._changed, []
        return changed

    def wait(self, job: Job, timeout: float | None = None) -> Job:
        """Blocks until the job is no longer running. The next `poll` still reports it."""
        started = time.monotonic()
        while job.is_running:
            if timeout is not None and time.monotonic() - started > timeout:
                raise LinkError(f"{job.folder} is still running after {timeout:g} s: {job.describe()}")
            time.sleep(0.02)
            self._receive()
        return job

    @property
    def is_busy(self) -> bool:
        """Whether a timer should go on polling."""
        running = any(job.is_running for job in self.jobs.values())
        return running or bool(self._changed) or self.server.state == "starting"

    def close(self) -> None:
        """Jobs carry on."""
        if self.bridge:
            self.bridge.close()
        self.bridge, self.server, self.jobs, self._changed = None, Server(), {}, []

    def _track(self, folder: str | Path) -> Job:
        self._receive()  # so that a bridge that has died is replaced, and not blamed on this job
        job = self.jobs.setdefault(_identity(folder), Job(_identity(folder)))
        vars(job).update(vars(Job(job.folder)))
        self._update(job)
        return job

    def _send(self, job: Job | None, **message: Any) -> None:
        try:
            self.bridge = self.bridge or BridgeProcess(self._python, self._options, self._environment)
        except LinkError as error:
            self.server = Server("failed", str(error))
            if job:
                self._update(job, state="failed" if message["op"] == "submit" else "lost", error=str(error))
        else:
            self.bridge.send(**message)

    def _receive(self) -> None:
        for message in self.bridge.receive() if self.bridge else ():
            self._handle(message.pop("event"), message)

    def _handle(self, event: str, message: Message) -> None:
        if event == "server":
            self.server = Server(**message)
        elif event == "job":
            job = self.jobs.get(Path(message.pop("folder")))
            if job and job.is_running:
                self._update(job, **message)
        elif event == "ended":
            self._bury_bridge(f"The link to replate stopped ({message['reason']})")

    def _bury_bridge(self, what: str) -> None:
        assert self.bridge
        self.bridge.close()
        self.bridge, self.server = None, Server("failed", f"{what}: press Connect")
        for job in self.jobs.values():
            if job.is_running:
                self._update(job, state="lost", error=f"{what}: press Connect to pick this job up again")

    def _update(self, job: Job, **fields: Any) -> None:
        vars(job).update(fields)
        if job.state == "succeeded":
            try:
                job.result, job.fraction = read_result(job.folder), 1.0
            except LinkError as error:
                job.state, job.error = "failed", str(error)
        if job not in self._changed:
            self._changed.append(job)


def _identity(folder: str | Path) -> Path:
    return Path(os.path.abspath(folder))  # noqa: PTH100 (resolve() would turn a mapped drive into a UNC path)
