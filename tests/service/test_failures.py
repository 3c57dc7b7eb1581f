"""Processes are killed, and disks are filled, for real."""

import os
import shutil
import signal
import sqlite3
import subprocess
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import pytest

from replate import Cancelled, Client, ReplateError
from replate.client import Unavailable, ensure_server, stop_server
from replate.service import local_server
from replate.service.database import SCHEMA_VERSION, Database
from replate.service.process import Child, Died
from replate.v1.local import is_own, running_server
from service.servers import (
    REPLATE,
    Server,
    closed_address,
    edit_spec,
    is_running,
    leftovers,
    paused,
    pixels,
    reach,
    replate,
    until,
    worker_pids,
    write_shot,
)


@pytest.fixture
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("REPLATE_HOME", str(tmp_path / "home"))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_stopped_server_resumes_from_the_last_finished_task(number, long_shot, long_pixels, shot, tmp_path, own_home):
    with Server(tmp_path / "server") as server, server.client() as client:
        [worker] = worker_pids(client)
        waiting = client.submit(edit_spec(long_shot, tmp_path / "out"))
        queued = client.submit(edit_spec(shot, tmp_path / "queued"), priority="batch", request_id="kept")
        watching = waiting.watch()
        next(progress for progress in watching if progress.stage == "finish" and progress.fraction > 0.4)
        assert server.stop(number) == (0 if number == signal.SIGTERM else -number)
        until(lambda: not is_running(worker))
        assert not (tmp_path / "out").exists()
        finished = {event["task"] for event in server.events("task finished", waiting)}

        server.start()
        assert list(watching)[-1].fraction == 1
        assert pixels(waiting.wait().folder) == long_pixels
        starts = Counter(event["task"] for event in server.events("task started", waiting))
        assert {starts[task] for task in finished} == {1}
        assert client.submit(edit_spec(shot, tmp_path / "queued"), request_id="kept").wait() == queued.wait()
        assert not leftovers(tmp_path)


def test_a_cancel_survives_a_crash(long_shot, tmp_path):
    with Server(tmp_path / "server") as server, server.client(reconnect_seconds=0) as client:
        [worker] = worker_pids(client)
        job = client.submit(edit_spec(long_shot, tmp_path / "out"))
        reach(job, "finish")
        os.kill(worker, signal.SIGSTOP)
        job.cancel()
        server.stop(signal.SIGKILL)
        os.kill(worker, signal.SIGKILL)
        with pytest.raises(Unavailable, match=f"replate jobs watch {job.id}"):
            job.wait()
        with pytest.raises(Unavailable, match=f"replate jobs watch {job.id}"):
            job.wait(timeout=60)
        server.start()
        with pytest.raises(Cancelled):
            job.wait()
        assert [path.name for path in tmp_path.iterdir()] == ["server"]


def test_a_killed_worker_is_replaced_and_its_task_run_again(client, server, long_shot, long_pixels, tmp_path):
    [worker] = worker_pids(client)
    job = client.submit(edit_spec(long_shot, tmp_path / "out"))
    reach(job, "finish")
    os.kill(worker, signal.SIGKILL)
    assert pixels(job.wait().folder) == long_pixels
    assert worker_pids(client) != [worker]


def test_a_task_that_keeps_killing_workers_fails_only_its_own_job(client, server, shot, tmp_path):
    [worker] = worker_pids(client)
    os.kill(worker, signal.SIGSTOP)
    doomed, other = (client.submit(edit_spec(shot, tmp_path / name)) for name in ("doomed", "other"))
    for deaths in range(3):
        os.kill(until(lambda: server.events("task started", doomed)[deaths:])[0]["pid"], signal.SIGKILL)  # noqa: B023
    with pytest.raises(ReplateError, match="killed by signal 9 3 times in task inputs"):
        doomed.wait()
    other.wait()
    assert [path.name for path in tmp_path.iterdir()] == ["other"]


def test_a_child_that_ignores_a_stop_is_killed_and_one_that_has_a_bug_is_replaced():
    with closing(Child()) as child:
        with pytest.raises(Died):
            child.call(signal.pause, should_stop=lambda: True, grace=0.1)
        with pytest.raises(ReplateError, match="unexpected ValueError"):
            child.call(int, "seven")
        assert child.call(int, "7") == 7


