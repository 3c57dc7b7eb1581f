"""Frames a second of the `lite` engine alone, on the GPU where there is one: pictures in memory, at the work size.

    PYTHONPATH=server python benchmarks/lite_fps.py [--windows 8]

It needs only torch, transformers and OpenCV. The head is the shipped one, and the backbone has random weights, which
cost the same. lite_speed.py times whole jobs.
"""

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path

import torch
from timing import print_table, timed
from transformers import Dinov2Config, Dinov2Model
from transformers.utils import logging

from replate.engines.lite.engine import LiteEngine
from replate.engines.lite.weights import head_path
from replate.passes import PASSES

FRAMES, HEIGHT, WIDTH = 16, 378, 672  # one window of an HD or larger plate
DINOV2_SMALL = Dinov2Config(hidden_size=384, num_attention_heads=6, patch_size=14, image_size=518)


def frames_a_second(weights: Path, device: str, windows: int) -> float:
    engine, pictures = LiteEngine(weights, torch.device(device)), torch.rand(FRAMES, 3, HEIGHT, WIDTH)
    engine.decompose(1 - pictures[:2], PASSES, None, lambda _: None)
    seconds = [timed(lambda: engine.decompose(pictures, PASSES, None, lambda _: None)) for _ in range(windows)]
    return FRAMES / statistics.median(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, default=8)
    windows = parser.parse_args().windows
    logging.disable_progress_bar()
    devices = {"cpu": f"CPU, {torch.get_num_threads()} threads"}
    if torch.cuda.is_available():
        devices["cuda"] = torch.cuda.get_device_name()
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(head_path(), folder)
        Dinov2Model(DINOV2_SMALL).save_pretrained(Path(folder, "backbone"))
        rows = ([name, f"{frames_a_second(Path(folder), device, windows):.1f}"] for device, name in devices.items())
        print_table([f"RGB→X at {WIDTH}x{HEIGHT}", "Frames a second"], rows)


if __name__ == "__main__":
    main()
