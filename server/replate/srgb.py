"""The piecewise sRGB curve, for arrays and tensors alike. It continues above 1, and is a straight line below 0."""

from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import numpy as np
    import torch

Pixels = TypeVar("Pixels", "np.ndarray", "torch.Tensor")

LINEAR_TOE, ENCODED_TOE, TOE_SLOPE = 0.0031308, 0.04045, 12.92


def encode(linear: Pixels) -> Pixels:
    curve = 1.055 * linear.clip(min=LINEAR_TOE) ** (1 / 2.4) - 0.055
    return curve * (linear > LINEAR_TOE) + TOE_SLOPE * linear.clip(max=LINEAR_TOE) * (linear <= LINEAR_TOE)


def decode(encoded: Pixels) -> Pixels:
    curve = ((encoded.clip(min=ENCODED_TOE) + 0.055) / 1.055) ** 2.4
    return curve * (encoded > ENCODED_TOE) + encoded / TOE_SLOPE * (encoded <= ENCODED_TOE)
