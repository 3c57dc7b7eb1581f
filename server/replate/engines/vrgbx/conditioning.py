"""What the forward renderer is shown. Clips are (T,3,H,W) from 0 to 1, and latents are (C,t,h,w)."""

import random
from collections.abc import Callable, Mapping, Sequence

import torch
from einops import rearrange, repeat
from torch import Tensor

from replate.engines.protocol import RenderWindow
from replate.engines.vrgbx.layout import FRAMES_PER_LATENT
from replate.errors import ReplateError
from replate.passes import PASSES, Pass

Encode = Callable[[Tensor], Tensor]

MID_GREY = 0.5


def interleave(window: RenderWindow, generator: random.Random) -> tuple[Tensor, list[Pass]]:
    """The clip that holds one pass a frame, and the name of each frame's pass."""
    keyed = {key.index: key.passes for key in window.keys}
    frames, names = [], []
    for index in range(window.length):
        own = keyed.get(index, {})
        name = window.interleave[index] if window.interleave else _draw(own or window.passes, generator)
        if name not in own and name not in window.passes:
            raise ReplateError(f"--interleave names {name}, which this job lacks: supply that pass, or leave it out")
        frames.append(own[name] if name in own else window.passes[name][index])
        names.append(name)
    return torch.stack(frames), names


def forward_condition(encode: Encode, clip: Tensor, names: Sequence[Pass], keys: Mapping[int, Tensor]) -> Tensor:
    """(40,t,h,w): the latent of the interleaved clip, the key mask, the latent of the reference clip, the pass ids."""
    clip = padded(clip)
    latent = encode(clip)
    reference, mask = reference_clip(keys, clip.shape)
    pass_ids = padded(torch.tensor([PASSES.index(name) for name in names]))
    return torch.cat([latent, _as_channels(mask, latent), encode(reference), _as_channels(pass_ids, latent)])


def reference_clip(keys: Mapping[int, Tensor], shape: Sequence[int]) -> tuple[Tensor, Tensor]:
    """The keys' pictures at their frames in a grey clip, and the (T,) mask of those frames."""
    clip, mask = torch.full(shape, MID_GREY), torch.zeros(shape[0])
    for index, picture in keys.items():
        clip[index], mask[index] = picture, 1
    return clip, mask


def padded(frames: Tensor) -> Tensor:
    """Repeat the last frame up to 4n+1 frames."""
    missing = (1 - len(frames)) % FRAMES_PER_LATENT
    return torch.cat([frames, *[frames[-1:]] * missing]) if missing else frames


def _draw(offered: Mapping[Pass, Tensor], generator: random.Random) -> Pass:
    names = [name for name in PASSES if name in offered]
    if not names:
        raise ReplateError(
            "the keys change all four passes, which leaves none to guide the other frames: "
            "name fewer with --changed, or make the edit in two jobs"
        )
    # A lone pass uses no random number, so that a seed gives the same draw as the authors' edit script.
    return names[0] if len(names) == 1 else generator.choice(names)


def _as_channels(per_frame: Tensor, latent: Tensor) -> Tensor:
    """(4n+1,) to (4,n+1,h,w). Frame 0 fills the first latent frame; each later one holds a run of four."""
    filled = torch.cat([per_frame[:1].expand(FRAMES_PER_LATENT - 1), per_frame]).to(latent)
    runs = rearrange(filled, "(t run) -> run t", run=FRAMES_PER_LATENT)
    return repeat(runs, "run t -> run t h w", h=latent.shape[-2], w=latent.shape[-1])
