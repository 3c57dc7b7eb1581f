"""Time lite's RGB→X against its bare backbone, and its X→RGB with a key against without: python benchmarks/passes.py"""

import timeit
from collections.abc import Callable

import torch

from replate.engines.lite import shading
from replate.engines.lite.backbone import load_backbone
from replate.engines.lite.decomposer import Decomposer
from replate.engines.lite.weights import ensure_backbone
from replate.engines.precision import fast_precision

FRAMES = 8


def seconds(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, number=1, repeat=3))


@torch.no_grad()
def main() -> None:
    cpu, pictures = torch.device("cpu"), torch.rand(FRAMES, 3, 378, 672)
    decomposer, backbone = Decomposer(None, cpu), load_backbone(ensure_backbone())
    whole = seconds(lambda: decomposer(pictures, lambda fraction: None))
    with fast_precision(cpu):
        bare = seconds(lambda: [backbone(picture[None]) for picture in pictures])
    print(f"RGB→X: {whole / bare:.2f}x the backbone alone ({whole / FRAMES:.3f} s a frame)")

    passes = decomposer(pictures, lambda fraction: None)
    key = {0: pictures[0]}, {0: {name: values[0] for name, values in passes.items()}}
    keyed, plain = seconds(lambda: shading.render(passes, *key, 1)), seconds(lambda: shading.render(passes, {}, {}, 1))
    print(f"X→RGB: {keyed / plain:.1f}x as long with a key as without ({keyed:.2f} s for {FRAMES} frames)")


if __name__ == "__main__":
    main()