def test_a_job_outlives_its_killed_client(client, server, long_shot, long_pixels, tmp_path):
    arguments = ["edit", long_shot / "plate", "--key", f"1001={long_shot / 'key.png'}", "-o", tmp_path]
    with paused(client), subprocess.Popen([*REPLATE, *map(str, arguments), "--server", server.address]) as process:
        try:
            [status] = until(lambda: list(client.jobs("running")))
        finally:
            process.kill()
    assert pixels(client.attach(status.id).wait().folder) == long_pixels


def test_a_full_disk_fails_the_job_and_leaves_earlier_results_whole(shot, shot_pixels, long_shot, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=3m none "$0" && exec "$@"', str(disk)]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"], capture_output=True).returncode:
        pytest.skip("cannot mount a small disk here")
    huge = write_shot(tmp_path / "huge", frames=2, size=(1024, 768))
    with Server(tmp_path / "server", "--queue", disk / "queue", prefix=mounted) as server, server.client() as client:
        seen = Path(f"/proc/{server.process.pid}/root{disk}")
        client.submit(edit_spec(shot, disk / "out")).wait()
        with pytest.raises(ReplateError, match=r"needs about \d+ MB"):
            client.submit(edit_spec(huge, disk / "huge"))

        pids = worker_pids(client)
        job = client.submit(edit_spec(long_shot, disk / "out", overwrite=True))
        reach(job, "finish")
        os.kill(pids[0], signal.SIGSTOP)
        with suppress(OSError):
            (seen / "filler").write_bytes(bytes(4 * 2**20))
        os.kill(pids[0], signal.SIGCONT)
        with pytest.raises(ReplateError, match=r"(?i)space"):
            job.wait()
        assert pixels(seen / "out") == shot_pixels

        (seen / "filler").unlink()
        assert job.retry().wait().frames == (1001, 1040)


def test_a_second_server_is_refused(server, tmp_path):
    same_port = replate("serve", "--listen", server.address, "--queue", tmp_path)
    same_queue = replate("serve", "--listen", "127.0.0.1:0", "--queue", server.folder / "queue")
    for refused in (same_port, same_queue):
        assert (refused.returncode, refused.stderr.count("\n")) == (1, 1), refused.stderr
        assert server.address in refused.stderr


def test_a_newer_or_damaged_queue_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "newer")) as database:
        database.execute(f"PRAGMA user_version = {SCHEMA_VERSION + 1}")
    with pytest.raises(ReplateError, match="newer replate"):
        Database(tmp_path / "newer")
    (tmp_path / "damaged").write_text("not a database" * 20)
    with pytest.raises(ReplateError, match="damaged cannot be used"):
        Database(tmp_path / "damaged")
    with pytest.raises(ReplateError, match="cannot be opened"):
        Database(tmp_path)


def test_a_server_that_is_not_running_gives_one_line(shot, tmp_path, own_home):
    address = closed_address()
    failed = replate("decompose", shot / "plate", "-o", tmp_path / "out", "--server", address)
    assert (failed.returncode, failed.stderr.count("\n"), address in failed.stderr) == (1, 1, True)
    assert not (tmp_path / "out").exists()
    with pytest.raises(Unavailable, match="replate serve"):
        Client().capabilities()


def test_the_local_server_is_started_once_and_found_again_after_a_crash(long_shot, tmp_path, own_home, monkeypatch):
    monkeypatch.setenv("REPLATE_TOKEN", "the token of another machine")
    try:
        address = ensure_server()
        with Client() as client:
            assert (ensure_server(), client.capabilities().unfinished_jobs, client.address) == (address, 0, address)
            with local_server() as private, Client(private) as other:
                reach(other.submit(edit_spec(long_shot, tmp_path / "out")), "finish")
                assert (running_server().address, list(client.jobs())) == (address, [])
            assert [path.name for path in tmp_path.iterdir()] == ["home"]
            assert "job cancelled" in (tmp_path / "home" / "private.log").read_text()

            os.kill(running_server().pid, signal.SIGKILL)
            until(lambda: running_server() is None and not is_own(address))
            with pytest.raises(Unavailable):
                client.capabilities()
            address = ensure_server()
            assert (list(client.jobs()), client.address) == ([], address)
    finally:
        assert stop_server()
    assert not stop_server()
