"""The device, precision and kernels that this machine can run."""

import os
import shutil
import sysconfig
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, NamedTuple

from replate.engines.protocol import Quality
from replate.errors import ReplateError

COMPILE_VARIABLE = "REPLATE_COMPILE"
WORTH_COMPILING = 1e12  # operations in one call, a hundredth of the released renderer's
VOLTA, ADA, HOPPER = (7, 0), (8, 9), (9, 0)


class Hardware(NamedTuple):
    device: Literal["cpu", "cuda"]
    precision: str
    compiled: bool = False
    cudnn_attention: bool = False
    fp8: bool = False


def best_hardware(dtype: str, call_operations: int, quality: Quality) -> Hardware:
    import torch

    forced = _forced_compiling()
    if not torch.cuda.is_available():
        return Hardware("cpu", "float32", compiled=bool(forced))
    precision = dtype if torch.cuda.is_bf16_supported(including_emulation=False) else "float32"
    generation, is_nvidia = torch.cuda.get_device_capability(), torch.version.hip is None
    pays = call_operations >= WORTH_COMPILING and generation >= VOLTA and _has_compiler()
    compiled, tuned = pays if forced is None else forced, is_nvidia and precision == "bfloat16"
    return Hardware(
        "cuda",
        precision,
        compiled,
        cudnn_attention=tuned and generation >= HOPPER and torch.backends.cudnn.is_available(),
        # Uncompiled, scaling each layer's input costs more than its FP8 product saves.
        fp8=tuned and generation >= ADA and compiled and quality != "default" and bool(find_spec("torchao")),
    )


def _forced_compiling() -> bool | None:
    value = os.environ.get(COMPILE_VARIABLE, "")
    if value not in ("", "0", "1"):
        raise ReplateError(f"{COMPILE_VARIABLE} is {value!r}: set it to 0 or 1, or unset it")
    return value == "1" if value else None


def _has_compiler() -> bool:
    """Triton builds a Python extension to launch its kernels."""
    compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    return bool(compiler and find_spec("triton")) and Path(sysconfig.get_path("include", "venv"), "Python.h").is_file()
