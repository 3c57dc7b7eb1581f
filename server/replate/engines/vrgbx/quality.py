"""What each `--quality` gives up for speed."""

import math

from replate.engines.protocol import Quality

STEP_PERCENT: dict[Quality, int] = {"default": 100, "fast": 40, "draft": 16}
FEWEST_STEPS: dict[Quality, int] = {"default": 1, "fast": 4, "draft": 2}


def step_count(quality: Quality, full: int) -> int:
    return min(max(math.ceil(full * STEP_PERCENT[quality] / 100), FEWEST_STEPS[quality]), full)


def guided_steps(quality: Quality, steps: int) -> list[bool]:
    """The steps that work guidance out afresh: at less than full quality, the first quarter and then every other."""
    return [quality == "default" or 4 * step < steps or step % 2 == 0 for step in range(steps)]


def call_count(quality: Quality, steps: int, branches: int) -> int:
    return steps + (branches - 1) * sum(guided_steps(quality, steps))
