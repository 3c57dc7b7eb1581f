"""One bpy process and one server for all the checks in inside/."""

import json
import os
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from replate.client import stop_server
from replate.install.blender import build_zip
from replate.media import Layer, rec709, write_frame

HUNG_SECONDS = 300
CELLS = 8  # bits of a frame's number, along its top


def numbered(number, width=64, height=36):
    """A fixed texture, under a row of cells that spells the number."""
    coarse = np.random.default_rng(1).integers(30, 226, (6, 9, 3), np.uint8)
    picture = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)
    bits = (number >> np.arange(width) * CELLS // width) & 1
    picture[: height // 6] = (40 + 170 * bits)[:, None]
    return picture


def write_movie(path, count, rate=24, size=(64, 36), pixel_format="yuv420p", rotation=0):
    with av.open(str(path), "w") as movie:
        stream = movie.add_stream("libx264", rate, options={"crf": "14", "preset": "veryfast", "g": "10"})
        (stream.width, stream.height), stream.pix_fmt = size, pixel_format
        if rotation:
            stream.set_display_rotation(rotation)
            stream.codec_context.colorspace = stream.codec_context.color_primaries = stream.codec_context.color_trc = 1
        for number in range(1, count + 1):
            picture = numbered(number, *size[::-1] if rotation else size)
            stored = np.ascontiguousarray(np.rot90(picture, -rotation // 90))
            movie.mux(stream.encode(av.VideoFrame.from_ndarray(stored, format="rgb24")))
        movie.mux(stream.encode())


def write_media(folder):
    for name in ("png", "alpha", "exr", "jpg"):
        (folder / name).mkdir(parents=True)
    for number in range(1, 17):
        picture = numbered(number)
        cv2.imwrite(str(folder / f"png/shot.{1000 + number}.png"), picture[..., ::-1])
        cv2.imwrite(str(folder / f"jpg/take {number * 3}.jpg"), picture[..., ::-1])
        alpha = np.broadcast_to(np.linspace(0, 255, 64).astype(np.uint8), (36, 64))
        cv2.imwrite(str(folder / f"alpha/{number:03}.png"), np.dstack([picture[..., ::-1], alpha]))
        linear = Layer((picture / np.float32(255)) ** 2.2, rec709())
        write_frame(folder / f"exr/shot.{number:04}.exr", {"picture": linear}, None)
    cv2.imwrite(str(folder / "deep_0042.png"), numbered(42).astype(np.uint16) * 256)
    layers = {name: Layer((numbered(42) / np.float32(255)) ** 2.2, rec709()) for name in ("albedo", "irradiance")}
    write_frame(folder / "layers.exr", layers, None)
    write_movie(folder / "24.mp4", 16)
    write_movie(folder / "30.mp4", 16, rate=30)
    write_movie(folder / "untagged_hd.mp4", 2, size=(1440, 720))
    write_movie(folder / "phone.mov", 16, pixel_format="yuv420p10le", rotation=-90)


@pytest.fixture(scope="session")
def bpy_python():
    return os.environ.get("REPLATE_BPY_PYTHON") or pytest.skip("REPLATE_BPY_PYTHON does not name a Python with bpy")


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    return build_zip(tmp_path_factory.mktemp("zip") / "replate.zip")


class Blender:
    """Starts again after a crash, so that one fault fails one test."""

    def __init__(self, python, folder, archive):
        self.command = [python, "-B", Path(__file__).parent / "inside" / "serve.py", folder, archive]
        self.folder, self.process = folder, None

    def run(self, module, name):
        log = self.folder / "log.txt"
        if not self.process or self.process.poll() is not None:
            environment = os.environ | {
                "BLENDER_USER_RESOURCES": str(self.folder / "user"),
                "REPLATE_HOME": str(self.folder / "home"),
            }
            with log.open("wb") as errors:
                pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
                self.process = subprocess.Popen(self.command, env=environment, text=True, **pipes)
        with self._watchdog():
            print(module, name, file=self.process.stdin, flush=True)
            reply = self.process.stdout.readline()
        if not reply:
            pytest.fail(f"Blender ended with status {self.process.wait()}:\n{log.read_text()[-3000:]}", pytrace=False)
        if failure := json.loads(reply):
            pytest.fail(failure, pytrace=False)

    @contextmanager
    def _watchdog(self):
        timer = threading.Timer(HUNG_SECONDS, self.process.kill)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def close(self):
        if self.process:
            with self._watchdog():
                self.process.communicate()
        stop_server(self.folder / "home" / "server")


@pytest.fixture(scope="session")
def blender(bpy_python, archive, tmp_path_factory):
    folder = tmp_path_factory.mktemp("blender") / "a project [é] #1"
    write_media(folder / "media")
    running = Blender(bpy_python, folder, archive)
    yield running
    running.close()
