"""The judge's U-Net. It is exported as ONNX, so that an edit needs no torch."""

from itertools import pairwise
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from replate.tracking.evidence import CUES
from replate.tracking.judge import STRIDE, TERMS

WIDTHS = (16, 24, 40, 56, 64, 64)
GAIN = 3  # so that an answer can be certain early in training


def conv(inputs: int, outputs: int, side: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, side, stride, padding=side // 2), nn.ReLU())


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.read = conv(CUES, WIDTHS[0], 1)
        downs = [conv(a, b, 3, 2) for a, b in pairwise(WIDTHS)]
        for level, width in zip(downs[1:], WIDTHS[2:], strict=True):  # the larger levels cost too much to deepen
            level.extend(conv(width, width, 3))
        self.down = nn.ModuleList(downs)
        self.lift = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(WIDTHS))
        self.up = nn.ModuleList(conv(width, width, 3 if level else 1) for level, width in enumerate(WIDTHS[:-1]))
        self.answer = nn.Conv2d(WIDTHS[0], 2 * TERMS + 2, 1)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, a=0.5)
        nn.init.zeros_(self.answer.weight)

    def forward(self, cues: Tensor) -> Tensor:
        """(B,CUES,H,W), with sides that are multiples of STRIDE, to the two tests and two more log odds."""
        levels = [self.read(cues)]
        for down in self.down:
            levels.append(down(levels[-1]))
        maps = levels.pop()
        for lift, up in zip(self.lift[::-1], self.up[::-1], strict=True):
            maps = up(F.interpolate(lift(maps), scale_factor=2, mode="bilinear") + levels.pop())
        return GAIN * self.answer(maps)


def export(network: Network, path: Path) -> None:
    network.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    example = torch.zeros(1, CUES, 2 * STRIDE, 2 * STRIDE)
    sides = {"cues": {2: "height", 3: "width"}}
    # The newer exporter would need onnxscript too.
    torch.onnx.export(network, (example,), path, input_names=["cues"], dynamic_axes=sides, dynamo=False)
