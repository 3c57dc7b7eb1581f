"""Start a server's parts, keep house while it runs, and stop it cleanly."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import grpc
from filelock import Timeout
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from replate import __version__
from replate.engines.lite.weights import BACKBONE_VARIABLE
from replate.errors import ReplateError
from replate.files import write_text
from replate.pipeline.backlog import machine_lanes
from replate.service.database import Database
from replate.service.gate import Gate
from replate.service.intake import Intake
from replate.service.jobs import JobQueue
from replate.service.listening import check_access, listen
from replate.service.logs import log, warn
from replate.service.policy import Policy
from replate.service.process import Pool, one_line
from replate.service.servicer import Servicer
from replate.service.settings import HISTORY_DAYS, MAX_WATCHERS, TRANSFER_DAYS, Settings
from replate.service.transfers import Transfers
from replate.service.workers import HELPER, Worker, devices
from replate.v1 import KEEPALIVE_MS, TRANSPORT_OPTIONS
from replate.v1 import replate_pb2 as pb
from replate.v1.local import Announcement, announcement_file, claiming, own_token, queue_lock, running_server
from replate.v1.replate_pb2_grpc import add_ReplateServicer_to_server

SERVICE_NAME = pb.DESCRIPTOR.services_by_name["Replate"].full_name
CLERKS = 3  # processes that check requests, so that one slow check does not hold up a preview
SWEEP_SECONDS = 3600
DAY = 86_400
FOLDER_VARIABLES = ("REPLATE_HOME", BACKBONE_VARIABLE)

_OPTIONS = [
    *TRANSPORT_OPTIONS,
    ("grpc.so_reuseport", 0),  # by default a second server would share the port, and take half of the calls
    ("grpc.http2.min_ping_interval_without_data_ms", KEEPALIVE_MS // 2),
]


def serve(settings: Settings, on_ready: Callable[[str], None]) -> None:
    """Serve until SIGTERM or Ctrl-C. Unfinished jobs resume at the next start."""
    check_access(settings)
    stop = _stop_event(settings.private)
    open_services = [health.SERVICE_NAME] if settings.certificate else [health.SERVICE_NAME, reflection.SERVICE_NAME]
    gate = Gate(own_token(), open_services)
    server = grpc.server(ThreadPoolExecutor(MAX_WATCHERS + 100), interceptors=[gate], options=_OPTIONS)
    address, local_address = listen(server, settings)
    _leave_working_folder(settings.queue.anchor)
    with claiming(local_address), _owning(settings.queue), _running(settings) as servicer:
        checks = _add_services(server, servicer)
        server.start()
        try:
            announcement = Announcement(address=local_address, pid=os.getpid())
            write_text(announcement_file(settings.queue), announcement.model_dump_json())
            log("server started", address=address, pid=os.getpid(), version=__version__, jobs=len(servicer.jobs))
            on_ready(address)
            _keep_house(servicer, stop)
        finally:
            checks.enter_graceful_shutdown()
            for job_id in servicer.jobs.unfinished_ids() if settings.private else ():
                servicer.jobs.cancel(job_id)
            servicer.jobs.stop()
            server.stop(grace=2).wait()
    log("server stopped")


def _leave_working_folder(root: str) -> None:
    """Someone may delete it, and then no worker could be started."""
    for name in FOLDER_VARIABLES:
        if folder := os.environ.get(name):
            os.environ[name] = str(Path(folder).absolute())
    os.chdir(root)


def _stop_event(private: bool) -> threading.Event:
    stop = threading.Event()

    def stop_after(wait: Callable[[], object]) -> None:
        def run() -> None:
            wait()
            stop.set()

        threading.Thread(target=run, daemon=True).start()

    for number in (signal.SIGTERM, signal.SIGINT):
        # From another thread, since the handler may interrupt this one while it holds the event's lock.
        signal.signal(number, lambda *_: stop_after(lambda: None))
    if private:
        stop_after(lambda: os.read(sys.stdin.fileno(), 1))
    return stop


@contextmanager
def _owning(folder: Path) -> Iterator[None]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    other = running_server(folder)
    lock = queue_lock(folder)
    try:
        lock.acquire(timeout=0 if other else 2)  # a client that looks for a server holds the lock for a moment
    except Timeout:
        raise ReplateError(
            f"a server is already running{f' at {other.address}' if other else ''} with the queue {folder}: "
            "use it, stop it with `replate serve --stop`, or give this one another --queue folder"
        ) from None
    try:
        announcement_file(folder).unlink(missing_ok=True)
        yield
    finally:
        announcement_file(folder).unlink(missing_ok=True)
        lock.release()


@contextmanager
def _running(settings: Settings) -> Iterator[Servicer]:
    with ExitStack() as stack:
        database = stack.enter_context(closing(Database(settings.queue / "jobs.sqlite")))
        clerks = stack.enter_context(closing(Pool(CLERKS)))
        transfers = Transfers(settings.queue / "transfers", settings.upload_bytes)
        policy = Policy(settings.allowed, settings.colour_configs, transfers.root)
        lanes = 1 if settings.workers else machine_lanes()
        jobs = JobQueue(database, settings.queue_length, lanes)
        stack.callback(jobs.save_backlog)
        workers = []
        for device in (*devices(settings.workers, clerks), *[HELPER] * (lanes - 1)):
            workers.append(Worker(jobs, device, policy))
            stack.callback(workers[-1].join)
            stack.callback(jobs.stop)
        intake = Intake(jobs, clerks, transfers, policy)
        yield Servicer(settings, database, jobs, intake, transfers, clerks, workers)


def _add_services(server: grpc.Server, servicer: Servicer) -> health.HealthServicer:
    add_ReplateServicer_to_server(servicer, server)
    checks = health.HealthServicer()
    checks.set(SERVICE_NAME, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection([SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    return checks


def _keep_house(servicer: Servicer, stop: threading.Event) -> None:
    next_sweep = 0.0
    while not stop.wait(1):
        if not all(worker.is_alive() for worker in servicer.workers):
            # Better to end, for a service manager to restart, than to accept jobs that nothing will run.
            raise ReplateError("a worker cannot be restarted: see the log, then start the server again to resume")
        servicer.jobs.save_backlog()
        if time.time() >= next_sweep:
            next_sweep = time.time() + SWEEP_SECONDS
            try:
                _sweep(servicer)
            except (ReplateError, OSError) as error:
                warn("old jobs not removed", error=one_line(error))


def _sweep(servicer: Servicer) -> None:
    servicer.database.forget(time.time() - HISTORY_DAYS * DAY)
    transfers = filter(None, map(servicer.database.transfer, servicer.jobs.unfinished_ids()))
    in_use = {uploaded.upload_id for transfer in transfers for uploaded in transfer.inputs.values()}
    servicer.transfers.sweep(time.time() - TRANSFER_DAYS * DAY, in_use)
