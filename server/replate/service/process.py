"""A child process that runs functions for the server, so that a crash in a decoder or a driver takes only itself."""

import multiprocessing
import os
import pickle
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from replate.errors import Cancelled, ReplateError
from replate.service.logs import warn
from replate.v1.refusals import Unavailable

T = TypeVar("T")

POLL_SECONDS = 0.05
GRACE_SECONDS = 10  # how long a function may ignore a request to stop before its process is killed
_STOP = b"stop"


class Died(ReplateError):
    """The process ended during a call."""


class Child:
    """Used by one thread at a time."""

    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")  # neither gRPC nor CUDA survives a fork
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve_calls, args=(theirs,))
        with theirs:
            process.start()
        self._pipe, self._process, self.pid = ours, process, process.pid or 0

    def kill(self) -> None:
        """Safe from any thread."""
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.join()
        self._pipe.close()

    def revive(self) -> None:
        if not self._process.is_alive():
            warn("worker replaced", pid=self.pid, status=self._process.exitcode)
            self.close()
            self._start()

    def call(
        self,
        function: Callable[..., T],
        *arguments: object,
        should_stop: Callable[[], bool] = lambda: False,
        on_progress: Callable[[float], None] | None = None,
        grace: float = GRACE_SECONDS,
    ) -> T:
        """With `on_progress`, the function gets a last argument to report to, which raises Cancelled to stop it."""
        self.revive()
        try:
            self._pipe.send((function, arguments, on_progress is not None))
            kind, value = self._await_reply(should_stop, on_progress, grace)
        except (EOFError, OSError):
            self.close()
            status = self._process.exitcode or 0
            ending = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
            raise Died(f"the worker {ending}") from None
        if kind == "crashed":
            self.close()  # its state, such as a CUDA context, can no longer be trusted
            warn("worker crashed", traceback=value[1])
            raise ReplateError(f"unexpected {value[0]} (the server's log has the traceback)")
        if kind == "raised":
            raise value
        result: T = value
        return result

    def _await_reply(
        self, should_stop: Callable[[], bool], on_progress: Callable[[float], None] | None, grace: float
    ) -> tuple[str, Any]:
        deadline = None
        while True:
            if deadline is None and should_stop():
                self._pipe.send_bytes(_STOP)
                deadline = time.monotonic() + grace
            if deadline and time.monotonic() > deadline:
                self.kill()
            if self._pipe.poll(POLL_SECONDS):
                kind, value = self._pipe.recv()
                if kind != "progress":
                    return kind, value
                if on_progress:
                    on_progress(value)


class Pool:
    """Up to `size` children, each started when first needed."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._closed = False
        self._children = [Child()]
        self._free: queue.LifoQueue[Child | None] = queue.LifoQueue()
        for child in (*[None] * (size - 1), *self._children):
            self._free.put(child)

    @contextmanager
    def child(self) -> Iterator[Child]:
        child = self._free.get()
        try:
            if self._closed:
                raise Unavailable("the server is stopping")
            if child is None:
                child = Child()
                self._children.append(child)
            yield child
        finally:
            self._free.put(child)

    def close(self) -> None:
        self._closed = True
        for child in self._children:
            child.kill()
        # Wait until none is in use, since a call that was just starting may have revived its child.
        for returned in [self._free.get() for _ in range(self._size)]:
            if returned:
                returned.close()
            self._free.put(None)


def one_line(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return " ".join(str(error).splitlines())


def _serve_calls(pipe: Connection) -> None:
    # Ctrl-C and a service manager signal the whole group, but the server decides when its children end.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.stdout = sys.stderr
    calls: queue.SimpleQueue[Any] = queue.SimpleQueue()
    stop = threading.Event()
    threading.Thread(target=_listen, args=(pipe, calls, stop), daemon=True).start()
    import_module("replate.pipeline")  # ahead of the first call

    def report(fraction: float) -> None:
        if stop.is_set():
            raise Cancelled("the job was cancelled")
        pipe.send(("progress", float(fraction)))

    while True:
        function, arguments, reports = pickle.loads(calls.get())
        pipe.send(_outcome(function, (*arguments, report) if reports else arguments))


def _listen(pipe: Connection, calls: queue.SimpleQueue[Any], stop: threading.Event) -> None:
    try:
        with suppress(EOFError, OSError):
            while True:
                message = pipe.recv_bytes()  # unpickling imports, which would race the main thread's imports
                if message == _STOP:
                    stop.set()
                else:
                    stop.clear()
                    calls.put(message)
    finally:
        os._exit(1)  # the server is gone, and its successor will run this task again


def _outcome(function: Callable[..., object], arguments: tuple[object, ...]) -> tuple[str, object]:
    try:
        return "returned", function(*arguments)
    except ReplateError as error:
        return "raised", error
    except OSError as error:
        return "raised", ReplateError(f"{one_line(error)}: cure that and retry the job")
    except Exception as error:
        return "crashed", (f"{type(error).__name__}: {one_line(error)}", traceback.format_exc())
