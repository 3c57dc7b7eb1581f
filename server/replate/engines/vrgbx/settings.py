"""Settle a V-RGBX job's settings from the request, the weights' headers and the hardware."""

import math

from replate.engines.protocol import EngineRequest, EngineSettings, Size
from replate.engines.vrgbx.chosen import chosen_weights
from replate.engines.vrgbx.folder import WeightsFolder
from replate.engines.vrgbx.hardware import best_hardware
from replate.engines.vrgbx.layout import PIXELS_PER_TOKEN, window_tokens
from replate.engines.vrgbx.quality import call_count, step_count
from replate.errors import ReplateError, UsageError

SAME_ASPECT = 0.04  # takes in 16:9, which is 2.6% wider than the released 832x480
MOST_TOKENS_A_SIDE = 256
OPERATIONS_PER_SECOND = {"cuda": 4e14, "cpu": 2e11}  # rough: an H100, and a workstation
MOST_CPU_SECONDS = 3600  # for one pass of one window


def settle(request: EngineRequest) -> EngineSettings:
    path = request.weights or chosen_weights()
    if path is None:
        raise ReplateError(
            "the vrgbx engine has no weights: run `replate models pull vrgbx` and `replate models use vrgbx`, "
            "or give --weights DIR"
        )
    folder = WeightsFolder.open(path)
    for direction in request.directions:
        folder.require(direction)
    config = folder.config
    size = _checked(request.work_size) if request.work_size else work_size(request.plate_size, config.work_size)
    steps = request.steps or step_count(request.quality, config.steps)
    operations = folder.sizes.operations(window_tokens(size, config.window))
    hardware = best_hardware(config.dtype, operations, request.quality)
    calls = call_count(request.quality, steps, branches=1 if config.guidance == 1 else 2)
    seconds = calls * operations / OPERATIONS_PER_SECOND[hardware.device]
    if hardware.device == "cpu" and seconds > MOST_CPU_SECONDS:
        raise ReplateError(
            f"{path} needs a CUDA GPU, and torch finds none (the CPU would take about {seconds / 3600:.0f} h a pass): "
            "use --server on a machine with one, or --engine lite, or make a trial with --steps 2"
        )
    return EngineSettings(
        name="vrgbx",
        weights=str(path.absolute()),
        weights_digest=folder.digest(),
        licence=config.licence,
        work_size=size,
        window=config.window,
        seed=request.seed,
        steps=steps,
        ref_guidance=request.ref_guidance,
        redraws=True,
        seconds_per_frame=seconds / config.window,
        quality=request.quality,
        **hardware._asdict(),
    )


def work_size(plate: Size, trained: Size) -> Size:
    """About the trained area, at the plate's aspect. The plate is stretched to it, never cropped."""
    aspect = plate[0] / plate[1]
    for width, height in (trained, trained[::-1]):
        if abs(math.log(aspect * height / width)) <= SAME_ASPECT:
            return width, height
    tokens = trained[0] * trained[1] // PIXELS_PER_TOKEN**2

    def side(stretch: float) -> int:
        return PIXELS_PER_TOKEN * max(1, min(round(math.sqrt(tokens * stretch)), tokens, MOST_TOKENS_A_SIDE))

    return side(aspect), side(1 / aspect)


def _checked(size: Size) -> Size:
    width, height = (PIXELS_PER_TOKEN * max(1, round(side / PIXELS_PER_TOKEN)) for side in size)
    if (width, height) != tuple(size):
        raise UsageError(f"--work-size {size[0]}x{size[1]}: vrgbx needs multiples of 16, such as {width}x{height}")
    return width, height
