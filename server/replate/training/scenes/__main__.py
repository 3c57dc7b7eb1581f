"""Renders the scenes of one order (JSON on standard input), and prints a line for each one that is finished."""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from . import cycles, places, staging
from .dice import Dice
from .workshop import Workshop

OUTDOOR_SHARE = 0.12


def render_scene(number: int, folder: Path, recipe: dict[str, Any], threads: int, scratch: Path) -> None:
    cycles.set_up(recipe["width"], recipe["height"], recipe["samples"], threads, scratch)
    shop = Workshop(Dice(recipe["seed"], number))
    place = places.yard(shop) if shop.dice.chance(OUTDOOR_SHARE) else places.room(shop)
    shop.build()
    staging.set_sky(shop.dice, place)
    for clip in range(recipe["clips"]):
        frames = [cycles.render_frame(pose, scratch) for pose in staging.stage_clip(shop, place, recipe["frames"])]
        layers: dict[str, Any] = {name: np.stack([frame[name] for frame in frames]) for name in cycles.LAYERS}
        np.savez(folder / f"{clip}.npz", **layers)


def main() -> None:
    order = json.load(sys.stdin)
    for number, destination in order["scenes"]:
        partial = Path(destination).with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        with tempfile.TemporaryDirectory() as scratch:
            render_scene(number, partial, order["recipe"], order["threads"], Path(scratch))
        partial.rename(destination)
        print(f"\nfinished scene {number}", flush=True)


if __name__ == "__main__":
    main()
