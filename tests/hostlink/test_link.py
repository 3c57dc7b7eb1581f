"""hostlink against the real bridge and a real server."""

import os
import signal
import socket
import sys
import time

import cv2
import numpy as np
import pytest

from replate.client import Client, ensure_server, stop_server
from replate.client.bridge_job import Follower
from replate.client.bridge_server import ServerLink
from replate.hostlink import INPUTS, Link, LinkError, new_version, read_result
from replate.hostlink.process import BridgeProcess
from replate.v1.local import running_server

PATIENCE = 240


@pytest.fixture(scope="module", autouse=True)
def own_server(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REPLATE_HOME", str(tmp_path_factory.mktemp("home")))
        patch.delenv("REPLATE_SERVER", raising=False)
        yield
        stop_server()


@pytest.fixture(scope="module")
def shot(tmp_path_factory):
    """A plate of 400 frames, and a key at its first."""
    folder = tmp_path_factory.mktemp("shot é")
    picture = cv2.resize(np.random.default_rng(1).integers(0, 256, (9, 16, 3), np.uint8), (64, 36))
    for frame in range(1, 401):
        cv2.imwrite(str(folder / f"plate.{frame:04}.png"), picture)
    picture[10:30, 20:40] = (0, 0, 255)
    cv2.imwrite(str(folder / "key.png"), picture)
    return folder / "plate.####.png", {1: {"picture": folder / "key.png"}}


@pytest.fixture
def link():
    link = Link(python=sys.executable)
    yield link
    link.close()


def until(link, condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, (link.server, link.jobs)
        link.poll()
        time.sleep(0.005)


def test_the_first_job_starts_the_server_and_ends_once(shot, tmp_path):
    hostile = {"PYTHONHOME": str(tmp_path), "PYTHONPATH": str(tmp_path), "REPLATE_PYTHON": sys.executable}
    link = Link(environment=os.environ | hostile)
    job = link.wait(link.edit(new_version(tmp_path), *shot, frames=(1, 3)), PATIENCE)
    assert (job.state, job.error, job.engine, job.describe()) == ("succeeded", "", "lite", "Done")
    assert job.result.frames == range(1, 4) and job.result.path("edit", 3).is_file()
    assert cv2.imread(str(job.result.thumbnail))[20, 30].tolist() == [0, 0, 255]
    assert link.poll() == [job] and link.poll() == []
    until(link, lambda: link.server.state == "ready")
    assert link.server.describe().startswith("Server ready: lite on ") and not link.is_busy
    link.close()

    offline = Link(python="/nowhere/python")
    assert offline.attach(job.folder).result == job.result and offline.bridge is None


def test_a_preview_overtakes_a_long_job_which_can_be_cancelled(link, shot, tmp_path):
    long = link.edit(new_version(tmp_path), *shot)
    until(link, lambda: long.fraction > 0)
    assert long.describe().endswith(" left")
    preview = link.wait(link.edit(new_version(tmp_path, "preview"), *shot, preview=2), PATIENCE)
    assert preview.result.frames == range(2, 3) and long.is_running
    link.cancel(long)
    assert link.wait(long, PATIENCE).state == "cancelled"
    assert [path.name for path in long.folder.iterdir()] == [INPUTS]


def test_a_job_outlives_a_host_that_quits_at_once(link, shot, tmp_path):
    folder = link.edit(new_version(tmp_path), *shot, frames=(1, 20)).folder
    link.close()
    with Client(ensure_server()) as client:
        until(link, lambda: str(folder) in [status.spec.output for status in client.jobs()])
    assert link.wait(link.attach(folder), PATIENCE).result.frames == range(1, 21)
    assert "has no job for" in link.wait(link.attach(new_version(tmp_path)), PATIENCE).error


def test_a_job_is_lost_with_its_server_and_found_by_connecting(link, shot, tmp_path):
    job = link.edit(new_version(tmp_path), *shot, frames=(1, 60), seed=2)
    until(link, lambda: job.id)
    os.kill(running_server().pid, signal.SIGKILL)
    assert link.wait(job, PATIENCE).state == "lost" and "press Connect" in job.error
    assert link.server.state == "failed"
    link.connect()
    assert link.wait(job, PATIENCE).state == "succeeded"


def test_refusals_arrive_as_failed_jobs(link, shot, tmp_path):
    plate, keys = shot
    assert "gone.mov does not exist" in link.wait(link.edit(tmp_path, tmp_path / "gone.mov", keys), PATIENCE).error
    assert "seed" in link.wait(link.edit(tmp_path, plate, keys, seed=-1), PATIENCE).error
    with pytest.raises(LinkError, match="decompose the shot first"):
        link.edit(tmp_path, plate, {1: {"albedo": keys[1]["picture"]}})


def test_a_server_that_does_not_answer(shot, tmp_path):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        link = Link(f"127.0.0.1:{silent.getsockname()[1]}", python=sys.executable)
        job = link.wait(link.edit(tmp_path, *shot), PATIENCE)
    assert job.state == "failed" and "no replate server answers" in job.error
    link.close()


def test_the_model_download_is_announced_and_its_failure_explained(shot, tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "REPLATE_BACKBONE"}
    bridge = BridgeProcess(sys.executable, [], environment | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"})
    bridge.send(op="status", start=False)
    bridge.send(op="submit", folder=tmp_path, spec={"kind": "decompose", "plate": shot[0]}, priority="normal")
    said = []
    until(Link(), lambda: said.extend(bridge.receive()) or any("error" in message for message in said))
    bridge.close()
    assert any(message.get("has_model") is False for message in said)
    downloading, failed = [message for message in said if message["event"] == "job"]
    assert downloading["stage"] == "downloading" and "go online once" in failed["error"]


def test_files_travel_to_a_server_that_shares_no_storage(shot, tmp_path):
    said = []
    server = ServerLink(ensure_server(), False, lambda event, **fields: None)
    server.transfers = True  # as for any address but loopback
    folder = new_version(tmp_path)
    spec = {"kind": "edit", "plate": shot[0], "keys": [{"frame": 1, **shot[1][1]}], "frames": (1, 2)}
    Follower(folder, server, lambda event, **fields: said.append(fields)).run(spec, "normal")
    assert [said[-2]["stage"], said[-1]["state"]] == ["fetching", "succeeded"]
    assert read_result(folder).path("edit", 2).is_file() and read_result(folder).thumbnail
