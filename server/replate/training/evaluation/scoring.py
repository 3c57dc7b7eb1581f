"""Scores each row on each clip, and sums up."""

from collections import defaultdict
from collections.abc import Collection
from statistics import fmean

import torch
from torch import Tensor

from replate.training.clips import Clip
from replate.training.evaluation import metrics
from replate.training.evaluation.networks import I3D_LEAST_FRAMES, frechet_distance, load_networks
from replate.training.evaluation.protocols import PICTURE, Row, scored

BY_CLIP = ("psnr", "ssim", "lpips", "flicker")
BY_SET = {"fid": 1, "fvd": I3D_LEAST_FRAMES}  # with the fewest frames that a clip must have
TOO_FEW = {
    "flicker": "it needs two scored frames in a row",
    "fid": "it needs two frames that are not a clip's first",
    "fvd": f"it needs two clips of {I3D_LEAST_FRAMES + 1} frames or more",
}


class Scorer:
    def __init__(self, wanted: Collection[str], device: torch.device) -> None:
        self._networks, self.missing = load_networks(wanted, device)
        self._wanted = [name for name in wanted if name not in self.missing]
        self.by_clip: dict[Row, dict[str, dict[str, float]]] = defaultdict(dict)
        self._features: dict[tuple[Row | None, str], list[Tensor]] = defaultdict(list)  # None is the truth

    def begin(self, name: str, clip: Clip, has_pictures: bool) -> None:
        self._name, self._clip = name, clip
        self._motion = metrics.motion_of(clip[PICTURE]) if "flicker" in self._wanted else []
        if has_pictures:
            self._keep_features(None, scored(PICTURE, clip[PICTURE]))

    def add(self, row: Row, result: Tensor) -> None:
        found, true = scored(row.target, result), scored(row.target, self._clip[row.target])
        figures = {name: self._measure(name, row.target, found, true) for name in self._wanted if name in BY_CLIP}
        self.by_clip[row][self._name] = {name: figure for name, figure in figures.items() if figure is not None}
        if row.target == PICTURE:
            self._keep_features(row, found)

    def totals(self, row: Row) -> dict[str, float]:
        """Every clip counts the same."""
        totals = {}
        for name in self._wanted:
            if figures := [each[name] for each in self.by_clip[row].values() if name in each]:
                totals[name] = fmean(figures)
            elif sum(map(len, self._features[row, name])) > 1:
                totals[name] = frechet_distance(*(torch.cat(self._features[whose, name]) for whose in (row, None)))
        return totals

    def _measure(self, name: str, target: str, found: Tensor, true: Tensor) -> float | None:
        if name == "flicker":
            return metrics.flicker(found, true, self._motion[len(self._clip[target]) - len(true) :])
        return float(({"psnr": metrics.psnr, "ssim": metrics.ssim} | self._networks)[name](found, true))

    def _keep_features(self, row: Row | None, frames: Tensor) -> None:
        for name, least in BY_SET.items():
            if name in self._networks and len(frames) >= least:
                self._features[row, name].append(self._networks[name](frames))
