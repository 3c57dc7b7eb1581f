"""A VAE that starts as a plain shrink and enlargement of colour. From random weights, it takes long to find colour."""

import math

import torch
from diffusers import AutoencoderKLWan
from torch import Tensor, nn

from replate.engines.vrgbx.layout import LATENT_CHANNELS

COLOURS = 3  # the first channels of every layer carry them
TENT = torch.tensor([0.25, 0.5, 0.25])
BRANCH_GAIN = 0.1
UNDO_SILU = 2  # its slope at zero is a half


@torch.no_grad()
def fresh_vae(base: int) -> AutoencoderKLWan:
    model = AutoencoderKLWan(base_dim=base)
    for name, layer in model.named_modules():
        if name.endswith(("norm2", "norm")):
            layer.gamma *= BRANCH_GAIN
        elif isinstance(layer, nn.Conv2d | nn.Conv3d):
            _start_convolution(name, layer)
    encoder, decoder = model.encoder, model.decoder
    shrink, grow = encoder.down_blocks[-3], decoder.up_blocks[-2].upsamplers[0]
    shrink.time_conv.weight[:, -1] = 0
    decoder.conv_out.weight[:, COLOURS:] = 0
    for half, last_layers in ((encoder, (shrink.resample[1], shrink.time_conv)), (decoder, (grow.resample[1],))):
        # A large constant channel keeps the last norm from scaling the colours away.
        for layer in last_layers:
            layer.bias[-1] = -math.sqrt(len(layer.bias))
        half.norm_out.gamma[-1] = half.conv_out.weight[:, -1] = 0
        half.conv_out.weight *= UNDO_SILU
    _cancel_statistics(model)
    return model


def _start_convolution(name: str, layer: nn.Conv2d | nn.Conv3d) -> None:
    assert layer.bias is not None
    layer.bias.zero_()
    nn.init.kaiming_uniform_(layer.weight, nonlinearity="linear")
    if name.endswith(("conv2", "proj")):  # closes a residual branch
        layer.weight.zero_()
    elif not name.endswith(("conv1", "to_qkv")):
        frames_made = 2 if name.startswith("decoder") and name.endswith("time_conv") else 1
        for kernels in layer.weight.chunk(frames_made):
            kernels[:COLOURS] = 0
            for colour in range(COLOURS):
                _pass_through(kernels[colour, colour], shrinks=layer.stride[0] == 2)


def _pass_through(kernel: Tensor, shrinks: bool) -> None:
    if kernel.ndim == 2:
        kernel[:] = torch.outer(*[torch.tensor([0.5, 0.5, 0]) if shrinks else TENT] * 2)
    elif shrinks:
        kernel[1:] = 0.5
    else:
        kernel[-1, kernel.shape[1] // 2, kernel.shape[2] // 2] = 1  # time is causal, so its last tap is the present


def _cancel_statistics(model: AutoencoderKLWan) -> None:
    """The engine normalises latents with Wan's mean and deviation, so give them those."""
    mean, deviation = torch.tensor(model.config.latents_mean), 2 * torch.tensor(model.config.latents_std)
    model.quant_conv.weight[:LATENT_CHANNELS] *= deviation[:, None, None, None, None]
    model.quant_conv.bias[:LATENT_CHANNELS] = mean
    model.post_quant_conv.weight /= deviation[:, None, None, None]
    model.post_quant_conv.bias[:] = -model.post_quant_conv.weight.flatten(1) @ mean
