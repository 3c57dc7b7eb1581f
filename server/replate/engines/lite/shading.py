"""lite's X→RGB from passes. Pictures are display-referred, and passes are encoded as the decomposer gives them."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor

from replate import srgb
from replate.engines.lite.lighting import (
    USUAL_SLOPE,
    Surface,
    arriving_light,
    blur,
    diffuse_share,
    dot,
    light_slope,
    shade,
)
from replate.passes import PASSES, Pass

Passes = Mapping[Pass, Tensor]

LOOK_WIDTH, LOOK_STEPS, LOOK_BATCH, LOOK_RATE = 48, 800, 1024, 8e-3
LOOK_JITTER = 0.05  # noise on the features, so that what the key does not show gets the look of what is like it
CHUNK = 16_384  # pixels at a time, to stay in the cache
DARK = 0.004


def plain(passes: Passes) -> Tensor:
    """One frame with no look. The source is fixed: estimated afresh on each frame, highlights would wander."""
    surface = Surface.of(passes)
    slope = surface.albedo.new_tensor(USUAL_SLOPE)[:, None, None]
    return srgb.encode(shade(surface, arriving_light(passes, surface), slope))


def features(passes: Passes) -> Tensor:
    """(H*W, F), the plain render first. Its blurs stand for what a pixel reflects; nothing says where a pixel is."""
    base = plain(passes)
    maps = [base, *(passes[name] for name in PASSES if name in passes), blur(base, 64), blur(base, 12)]
    return torch.cat(maps).flatten(1).T.contiguous()


class Look:
    """A tiny per-pixel network from passes to the picture, fitted to one key."""

    @torch.inference_mode(False)
    @torch.enable_grad()
    def __init__(self, picture: Tensor, passes: Passes, seed: int) -> None:
        inputs, targets = features(passes).cpu(), picture.flatten(1).T.cpu()
        random = torch.Generator().manual_seed(seed)
        shapes = [(LOOK_WIDTH, inputs.shape[1]), (LOOK_WIDTH, LOOK_WIDTH)]
        self.matrices = [torch.randn(shape, generator=random) / shape[1] ** 0.5 for shape in shapes]
        self.matrices.append(torch.zeros(6, LOOK_WIDTH))
        self.biases = [torch.zeros(len(matrix)) for matrix in self.matrices]
        optimizer = torch.optim.Adam([p.requires_grad_() for p in (*self.matrices, *self.biases)], fused=True)
        for step in range(LOOK_STEPS):
            optimizer.param_groups[0]["lr"] = LOOK_RATE * min((step + 1) / 20, 1 - step / LOOK_STEPS)
            chosen = torch.randint(len(inputs), (LOOK_BATCH,), generator=random)
            jitter = LOOK_JITTER * torch.randn(LOOK_BATCH, inputs.shape[1], generator=random)
            optimizer.zero_grad()
            F.smooth_l1_loss(self._colours(inputs[chosen], jitter), targets[chosen], beta=0.1).backward()
            optimizer.step()

    def _colours(self, inputs: Tensor, jitter: Tensor | float = 0) -> Tensor:
        hidden = 3 * (inputs + jitter - 0.5)
        for matrix, bias in zip(self.matrices[:-1], self.biases, strict=False):
            hidden = F.linear(hidden, matrix, bias).relu()
        gain, lift = F.linear(hidden, self.matrices[-1], self.biases[-1]).chunk(2, 1)
        return inputs[:, :3] * (1 + gain / 4) + lift / 4

    @torch.no_grad()
    def __call__(self, passes: Passes) -> Tensor:
        colours = torch.cat([self._colours(chunk) for chunk in features(passes).cpu().split(CHUNK)])
        return colours.T.reshape(passes["albedo"].shape).to(passes["albedo"].device)


def render(passes: Passes, looks: Mapping[int, Tensor], look_passes: Mapping[int, Passes], seed: int) -> Tensor:
    """(T,3,H,W) passes to pictures, in the mean look of the keys given. Each frame depends on itself and them alone."""
    frames = [{name: values[index] for name, values in passes.items()} for index in range(len(passes["albedo"]))]
    pictures = torch.zeros_like(passes["albedo"])
    shaders = [Look(looks[key], {name: look_passes[key][name] for name in passes}, seed) for key in looks]
    for picture, frame in zip(pictures, frames, strict=True):
        picture += torch.stack([look(frame) for look in shaders]).mean(0) if shaders else plain(frame)
    return pictures.clamp_(0, 1 if looks else None)  # a key shows nothing of what lies above white


def reshade(picture: Tensor, before: Passes, after: Passes) -> Tensor:
    """The (3,H,W) picture after a change of normal or material, under the light of the surfaces round that change."""
    changed = ((before["normal"] != after["normal"]) | (before["material"] != after["material"])).any(0, keepdim=True)
    if not changed.any():
        return picture
    old, new = Surface.of(before), Surface.of({**after, "albedo": before["albedo"]})
    light = arriving_light(before, old)
    nearness = blur(changed.float(), 4)
    slope = light_slope(light, old, diffuse_share(old.material) * (0.1 + nearness / nearness.max()))
    turned = light * torch.exp(dot(new.normal - old.normal, slope))
    ratio = (shade(new, turned, slope) + DARK) / (shade(old, light, slope) + DARK)
    linear = (srgb.decode(picture) + DARK) * ratio - DARK
    return torch.where(changed, srgb.encode(linear).clamp(0, 1), picture)
