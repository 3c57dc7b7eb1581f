"""How far `--quality fast` and `draft` move from the default, as `replate models verify` has it, over a data set.

python benchmarks/vrgbx_quality.py WEIGHTS DATA [--clips 6] [--steps 50]
"""

import argparse
from pathlib import Path
from statistics import mean

from timing import print_table

from replate import engines
from replate.cli.models_cycle import score_cycle
from replate.engines.vrgbx.folder import WeightsFolder
from replate.training.clips import plain_clip
from replate.training.dataset import unseen_clips
from replate.training.evaluation.protocols import PICTURE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--clips", type=int, default=6)
    parser.add_argument("--steps", type=int, help="of the default quality")
    options, cycles = parser.parse_args(), []
    for seed, path in enumerate(unseen_clips([options.data])[: options.clips], 1):
        size = WeightsFolder.open(options.weights).config.work_size
        request = engines.EngineRequest(options.weights, size, seed=seed, steps=options.steps)
        settings = engines.choose("vrgbx", request)
        pictures = plain_clip(path, size, settings.window)[PICTURE]
        cycles.append(score_cycle(pictures, request, settings, lambda _: None))
    rows = [["default", str(settings.steps), "", "", f"{mean(cycle.psnr for cycle in cycles):.2f}"]]
    for same in zip(*(cycle.variants for cycle in cycles), strict=True):
        scores = zip(
            *((one.passes_to_default, one.picture_to_default, one.picture_to_plate) for one in same), strict=True
        )
        rows.append([same[0].name, str(same[0].steps), *(f"{mean(column):.2f}" for column in scores)])
    print_table(
        [f"PSNR, {len(cycles)} clips", "Steps", "Passes to default", "Picture to default", "Picture to plate"], rows
    )


if __name__ == "__main__":
    main()
