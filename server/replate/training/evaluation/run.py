"""Runs the protocols over clips, and returns the record that `replate eval --json` prints."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from replate.engines.protocol import Engine, EngineSettings
from replate.errors import ReplateError
from replate.training.clips import plain_clip
from replate.training.evaluation.protocols import PICTURE, UNABLE, Row, Trial, mean_colour, scored
from replate.training.evaluation.scoring import TOO_FEW, Scorer
from replate.training.evaluation.sheet import strip_of, write_sheet

FORMAT, VERSION = "replate-eval", 1
STILLS = "it needs clips of two frames or more, since the first is the key"


@dataclass(frozen=True)
class Plan:
    clips: Sequence[Path]
    length: int
    protocols: Sequence[str]
    metrics: Sequence[str]
    sheets: Path | None = None


def usual_colours(plan: Plan, settings: EngineSettings) -> dict[str, Tensor]:
    """Each target's mean over all of the clips. Reading them here also finds a damaged one before the slow work."""
    means = defaultdict(list)
    for path in plan.clips:
        for target, frames in plain_clip(path, settings.work_size, plan.length).items():
            if len(frames := scored(target, frames)):
                means[target].append(mean_colour(frames))
    return {target: mean_colour(torch.cat(colours)) for target, colours in means.items()}


@torch.no_grad()
def evaluate(engine: Engine, settings: EngineSettings, plan: Plan, on_clip: Callable[[int], None]) -> dict[str, Any]:
    usual = usual_colours(plan, settings)
    if PICTURE not in usual and "passes" not in plan.protocols:
        raise ReplateError(f"{plan.protocols[0]} cannot be scored on stills: {STILLS}")
    scorer = Scorer(plan.metrics, torch.device(settings.device))
    for index, path in enumerate(plan.clips):
        on_clip(index)
        clip = plain_clip(path, settings.work_size, plan.length)
        # With one seed, every clip would get the same noise and the same order of passes.
        trial = Trial(engine, replace(settings, seed=settings.seed + index), clip, usual)
        rows = trial.rows(plan.protocols)
        is_still = len(clip[PICTURE]) == 1
        possible = {row: make for row, make in rows.items() if not _obstacle(row, settings, is_still)}
        scorer.begin(str(path), clip, any(row.target == PICTURE for row in possible))
        strips: dict[str, np.ndarray] = {"rgb: truth": strip_of(clip[PICTURE])} if plan.sheets else {}
        for row, make in possible.items():
            result = make().clamp(0, 1).expand_as(clip[row.target])
            scorer.add(row, result)
            if plan.sheets and not row.is_baseline:
                strips |= {f"{row.target}: truth": strip_of(clip[row.target])}
                strips |= {f"{row.target}: {row.method}": strip_of(result)}
        if plan.sheets:
            write_sheet(plan.sheets / f"sheet-{index:03}.png", _grouped(strips))
    on_clip(len(plan.clips))
    entries = [_entry(row, scorer, _obstacle(row, settings, PICTURE not in usual)) for row in rows]
    absent = [name for name in plan.metrics if not any(name in entry["scores"] for entry in entries)]
    return {
        "format": FORMAT,
        "version": VERSION,
        "engine": {name: value for name, value in asdict(settings).items() if name != "seconds_per_frame"},
        "clips": [str(path) for path in plan.clips],
        "most_frames": plan.length,
        "metrics": list(plan.metrics),
        "missing": {name: scorer.missing.get(name) or TOO_FEW.get(name, "no row could be run") for name in absent},
        "rows": entries,
    }


def _obstacle(row: Row, settings: EngineSettings, is_still: bool) -> str | None:
    return STILLS if is_still and row.target == PICTURE else UNABLE.get((settings.name, row.method))


def _grouped(strips: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The pictures first, under their truth."""
    return dict(sorted(strips.items(), key=lambda item: not item[0].startswith(PICTURE)))


def _entry(row: Row, scorer: Scorer, obstacle: str | None) -> dict[str, Any]:
    return asdict(row) | {"not_run": obstacle, "scores": scorer.totals(row), "by_clip": scorer.by_clip[row]}
