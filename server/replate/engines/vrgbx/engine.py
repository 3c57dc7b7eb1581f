"""V-RGBX behind the Engine protocol."""

import os
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache

import torch
from torch import Tensor

from replate.engines.protocol import Engine, EngineSettings, OnProgress, RenderWindow
from replate.engines.vrgbx.conditioning import forward_condition, interleave, padded
from replate.engines.vrgbx.layout import Direction
from replate.engines.vrgbx.memory import explaining_out_of_memory
from replate.engines.vrgbx.models import Models
from replate.engines.vrgbx.repaint import carry_change, still_window
from replate.engines.vrgbx.sampling import Branch, seeded_noise, solve, text_guided
from replate.engines.vrgbx.tuned import Kernels, Run
from replate.errors import ReplateError
from replate.passes import Pass


def load(settings: EngineSettings, device: str) -> Engine:
    # Here, since the engine itself runs on a bare GPU machine, without pydantic or platformdirs.
    from replate.engines.vrgbx.on_disk import weights_on_disk
    from replate.home import cache_dir

    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache_dir() / "kernels")
    return VRGBX(Models(weights_on_disk(settings), settings.precision, torch.device(device)))


class VRGBX:
    def __init__(self, models: Models) -> None:
        self.models = models
        self.kernels = cache(Kernels)

    def decompose(
        self, pictures: Tensor, passes: Sequence[Pass], settings: EngineSettings, on_progress: OnProgress
    ) -> dict[Pass, Tensor]:
        clips = {}
        with self._running(settings):
            plate = self.models.encode(padded(pictures))
            for index, name in enumerate(passes):
                progress = _share(on_progress, index, len(passes))
                clips[name] = self._draw("inverse", self._guided(1, plate, name), settings, progress)[: len(pictures)]
        return clips

    def render(self, window: RenderWindow, settings: EngineSettings, on_progress: OnProgress) -> Tensor:
        keys = {key.index: key.picture for key in window.keys if key.picture is not None}
        scale = settings.ref_guidance if keys else 1
        with self._running(settings):
            clip, names = interleave(window, random.Random(settings.seed))
            branches = []
            for weight, shown in ((scale, keys), (1 - scale, {})):
                if weight:
                    branches += self._guided(weight, forward_condition(self.models.encode, clip, names, shown), "rgb")
            return self._draw("forward", branches, settings, on_progress)[: window.length]

    def repaint(
        self,
        picture: Tensor,
        before: Mapping[Pass, Tensor],
        painted: Mapping[Pass, Tensor],
        settings: EngineSettings,
        on_progress: OnProgress,
    ) -> Tensor:
        changed = [name for name in painted if not torch.equal(painted[name], before[name])]
        if not changed:
            return picture
        drawn_before, drawn_after = (
            self.render(still_window(passes, changed, settings.window), settings, _share(on_progress, index, 2)).mean(0)
            for index, passes in enumerate((before, {**before, **painted}))
        )
        return carry_change(picture, drawn_before, drawn_after)

    @contextmanager
    def _running(self, settings: EngineSettings) -> Iterator[None]:
        with (
            torch.no_grad(),
            torch.backends.cudnn.flags(enabled=True, allow_tf32=False),  # float32 must mean float32
            explaining_out_of_memory(self.models.device, settings.work_size, self.models.release),
        ):
            yield

    def _guided(self, weight: float, condition: Tensor, target: str) -> list[Branch]:
        prompts = self.models.prompts
        return text_guided(weight, condition, prompts[f"#{target}"], prompts["empty"], self.models.weights.guidance)

    def _draw(
        self, direction: Direction, branches: Sequence[Branch], settings: EngineSettings, on_progress: OnProgress
    ) -> Tensor:
        noise = seeded_noise(branches[0].condition.shape[1:], settings.seed).to(self.models.device)
        model = self.models.renderer(direction, noise.shape, settings.fp8)
        run = Run(model, branches, self.kernels(settings.compiled), settings.cudnn_attention)
        weights, rounding = [branch.weight for branch in branches], getattr(torch, self.models.weights.timestep_dtype)
        latents = solve(run.velocities, noise, weights, settings.steps, rounding, settings.quality)
        for done in range(1, settings.steps + 1):
            latent = next(latents)
            on_progress(done / settings.steps)
        self._check_finite(latent, f"{direction} renderer")  # only now, since looking makes the host wait for the GPU
        clip = self.models.decode(latent)
        self._check_finite(clip, "VAE")
        return clip

    def _check_finite(self, values: Tensor, source: str) -> None:
        if not values.isfinite().all():
            raise ReplateError(
                f"the {source} of {self.models.weights.name} gave NaN or infinity: "
                "check the weights with `replate models verify`, or try another --seed or a lower --ref-guidance"
            )


def _share(on_progress: OnProgress, index: int, count: int) -> OnProgress:
    return lambda fraction: on_progress((index + fraction) / count)
