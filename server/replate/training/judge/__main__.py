"""python -m replate.training.judge CASES OUT.onnx [--shots N] [--steps N]

Cases are kept in the folder CASES, so a second run only trains. Empty it after changing the tracker or a cue.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from rich.progress import track

from replate.files import written_whole
from replate.training.judge.cases import cases
from replate.training.judge.network import Network, export
from replate.training.judge.trainer import psnr, training
from replate.training.scenes.dice import Dice

HELD_OUT_EVERY = 20
SHORT_SHOTS = 1000  # the rest are long


def case_files(folder: Path, shot: int) -> list[Path]:
    if not (folder / f"{shot:05d}_00.npz").exists():
        made = list(enumerate(cases(Dice(1, shot), shot >= SHORT_SHOTS)))
        for number, case in reversed(made):  # the first marks the shot as whole
            with written_whole(folder / f"{shot:05d}_{number:02d}.npz") as partial, partial.open("wb") as file:
                np.savez(file, allow_pickle=False, **case)
    return sorted(folder.glob(f"{shot:05d}_*.npz"))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--shots", type=int, default=1400)
    parser.add_argument("--steps", type=int, default=18000)
    options = parser.parse_args()
    held_out: list[Path] = []
    taught: list[Path] = []
    for shot in track(range(options.shots), "Shots"):
        (taught if shot % HELD_OUT_EVERY else held_out).extend(case_files(options.cases, shot))
    torch.manual_seed(0)
    network = Network()
    for _ in track(training(network, taught, options.steps), "Steps", options.steps):
        pass
    export(network, options.output)
    print(f"Wrote {options.output}. {len(held_out)} held-out cases: {psnr(network, held_out):.2f} dB")


if __name__ == "__main__":
    main()
