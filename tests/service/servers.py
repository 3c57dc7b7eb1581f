"""Real servers on loopback, tiny shots for them, and the comparison of results."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from typer.testing import CliRunner

from replate import Client, JobSpec, pipeline
from replate.cli import app
from replate.media import open_clip

REPLATE = [sys.executable, "-m", "replate"]
GOLDEN = Path(__file__).parents[1] / "data" / "golden"


class Server:
    def __init__(self, folder, *options, listen="127.0.0.1:0", prefix=(), cwd=None):
        """Later options win, so a test may name another --queue."""
        folder.mkdir(exist_ok=True)
        self.folder, self.log, self.prefix, self.cwd = folder, folder / "log", prefix, cwd
        self.options = ["--queue", folder / "queue", *options]
        self.start(listen)

    def start(self, listen=None):
        command = [*self.prefix, *REPLATE, "serve", "--listen", listen or self.address, *self.options]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                list(map(str, command)), stdout=subprocess.PIPE, stderr=log, text=True, cwd=self.cwd
            )
        with self.process.stdout:
            line = self.process.stdout.readline()
        assert line.startswith("replate is listening on "), self.log.read_text()
        self.address = line.split()[-1]

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(60)

    def events(self, name, job=None):
        lines = [json.loads(line) for line in self.log.read_text().splitlines() if line.startswith("{")]
        return [line for line in lines if line["event"] == name and (job is None or line["job"] == job.id)]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()

    def client(self, **options):
        return Client(self.address, **options)


def worker_pids(client):
    return [worker.pid for worker in client.capabilities().workers]


@contextmanager
def paused(client):
    """Hold every worker still, so that a test can act at a known point."""
    pids = worker_pids(client)
    with paused_pids(pids):
        yield


@contextmanager
def paused_pids(pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def reach(job, stage):
    """Return once the job is in this stage."""
    assert any(progress.stage == stage for progress in job.watch()), job.status()


def until(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def closed_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def write_shot(folder, frames=3, size=(64, 48), seed=0):
    """A pan as folder/plate/plate.####.png from frame 1001, and folder/key.png with a patch of it reddened."""
    width, height = size
    coarse = np.random.default_rng(seed).integers(60, 180, (height // 4, (width + frames) // 4, 3), np.uint8)
    wall = cv2.resize(coarse, (width + frames, height))
    (folder / "plate").mkdir(parents=True)
    for index in range(frames):
        cv2.imwrite(str(folder / "plate" / f"plate.{1001 + index}.png"), wall[:, index : index + width])
    key = wall[:, :width].copy()
    key[height // 4 : 3 * height // 4, width // 2 :, 2] += 70
    cv2.imwrite(str(folder / "key.png"), key)
    return folder


def spoil(path):
    """Damage a PNG in a way that shows only when a job reads its pixels."""
    data = path.read_bytes()
    path.write_bytes(data[:-200] + bytes(100) + data[-100:])
    return path


def edit_spec(shot, output, **fields):
    keys = [{"frame": 1001, "picture": shot / "key.png"}]
    plate = shot / "plate" / "plate.####.png"
    return JobSpec.create(**{"kind": "edit", "plate": plate, "keys": keys, "output": output, **fields})


def run_alone(spec):
    """In this process, with a cache of its own, so that it shares no work with the run that it is compared to."""
    output = Path(spec.output)
    return pipeline.run(pipeline.settle(spec, cache=output.with_name(f"{output.name}-cache")))


def pixels(folder):
    """Every file of a result by name, with the pixels of its pictures."""
    found = {}
    for path in Path(folder).rglob("*"):
        found[path.relative_to(folder).as_posix()] = None
        if path.suffix == ".exr":
            with open_clip(str(path), kind="data") as clip:
                found[path.relative_to(folder).as_posix()] = clip.read(clip.frames[0]).rgb.tobytes()
    assert any(found.values())
    return found


def leftovers(folder):
    return list(Path(folder).rglob(".replate-*"))


def command(*arguments):
    """Run `replate` in this process, to save a start-up."""
    return CliRunner().invoke(app, list(map(str, arguments)))


def replate(*arguments):
    return subprocess.run([*REPLATE, *map(str, arguments)], capture_output=True, text=True, timeout=120)
