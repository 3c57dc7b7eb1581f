"""What the server has its child processes do: all that opens a user's file or loads a model."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

from replate import engines, media, pipeline
from replate.service.confinement import confine
from replate.spec import Estimate, JobSpec
from replate.v1 import replate_pb2 as pb
from replate.v1.colour import use_colour_config
from replate.v1.convert import to_message


def settle(spec: JobSpec, allowed: Sequence[Path], ocio: str) -> pipeline.Job:
    use_colour_config(ocio)
    confine(spec, allowed)
    return pipeline.settle(spec)


def estimate(spec: JobSpec, allowed: Sequence[Path], ocio: str) -> Estimate:
    return pipeline.preview(settle(spec, allowed, ocio))


def defaults(ocio: str) -> tuple[str, str]:
    """The automatic engine and the colour configuration."""
    use_colour_config(ocio)
    return engines.automatic_choice(), media.colour_config_name()


def count_gpus() -> int:
    import torch

    return torch.cuda.device_count()


_runner = functools.cache(pipeline.Runner)  # keeps the model loaded from one task to the next


def run_task(
    job: pipeline.Job,
    task: str,
    gpu: int | None,
    allowed: Sequence[Path],
    ocio: str,
    on_progress: Callable[[float], None],
) -> pb.Result | None:
    use_colour_config(ocio)
    confine(job.spec, allowed)
    _runner(gpu).run(job, task, on_progress)
    return to_message(pipeline.read_result(Path(job.spec.output)), pb.Result) if task == "publish" else None


def rest(gpu: int | None) -> None:
    """Let go of the last job's files and frames."""
    _runner(gpu).close()
