"""Motion-compensated frame-to-frame error of a `lite` result, as a ratio.

    python benchmarks/flicker.py RESULT

An edit is compared with its plate, inside its matte. Passes are compared with the network's answers for single frames.
Motion is the plate's optical flow, and pixels that it does not explain are left out.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from replate import srgb
from replate.engines.lite.decomposer import Decomposer
from replate.imaging import Image, Size, brightness, resize, strongest
from replate.media import open_clip
from replate.passes import DATA_PASSES, PASSES
from replate.pipeline import read_result
from replate.tracking.flow import follow, optical_flow


def shown(source: str, name: str, frames: range, size: Size) -> list[Image]:
    is_data = name in (*DATA_PASSES, "matte")
    with open_clip(source, kind="data" if is_data else "picture") as clip:
        pictures = [resize(clip.read(frame).rgb, size) for frame in frames]
    if name == "normal":
        return [picture / 2 + 0.5 for picture in pictures]
    return pictures if is_data else [srgb.encode(picture.clip(0, 1)) for picture in pictures]


def error(pictures: Sequence[Image], flows: Sequence[Image], counted: Sequence[Image]) -> float:
    steps = zip(pictures[1:], pictures, flows, counted, strict=False)
    return float(np.concatenate([np.abs(now - follow(was, flow))[mask] for now, was, flow, mask in steps]).mean())


def main(folder: Path) -> None:
    result = read_result(folder)
    frames, size = range(result.frames[0], result.frames[1] + 1), tuple(result.engine["work_size"])
    plate = shown(result.job.plate, "plate", frames, size)
    written = {name: shown(str(folder / pattern), name, frames, size) for name, pattern in result.sequences.items()}
    greys = [(brightness(picture) * 255).astype(np.uint8) for picture in plate]
    flows = [optical_flow(now, was) for now, was in zip(greys[1:], greys, strict=False)]
    explained = [
        strongest(np.abs(now - follow(was, flow))) < 0.1
        for now, was, flow in zip(plate[1:], plate, flows, strict=False)
    ]
    if "edit" in written:
        inside = [mask & (matte[..., 0] > 0.5) for mask, matte in zip(explained, written["matte"][1:], strict=True)]
        print(f"edit {error(written['edit'], flows, inside) / error(plate, flows, inside):.2f}x the plate's")
        return
    network = Decomposer(result.job.weights and Path(result.job.weights), torch.device("cpu"))
    single = [network(torch.from_numpy(picture).movedim(-1, 0)[None], lambda _: None) for picture in plate]
    for name in PASSES:
        alone = [passes[name][0].movedim(0, -1).contiguous().numpy().clip(0, 1) for passes in single]
        print(f"{name} {error(written[name], flows, explained) / error(alone, flows, explained):.2f}x single frames'")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
