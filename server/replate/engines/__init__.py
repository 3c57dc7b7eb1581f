"""Choose and load an engine. Each one has a `settings` module, quick to import, and an `engine` module."""

import ctypes
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from replate.engines.lite.weights import is_lite_folder
from replate.engines.protocol import Engine, EngineRequest, EngineSettings


def choose(name: str, request: EngineRequest) -> EngineSettings:
    if name == "auto":
        name = automatic_choice(request.weights)
    settings: EngineSettings = import_module(f"replate.engines.{name}.settings").settle(request)
    return settings


def automatic_choice(weights: Path | None = None) -> str:
    """Never `vrgbx` unless the user has picked its weights, which may be non-commercial."""
    from replate.engines.vrgbx.chosen import chosen_weights  # needs platformdirs, which a bare GPU machine lacks

    if weights:
        return "lite" if is_lite_folder(weights) else "vrgbx"
    return "vrgbx" if chosen_weights() and has_gpu() else "lite"


def has_gpu_driver() -> bool:
    """Spares a machine without one the seconds that torch takes to import."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "rocm" in version("torch")  # AMD's GPUs answer to `cuda` too
    return True


def has_gpu() -> bool:
    if not has_gpu_driver():
        return False
    import torch

    return torch.cuda.is_available()


def load(settings: EngineSettings, gpu: int = 0) -> Engine:
    device = f"cuda:{gpu}" if settings.device == "cuda" else "cpu"
    engine: Engine = import_module(f"replate.engines.{settings.name}.engine").load(settings, device)
    return engine
