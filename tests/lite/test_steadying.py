import torch
import torch.nn.functional as F

from replate.engines.lite.steadying import steadied


def test_flicker_is_averaged_along_a_pan_but_not_across_a_cut():
    random = torch.Generator().manual_seed(0)
    walls = F.interpolate(torch.rand(2, 3, 8, 14, generator=random), (64, 112), mode="bicubic").clamp(0.1, 0.9)
    pictures = torch.stack([wall[..., 2 * step : 2 * step + 96] for wall in walls for step in range(6)])
    flicker = 0.04 * torch.tensor([1.0, -1.0]).repeat(6)[:, None, None, None]
    passes = steadied(dict.fromkeys(("albedo", "material"), pictures + flicker), pictures)
    for frames in passes.values():
        assert (frames - pictures).abs().mean((1, 2, 3)).max() < 0.015
