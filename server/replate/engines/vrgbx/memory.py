"""Share one GPU between the three models, and explain it when memory runs out."""

import math
import re
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import nn

from replate.engines.protocol import Size
from replate.errors import ReplateError

_OUT_OF_MEMORY = re.compile("out of memory|can't allocate memory|not enough memory|ALLOC_FAILED")


def vae_elements(frame_pixels: int, base: int) -> int:
    """An allowance for working memory, in elements. benchmarks/vrgbx_memory.py sets it beside the count."""
    return 140 * frame_pixels * base


def renderer_elements(latent_grid: Sequence[int], width: int) -> int:
    tokens = math.prod(latent_grid) // 4
    return 32 * tokens * width


class Residence:
    """Models stay on the device until another one needs their room, and then wait on the CPU."""

    def __init__(self, device: torch.device, free_bytes: Callable[[torch.device], float]) -> None:
        self._device = device
        self._free_bytes = free_bytes
        self._resident: list[nn.Module] = []  # the longest idle first

    def admit(self, model: nn.Module, working_bytes: int) -> None:
        if model in self._resident:
            self._resident.remove(model)
        else:
            working_bytes += sum(tensor.nbytes for tensor in (*model.parameters(), *model.buffers()))
        while self._resident and self._free_bytes(self._device) < working_bytes:
            self._resident.pop(0).cpu()
        self._resident.append(model)  # before the move, which may fail half way
        model.to(self._device)

    def clear(self) -> None:
        while self._resident:
            self._resident.pop().cpu()
        torch.cuda.empty_cache()


def free_bytes(device: torch.device) -> float:
    if device.type != "cuda":
        return float("inf")
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device)[0]


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or bool(_OUT_OF_MEMORY.search(str(error)))


@contextmanager
def explaining_out_of_memory(device: torch.device, size: Size, release: Callable[[], None]) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        traceback.clear_frames(error.__traceback__)  # their variables hold the tensors
        release()
        raise ReplateError(
            f"vrgbx ran out of memory on {device} at {size[0]}x{size[1]}: "
            "close other programs that use it, or give a smaller --work-size, or use --engine lite"
        ) from None
