"""The bridge: a process in replate's own Python, which exchanges one JSON object a line with the host."""

from __future__ import annotations

import json
import os
import queue
import subprocess
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from . import location
from .errors import LinkError

PROTOCOL = 1
# What hosts set to find their own Python, Qt and libraries. The server and its workers inherit the rest.
HOST_VARIABLES = ("PYTHON", "LD_LIBRARY_PATH", "LD_PRELOAD", "DYLD_", "QT_", "VIRTUAL_ENV", "__PYVENV_LAUNCHER__")
REINSTALL = "run `replate install` again"

Message = dict[str, Any]


def clean_environment(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if not name.upper().startswith(HOST_VARIABLES)}


class BridgeProcess:
    def __init__(self, python: str, options: list[str], environment: Mapping[str, str]) -> None:
        python = python or environment.get("REPLATE_PYTHON") or location.PYTHON
        if not python:
            raise LinkError(f"This add-on does not know where replate is installed: {REINSTALL}")
        self._messages: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (the reader closes it)
        try:
            self._process = subprocess.Popen(
                [python, "-I", "-X", "utf8", "-m", "replate.client.bridge", f"--protocol={PROTOCOL}", *options],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                env=clean_environment(environment),
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            self._errors.close()
            raise LinkError(f"replate's Python, {python}, cannot be started ({error.strerror}): {REINSTALL}") from None
        self.pid = self._process.pid
        threading.Thread(target=self._read, name="replate bridge", daemon=True).start()

    def send(self, **message: Any) -> None:
        assert self._process.stdin
        with suppress(OSError):  # the reader reports that the bridge has gone
            self._process.stdin.write(json.dumps(message, default=os.fspath).encode() + b"\n")
            self._process.stdin.flush()

    def receive(self) -> list[Message]:
        """All that has arrived. The last message of all is the event `ended`, with its `reason`."""
        return [self._messages.get() for _ in range(self._messages.qsize())]

    def close(self) -> None:
        """The bridge ends once the server has every job that it was given."""
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines, self._errors as errors:
            for line in lines:
                with suppress(ValueError):  # a wrapper script may print a greeting
                    message = json.loads(line)
                    if isinstance(message, dict) and "event" in message:
                        self._messages.put(message)
            status = self._process.wait()
            errors.seek(0)
            said = errors.read().decode(errors="replace").strip().splitlines()
        reason = "it was killed" if status < 0 else said[-1] if said else f"exit status {status}"
        self._messages.put({"event": "ended", "reason": reason})
