"""The training loop, on any number of processes.

Samples are numbered, and each is a function of its number and the seed alone. So a run resumes exactly from its step
count, and sees the same samples however many processes share it.
"""

import math
import warnings
from collections import deque
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.data import default_collate

from replate.engines.precision import fast_precision
from replate.errors import ReplateError, UsageError
from replate.training.dataset import Split
from replate.training.optimizer import Optimizer, rate_at
from replate.training.vrgbx.record import Record

Sample = dict[str, Tensor]
OnStep = Callable[[int, float], None]  # takes the steps done and the last loss

HELD_OUT_SAMPLES = 16
MOST_LOADERS = 4  # each holds about 5 GB while it prepares a clip at full size


@dataclass(frozen=True)
class Plan:
    steps: int
    batch: int  # over all processes
    learning_rate: float
    seed: int = 1
    at_once: int = 1  # samples in one forward pass of one process
    save_every: int = 500


class Task(nn.Module):
    """What is trained. Calling it on a batch of samples gives their mean loss."""

    fresh: bool  # its weights have never been trained
    splits: Sequence[Split]  # those that have clips
    refusal = ""  # why it may take no more steps

    def sample(self, split: Split, number: int) -> Sample:
        raise NotImplementedError

    def sheet(self) -> list[list[Tensor]]:
        """Rows of (3,H,W) pictures that show how good it is."""
        raise NotImplementedError

    def export(self) -> None:
        raise NotImplementedError


def fit(
    accelerator: Accelerator, task: Task, plan: Plan, folder: Path, settings: Mapping[str, object], on_step: OnStep
) -> Record:
    """Train, or resume from `folder`, which refuses other `settings` than it was begun with."""
    warnings.filterwarnings("ignore", "Mismatch dtype between input and weight")  # norms stay in float32
    shared = accelerator.prepare(task)
    weights = {name: weight for name, weight in task.named_parameters() if weight.requires_grad}
    optimizer = Optimizer(list(weights.values()), task.fresh)
    identity = {"--batch": plan.batch, "--learning-rate": plan.learning_rate, "--seed": plan.seed, **settings}
    record = Record.resume(folder, identity, weights, optimizer)
    steps = range(len(record.losses), plan.steps)
    if steps.start > steps.stop:
        raise UsageError(f"{folder} has taken {steps.start} steps already: give --steps {steps.start} or more")
    if steps and task.refusal:
        raise ReplateError(task.refusal)
    mine = range(steps.start * plan.batch, steps.stop * plan.batch)[
        accelerator.process_index :: accelerator.num_processes
    ]
    # On a CPU, the fused attention's backward pass takes longer than all the rest of a step.
    attention = sdpa_kernel(SDPBackend.MATH) if accelerator.device.type == "cpu" else nullcontext()
    each = plan.batch // accelerator.num_processes
    with closing(_loaded(task, mine, each, accelerator.device)) as samples, attention:
        for step in steps:
            loss = _backward(accelerator, shared, list(islice(samples, each)), plan.at_once)
            if not math.isfinite(loss + float(nn.utils.clip_grad_norm_(weights.values(), 1))):
                raise ReplateError(
                    f"the loss is NaN at step {step + 1}: train into a new folder, with a lower --learning-rate"
                )
            optimizer.step(rate_at(step, plan.steps, plan.learning_rate))
            task.zero_grad()
            record.losses.append(loss)
            if accelerator.is_main_process:
                if (step + 1) % plan.save_every == 0 or step + 1 == plan.steps:
                    _save(task, record, accelerator.device)
                on_step(step + 1, loss)
    if accelerator.is_main_process and not steps:
        task.export()
    accelerator.wait_for_everyone()
    accelerator.end_training()
    return record


def _loaded(task: Task, numbers: range, each: int, device: torch.device) -> Generator[Sample, None, None]:
    """A GPU's are made a step ahead of their turn, so that it does not wait for the disk."""
    # The launcher limits torch to one thread, which says nothing of the cores that a GPU's process has to spare.
    loaders = min(torch.get_num_threads(), MOST_LOADERS) if device.type == "cpu" else MOST_LOADERS
    pool = ThreadPoolExecutor(loaders)
    try:
        coming = (pool.submit(task.sample, "train", number) for number in numbers)
        ahead = deque(islice(coming, loaders if device.type == "cpu" else max(loaders, each)))
        while ahead:
            ahead.extend(islice(coming, 1))
            yield ahead.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _loss(model: nn.Module, samples: list[Sample], device: torch.device) -> Tensor:
    batch = {name: values.to(device) for name, values in default_collate(samples).items()}
    with fast_precision(device):
        return model(batch)


def _backward(accelerator: Accelerator, model: nn.Module, samples: list[Sample], at_once: int) -> float:
    total = torch.zeros((), device=accelerator.device)
    for first in range(0, len(samples), at_once):
        part = samples[first : first + at_once]
        with accelerator.no_sync(model) if first + at_once < len(samples) else nullcontext():
            loss = _loss(model, part, accelerator.device) * len(part) / len(samples)
            loss.backward()
        total += loss.detach()
    return float(accelerator.reduce(total, "mean"))


@torch.no_grad()
def _save(task: Task, record: Record, device: torch.device) -> None:
    try:
        if "held-out" in task.splits:
            losses = [_loss(task, [task.sample("held-out", number)], device) for number in range(HELD_OUT_SAMPLES)]
            record.held_out[len(record.losses)] = float(torch.stack(losses).mean())
    finally:  # a damaged held-out clip must not cost the hours since the last checkpoint
        record.save()
        task.export()
    with fast_precision(device):
        record.draw(task.sheet())
