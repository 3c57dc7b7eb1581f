"""Tell from its header whether a checkpoint is what its name says."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from safetensors import SafetensorError, safe_open

from replate.engines.vrgbx import layout
from replate.engines.vrgbx.layout import Direction, RendererSizes, Shapes
from replate.errors import ReplateError

Sizes = TypeVar("Sizes")

FLOAT_TYPES = ("F64", "F32", "F16", "BF16")
CURE = "fetch or copy the right file again"


def read_shapes(path: Path) -> Shapes:
    if not path.is_file():
        raise ReplateError(f"{path} is missing: {CURE}")
    try:
        with safe_open(path, "numpy") as file:
            tensors = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118 (it is not iterable)
    except SafetensorError:
        raise ReplateError(f"{path} is cut short, or is not a safetensors file: {CURE}") from None
    for name, tensor in tensors.items():
        if tensor.get_dtype() not in FLOAT_TYPES:
            raise ReplateError(f"{path} holds {name} as {tensor.get_dtype()}: use weights that are not quantised")
    return {name: tuple(tensor.get_shape()) for name, tensor in tensors.items()}


def check_renderer(path: Path, direction: Direction) -> RendererSizes:
    shapes = read_shapes(path)
    role = f"a V-RGBX {direction} renderer"
    sizes = _measure(path, role, RendererSizes.of, shapes)
    other: Direction = "forward" if direction == "inverse" else "inverse"
    if shapes == layout.renderer_shapes(other, sizes):
        raise ReplateError(f"{path} holds the {other} renderer, not the {direction} one: were the two files swapped?")
    _compare(path, role, shapes, layout.renderer_shapes(direction, sizes))
    return sizes


def check_base(path: Path) -> RendererSizes:
    shapes, role = read_shapes(path), "Wan2.1's text-to-video model"
    sizes = _measure(path, role, RendererSizes.of, shapes)
    _compare(path, role, shapes, layout.base_shapes(sizes))
    return sizes


def check_vae(path: Path, shapes: Shapes) -> None:
    role = "a Wan2.1 VAE"
    _compare(path, role, shapes, layout.vae_shapes(_measure(path, role, layout.vae_base, shapes)))


def check_prompts(path: Path, text_width: int) -> None:
    _compare(path, "the prompts of these renderers", read_shapes(path), layout.prompt_shapes(text_width))


def _measure(path: Path, role: str, sizes_of: Callable[[Shapes], Sizes], shapes: Shapes) -> Sizes:
    try:
        return sizes_of(shapes)
    except (LookupError, ValueError):
        raise ReplateError(f"{path} is not {role} (it lacks Wan's original tensor names): {CURE}") from None


def _compare(path: Path, role: str, found: Shapes, expected: Shapes) -> None:
    faults = [
        *(
            f"{name} is {found[name]}, not {shape}"
            for name, shape in expected.items()
            if found.get(name, shape) != shape
        ),
        *(f"{name} is missing" for name in expected if name not in found),
        *(f"{name!r} does not belong" for name in found if name not in expected),
    ]
    if faults:
        more = f", and {len(faults) - 1} more" if len(faults) > 1 else ""
        raise ReplateError(f"{path} is not {role} ({faults[0]}{more}): {CURE}")
