"""The tensor names and shapes of Wan's original checkpoints, from the few sizes that vary."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, Self

from replate.passes import PASSES

Shapes = Mapping[str, tuple[int, ...]]
Direction = Literal["inverse", "forward"]

LATENT_CHANNELS = 16
FRAMES_PER_LATENT = 4
PIXELS_PER_LATENT = 8
PIXELS_PER_TOKEN = 16
PROMPT_ROWS = 512
TIME_FEATURES = 256
INPUT_CHANNELS: dict[Direction, int] = {
    "inverse": 2 * LATENT_CHANNELS,
    "forward": 3 * LATENT_CHANNELS + FRAMES_PER_LATENT,
}
PROMPTS = {**{f"#{name}": f"#{name}" for name in (*PASSES, "rgb")}, "empty": ""}  # tensor name -> text


@dataclass(frozen=True)
class RendererSizes:
    width: int
    feed_forward: int
    layers: int
    text_width: int

    @classmethod
    def of(cls, shapes: Shapes) -> Self:
        feed_forward, width = shapes["blocks.0.ffn.0.weight"]
        layers = len({name.split(".")[1] for name in shapes if name.startswith("blocks.")})
        return cls(width, feed_forward, layers, shapes["text_embedding.0.weight"][-1])

    def operations(self, tokens: int) -> int:
        """The floating-point operations of one call."""
        linear = 6 * self.width**2 + 2 * self.width * self.feed_forward
        return self.layers * tokens * (2 * linear + 4 * tokens * self.width)


def window_tokens(size: tuple[int, int], frames: int) -> int:
    return (frames // FRAMES_PER_LATENT + 1) * size[0] * size[1] // PIXELS_PER_TOKEN**2


def vae_base(shapes: Shapes) -> int:
    return shapes["encoder.conv1.weight"][0]


def renderer_shapes(direction: Direction, sizes: RendererSizes) -> Shapes:
    width = sizes.width
    shapes = {
        **_layer("patch_embedding", width, INPUT_CHANNELS[direction], 1, 2, 2),
        **_layer("text_embedding.0", width, sizes.text_width),
        **_layer("text_embedding.2", width, width),
        **_layer("time_embedding.0", width, TIME_FEATURES),
        **_layer("time_embedding.2", width, width),
        **_layer("time_projection.1", 6 * width, width),
        **_layer("head.head", 4 * LATENT_CHANNELS, width),
        "head.modulation": (1, 2, width),
    }
    if direction == "forward":
        shapes["type_token.weight"] = (len(PASSES), width // FRAMES_PER_LATENT)
    for index in range(sizes.layers):
        shapes |= _transformer_block(f"blocks.{index}", width, sizes.feed_forward)
    return shapes


def base_shapes(sizes: RendererSizes) -> Shapes:
    """Wan2.1-T2V, which takes noise alone."""
    return {**renderer_shapes("inverse", sizes), **_layer("patch_embedding", sizes.width, LATENT_CHANNELS, 1, 2, 2)}


def vae_shapes(base: int) -> Shapes:
    return {
        **_encoder(base),
        **_layer("conv1", 2 * LATENT_CHANNELS, 2 * LATENT_CHANNELS, 1, 1, 1),
        **_layer("conv2", LATENT_CHANNELS, LATENT_CHANNELS, 1, 1, 1),
        **_decoder(base),
    }


def prompt_shapes(text_width: int) -> Shapes:
    return dict.fromkeys(PROMPTS, (PROMPT_ROWS, text_width))


def _layer(name: str, *weight: int) -> Shapes:
    return {f"{name}.weight": weight, f"{name}.bias": weight[:1]}


def _transformer_block(name: str, width: int, feed_forward: int) -> Shapes:
    shapes = {
        f"{name}.modulation": (1, 6, width),
        **_layer(f"{name}.norm3", width),
        **_layer(f"{name}.ffn.0", feed_forward, width),
        **_layer(f"{name}.ffn.2", width, feed_forward),
    }
    for attention in (f"{name}.self_attn", f"{name}.cross_attn"):
        shapes |= {f"{attention}.norm_q.weight": (width,), f"{attention}.norm_k.weight": (width,)}
        for projection in "qkvo":
            shapes |= _layer(f"{attention}.{projection}", width, width)
    return shapes


def _encoder(base: int) -> Shapes:
    shapes = {**_vae_ends("encoder", 3, base, 4 * base, 2 * LATENT_CHANNELS), **_vae_middle("encoder", 4 * base)}
    for level, (narrow, wide) in enumerate(pairwise(base * scale for scale in (1, 1, 2, 4, 4))):
        first, second, shrink = (f"encoder.downsamples.{3 * level + place}" for place in range(3))
        shapes |= {**_residual(first, narrow, wide), **_residual(second, wide, wide)}
        if level < 3:
            shapes |= _layer(f"{shrink}.resample.1", wide, wide, 3, 3)
        if level in (1, 2):
            shapes |= _layer(f"{shrink}.time_conv", wide, wide, 3, 1, 1)
    return shapes


def _decoder(base: int) -> Shapes:
    shapes = {**_vae_ends("decoder", LATENT_CHANNELS, 4 * base, base, 3), **_vae_middle("decoder", 4 * base)}
    for level, (entering, inside) in enumerate(((4, 4), (2, 4), (2, 2), (1, 1))):
        width = inside * base
        first, second, third, grow = (f"decoder.upsamples.{4 * level + place}" for place in range(4))
        shapes |= _residual(first, entering * base, width)
        shapes |= {**_residual(second, width, width), **_residual(third, width, width)}
        if level < 3:
            shapes |= _layer(f"{grow}.resample.1", width // 2, width, 3, 3)
        if level < 2:
            shapes |= _layer(f"{grow}.time_conv", 2 * width, width, 3, 1, 1)
    return shapes


def _vae_ends(half: str, inputs: int, first: int, last: int, outputs: int) -> Shapes:
    return {
        **_layer(f"{half}.conv1", first, inputs, 3, 3, 3),
        f"{half}.head.0.gamma": (last, 1, 1, 1),
        **_layer(f"{half}.head.2", outputs, last, 3, 3, 3),
    }


def _vae_middle(half: str, width: int) -> Shapes:
    return {
        **_residual(f"{half}.middle.0", width, width),
        f"{half}.middle.1.norm.gamma": (width, 1, 1),
        **_layer(f"{half}.middle.1.to_qkv", 3 * width, width, 1, 1),
        **_layer(f"{half}.middle.1.proj", width, width, 1, 1),
        **_residual(f"{half}.middle.2", width, width),
    }


def _residual(name: str, inputs: int, outputs: int) -> Shapes:
    return {
        f"{name}.residual.0.gamma": (inputs, 1, 1, 1),
        **_layer(f"{name}.residual.2", outputs, inputs, 3, 3, 3),
        f"{name}.residual.3.gamma": (outputs, 1, 1, 1),
        **_layer(f"{name}.residual.6", outputs, outputs, 3, 3, 3),
        **(_layer(f"{name}.shortcut", outputs, inputs, 1, 1, 1) if inputs != outputs else {}),
    }
