"""The runs of the open file, and the link to the server. A timer calls `tick`."""

import json
import os
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import bpy

from . import preferences, timeline
from .background import Background, Step
from .hostlink import Job, Link, LinkError, Result
from .runs import TITLES, Run, Ticket
from .settings import FORMAT
from .shots import Source, find_source, relatives

# Operators that hold on to strips or pixels while the mouse is down.
DELICATE = ("TRANSFORM_OT", "SEQUENCER_OT", "PAINT_OT", "SCULPT_OT")


class Session:
    def __init__(self) -> None:
        self.runs: list[Run] = []
        self.wants_status = self.wants_reattach = False
        self._edits: dict[Ticket, Result] = {}  # that have arrived since the file was opened
        self._link: Link | None = None
        self._linked_to: tuple[str, bool] | None = None

    @property
    def link(self) -> Link:
        if not self._link:
            self._linked_to = _chosen_server()
            self._link = Link(self._linked_to[0], shared_storage=self._linked_to[1], environment=_environment())
        return self._link

    def connect(self) -> None:
        self._follow_preferences()
        self.link.connect()

    def start(self, source: Source, ticket: Ticket, steps: list[Step], then: Callable[[], Job | None]) -> None:
        """Does `steps` in a second Blender, and `then` in this one."""
        self._follow_preferences()
        if steps:
            run = Run(ticket, Background(steps, source.folder, source.scene), then)
        elif job := then():
            run = Run(ticket, job=job)
        else:
            return
        for old in [old for old in self.runs if (old.ticket.uid, old.ticket.kind) == (ticket.uid, ticket.kind)]:
            if (old.problem and not old.is_pending) or ticket.kind == "preview":
                self.cancel(old)
        self.runs.append(run)
        self.write_tickets()

    def cancel(self, run: Run) -> None:
        """Also dismisses a run that has failed."""
        if run.background:
            run.background.stop()
        if run.job:
            self.link.cancel(run.job)
        self.runs.remove(run)
        self.write_tickets()

    def tick(self) -> bool:
        """Whether the panel has anything new to show."""
        if self.wants_reattach:
            self._reattach()
        if not _is_mid_gesture():
            timeline.unmute_uncovered()
        if not (self._link or self.runs or self.wants_status):
            return False
        if self.wants_status and not self.link.bridge and self.link.server.state == "stopped":
            self.link.connect(start=False)
        before = self.link.server
        if changed := self.link.poll():
            self.write_tickets()
        return self._advance_all() or bool(changed) or self.link.server != before

    def _advance_all(self) -> bool:
        active = [run for run in self.runs if not run.problem]
        for run in active if not _is_mid_gesture() else ():
            try:
                self._advance(run)
            except Exception as error:  # an exception would end the timer, and every other run with it
                run.background, run.error = None, describe(error)
                self.write_tickets()
        return bool(active)

    def _advance(self, run: Run) -> None:
        if run.background:
            if not run.background.is_done():
                return
            run.background = None
            if run.then and not run.is_delivered:
                run.job = run.then()
        if run.job and run.job.result and not run.is_delivered:
            if run.ticket.kind == "edit":
                self._edits[run.ticket] = run.job.result
            run.deliver(run.job.result)
            self._record(run)
        elif not run.job:
            self._record(run)
        if not run.background and (not run.job or run.job.state in ("succeeded", "cancelled")):
            self.runs.remove(run)
            self.write_tickets()

    def _record(self, run: Run) -> None:
        self.write_tickets()
        with bpy.context.temp_override(window=bpy.context.window or bpy.context.window_manager.windows[0]):
            bpy.ops.ed.undo_push(message=f"Replate: {TITLES[run.ticket.kind]}")

    def after_undo(self) -> None:
        """Undo takes an edit off the timeline. It stays in the Version menu, since it may have taken hours."""
        for ticket, result in self._edits.items():
            with suppress(LinkError):  # its source has gone too
                ticket.record(result)
        self.write_tickets()

    def write_tickets(self) -> None:
        """This list is the truth, and the file only mirrors it, since undo must neither lose a run nor revive one."""
        if self.wants_reattach:
            return
        tickets = [run.ticket for run in self.runs if run.is_pending]
        for scene in bpy.data.scenes:
            own = [asdict(ticket) for ticket in tickets if relatives(scene, ticket.uid)]
            text = json.dumps({"format": FORMAT, "tickets": own}) if own else ""
            if scene.is_editable and scene.replate_tickets != text and _is_ours(scene.replate_tickets):
                scene.replate_tickets = text

    def _reattach(self) -> None:
        self.wants_reattach = False
        texts = [scene.replate_tickets for scene in bpy.data.scenes if scene.is_editable and scene.replate_tickets]
        tickets = [Ticket(**fields) for text in filter(_is_ours, texts) for fields in json.loads(text)["tickets"]]
        for ticket in dict.fromkeys(tickets):
            source = find_source(ticket.uid, ticket.scene, ticket.strip)
            if source and all(run.ticket != ticket for run in self.runs):
                self.runs.append(Run(ticket, job=self.link.attach(source.folder / ticket.version)))

    def close(self) -> None:
        """Jobs that the server has carry on."""
        for run in self.runs:
            if run.background:
                run.background.stop()
        if self._link:
            self._link.close()
        self.runs, self._edits, self._link = [], {}, None

    def _follow_preferences(self) -> None:
        if self._link and self._linked_to != _chosen_server():
            if any(run.job and run.job.is_running for run in self.runs):
                raise LinkError("The server was changed while a job runs on the old one: wait for it, or cancel it")
            self._link.close()
            self._link = None
            for run in self.runs:
                if run.job and run.job.state == "lost":
                    run.job = self.link.attach(run.job.folder)


def describe(error: Exception) -> str:
    if isinstance(error, LinkError):
        return str(error)
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename} cannot be used ({error.strerror}): check the path, its permissions and the disk"
    traceback.print_exception(error)
    return f"Replate failed unexpectedly, and the system console says where: {error!r}"


def _chosen_server() -> tuple[str, bool]:
    return preferences.current().server.strip(), preferences.current().shared_storage


def _environment() -> dict[str, str]:
    """Blender points OCIO at its own configuration, and the server must not take that for the studio's."""
    own = Path(bpy.utils.system_resource("DATAFILES", path="colormanagement"), "config.ocio")
    return {name: value for name, value in os.environ.items() if name != "OCIO" or Path(value) != own}


def _is_ours(tickets: str) -> bool:
    return not tickets or json.loads(tickets)["format"] <= FORMAT


def _is_mid_gesture() -> bool:
    modal = [operator for window in bpy.context.window_manager.windows for operator in window.modal_operators]
    return bpy.app.is_job_running("RENDER") or any(operator.bl_idname.startswith(DELICATE) for operator in modal)


session = Session()
