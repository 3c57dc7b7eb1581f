"""Run `replate`, in this process where that saves importing diffusers again, and make and read its files."""

import os
import subprocess
import sys

import cv2
import numpy as np
import torch
from typer.testing import CliRunner

from replate import srgb
from replate.cli import app
from replate.errors import ReplateError
from replate.media import open_clip


def replate(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def refused(*arguments):
    error = CliRunner().invoke(app, list(map(str, arguments))).exception
    assert isinstance(error, ReplateError), repr(error)
    assert "\n" not in str(error)
    return str(error)


def replate_with_hub(hub, cache, *arguments):
    """In a process of its own, since the hub's client reads its settings on import."""
    settings = {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HOME": str(cache),
        "HF_HUB_CACHE": str(cache),
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
        "HF_HUB_OFFLINE": "0",
        "REPLATE_BACKBONE": "",
        "no_proxy": "127.0.0.1",
    }
    command = [sys.executable, "-m", "replate", *arguments]
    return subprocess.run(command, env=os.environ | settings, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def write_png(path, bytes_last):
    cv2.imwrite(str(path), bytes_last.numpy()[..., ::-1])
    return path


def write_sequence(folder, frames):
    folder.mkdir()
    for number, frame in enumerate(frames, 1):
        write_png(folder / f"{folder.name}.{number:04d}.png", frame)
    return folder


def as_modelled(result, name):
    with open_clip(str(result / name), kind="data") as clip:
        values = torch.from_numpy(np.stack([clip.read(frame).rgb for frame in clip.frames])).movedim(-1, 1)
    return values / 2 + 0.5 if name == "normal" else values if name == "material" else srgb.encode(values)
