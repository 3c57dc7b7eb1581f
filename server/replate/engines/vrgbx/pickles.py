from pathlib import Path

import torch
from torch import Tensor

from replate.engines.vrgbx.checkpoints import CURE
from replate.errors import ReplateError


def read_pickle(path: Path) -> dict[str, Tensor]:
    """A .pth file's tensors, without running any code that it holds."""
    try:
        tensors = torch.load(path, map_location="cpu", weights_only=True)
    except (MemoryError, PermissionError):
        raise
    except Exception:  # a damaged pickle can raise anything
        raise ReplateError(f"{path} is cut short, or holds more than tensors: {CURE}") from None
    if not isinstance(tensors, dict) or not all(isinstance(tensor, Tensor) for tensor in tensors.values()):
        raise ReplateError(f"{path} is not a set of named tensors: {CURE}")
    return tensors
