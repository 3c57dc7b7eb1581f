"""A tiny moving shot, and what a compositor does with it."""

import json
import time
from pathlib import Path

import cv2
import numpy as np
import OpenImageIO as oiio
import replate_nuke
from replate_nuke import session
from replate_nuke.dag import make, set_knobs

import nuke
from nuke import _pixels
from replate import demo
from replate.media import open_clip

FIRST, LAST = 1001, 1004
WIDTH, HEIGHT = 96, 64
PATCH = (40, 24, 60, 44)  # left, top, right, bottom
BLUE = (0.05, 0.1, 0.6)
QUICK = {"work_size": (WIDTH, HEIGHT)}


def write_shot(folder, suffix="exr", first=FIRST, last=LAST):
    """The demo's first frame, panning one pixel a frame."""
    folder.mkdir(parents=True)
    with open_clip(str(demo.PLATE)) as clip:
        wide = cv2.resize(clip.read(1).rgb, (WIDTH + last - first, HEIGHT), interpolation=cv2.INTER_AREA)
    for frame in range(first, last + 1):
        pixels = np.ascontiguousarray(wide[:, frame - first :][:, :WIDTH])
        assert oiio.ImageBuf(pixels).write(str(folder / f"plate.{frame:04d}.{suffix}"), "half")
    return folder / f"plate.####.{suffix}"


def add(kind, *inputs, **knobs):
    return make(nuke.root(), kind, *inputs, **knobs)


def read_node(pattern, first=FIRST, last=LAST, **knobs):
    return add("Read", file=str(pattern).replace("[", "\\["), first=first, last=last, **knobs)


def replate_node(plate, **knobs):
    node = replate_nuke.create(plate)
    set_knobs(node, engine="lite", passes=False, **knobs)
    return node


def paint(roto, frame, box=PATCH, colour=BLUE):
    roto["curves"].setValue((*roto["curves"].value(), (frame, box, colour)))
    return roto


def paint_key(node, frame=FIRST, source="plate", **stroke):
    return paint(replate_nuke.add_key(node, frame, source), frame, **stroke)


def render(node, **options):
    return replate_nuke.wait(replate_nuke.render_edit(node, **QUICK, **options), timeout=120)


def job_of(result):
    return json.loads(Path(result.folder, "result.json").read_text())["job"]


def picture(node, frame, view="main", layer="rgba"):
    image = _pixels.evaluate(node, frame, view)
    return np.stack([image[f"{layer}.{channel}"] for channel in ("red", "green", "blue")], axis=-1)


def is_blue(node, frame, view="main"):
    """In the middle of the patch, which the pan never moves it out of."""
    red, _, blue = picture(node, frame, view)[30:38, 47:53].mean(axis=(0, 1))
    return blue > 3 * red


def poll_until(done):
    deadline = time.monotonic() + 120
    while True:
        session.poll()
        if done():
            return
        assert time.monotonic() < deadline
        time.sleep(0.02)


def finish_jobs():
    poll_until(lambda: not session.link.is_busy)
