"""The processes that share a run."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

import torch
from accelerate import Accelerator, InitProcessGroupKwargs

from replate.errors import ReplateError, UsageError

Result = TypeVar("Result")

# The others wait while the first downloads umT5, reads terabytes of clips, or saves. NCCL would allow ten minutes.
PATIENCE = timedelta(hours=6)


def start_processes(batch: int) -> Accelerator:
    accelerator = Accelerator(
        cpu=not torch.cuda.is_available(),
        mixed_precision="no",  # the loop sets its own, whatever `accelerate config` has stored
        kwargs_handlers=[InitProcessGroupKwargs(timeout=PATIENCE)],
    )
    if accelerator.distributed_type in ("DEEPSPEED", "FSDP", "MEGATRON_LM"):
        raise UsageError("each process must hold the whole model: launch with --multi_gpu, not FSDP or DeepSpeed")
    if batch % accelerator.num_processes:
        raise UsageError(f"--batch {batch} cannot be shared by {accelerator.num_processes} processes: use a multiple")
    return accelerator


def once(accelerator: Accelerator, work: Callable[[], Result]) -> Result:
    """The first process does the work. All get its result or its refusal, so that none is left waiting."""
    outcome: list[Any] = [None]
    if accelerator.is_main_process:
        try:
            outcome = [work()]
        except (ReplateError, OSError) as error:
            outcome = [error]
    if accelerator.num_processes > 1:
        torch.distributed.broadcast_object_list(outcome)
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    return outcome[0]
