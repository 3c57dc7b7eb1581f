"""AdamW for weights that were trained before, and Muon for fresh matrices, which it trains in far fewer steps."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

WARM_UP_STEPS = 30
COOLING_SHARE = 0.4
NARROWEST_MATRIX = 8


def rate_at(step: int, steps: int, peak: float, cooling_share: float = COOLING_SHARE) -> float:
    """Rises, holds, then falls to zero."""
    return peak * min((step + 1) / WARM_UP_STEPS, 1, (1 - (step + 0.5) / steps) / cooling_share)


def as_matrix(weight: Tensor) -> Tensor:
    """A view with one output to a row, whichever way a kernel lies in memory."""
    return weight.detach().as_strided((len(weight), weight[0].numel()), (weight[0].numel(), 1))


class Optimizer:
    def __init__(self, parameters: Sequence[Tensor], fresh: bool) -> None:
        wide = [p for p in parameters if p.ndim > 1 and min(len(p), p[0].numel()) >= NARROWEST_MATRIX]
        self._matrices = {p: as_matrix(p) for p in wide if fresh}  # Muon takes only two dimensions
        rest = [p for p in parameters if p not in self._matrices]
        self._parts: list[torch.optim.Optimizer] = [torch.optim.AdamW(rest, fused=True)]
        if self._matrices:
            self._parts.append(torch.optim.Muon(self._matrices.values(), adjust_lr_fn="match_rms_adamw"))

    def step(self, rate: float) -> None:
        for weight, matrix in self._matrices.items():
            matrix.grad = None if weight.grad is None else as_matrix(weight.grad)
        for part in self._parts:
            part.param_groups[0]["lr"] = rate
            part.step()

    def state(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._parts]

    def restore(self, state: list[dict[str, Any]]) -> None:
        for part, stored in zip(self._parts, state, strict=True):
            part.load_state_dict(stored)
