from itertools import combinations

import pytest
import torch
import torch.nn.functional as F

from replate import srgb
from replate.engines.lite.shading import render, reshade
from replate.engines.lite.weights import missing_passes
from replate.passes import PASSES

SIZE = (36, 64)


def flat(*colour):
    return torch.tensor(colour, dtype=torch.float32)[:, None, None].expand(3, *SIZE).clone()


def random_passes(frames):
    coarse = torch.rand(4 * frames, 3, 9, 16, generator=torch.Generator().manual_seed(0))
    return dict(zip(PASSES, F.interpolate(coarse, SIZE, mode="bilinear").split(frames), strict=True))


def frame_of(passes, index):
    return {name: values[index] for name, values in passes.items()}


def lit(passes):
    return srgb.encode(srgb.decode(passes["albedo"]) * srgb.decode(passes["irradiance"]))


def test_without_a_key_a_matte_surface_is_albedo_times_irradiance():
    passes = random_passes(2) | {"material": flat(1, 0, 0).expand(2, -1, -1, -1)}
    passes["irradiance"] = passes["irradiance"] * 3
    assert lit(passes).max() > 1
    assert torch.allclose(render(passes, {}, {}, 1), lit(passes), atol=1e-4)


@pytest.mark.parametrize("material", [(0.2, 1, 0), (0, 0, 1)])
def test_metal_and_glass_keep_their_colour_where_irradiance_is_black(material):
    passes = {"albedo": flat(0.9, 0.6, 0.2), "irradiance": flat(0.8, 0.8, 0.8), "material": flat(1, 0, 0)}
    passes["irradiance"][..., 20:40] = 0
    passes["material"][..., 20:40] = flat(*material)[..., 20:40]
    red, green, blue = render({name: values[None] for name, values in passes.items()}, {}, {}, 1)[0, :, 18, 30]
    assert red > 0.4 and red > green > blue


def test_a_look_is_learnt_from_every_pass_and_is_the_same_in_every_window():
    passes = random_passes(3)
    truth = 0.6 * lit(passes) + 0.2 * passes["normal"].flip(1) + 0.2 * passes["material"]
    key = {7: truth[0]}, {7: frame_of(passes, 0)}
    with torch.inference_mode():
        whole = render(passes, *key, seed=1)
    assert (whole - truth)[1:].abs().mean() < (render(passes, {}, {}, 1) - truth)[1:].abs().mean() / 4
    assert torch.equal(render({name: values[2:] for name, values in passes.items()}, *key, seed=1), whole[2:])


def test_the_passes_that_are_needed_are_named():
    assert "albedo" in missing_passes(["normal", "irradiance"], has_key=True)
    assert "irradiance" in missing_passes(["albedo", "normal"], has_key=False)
    assert missing_passes(["albedo", "normal"], has_key=True) is None


def test_every_accepted_set_of_passes_renders_down_to_one_pixel():
    passes = {name: values[..., :1, :1] for name, values in random_passes(1).items()}
    accepted = [names for n in range(5) for names in combinations(PASSES, n) if not missing_passes(names, False)]
    assert len(accepted) == 4
    for names in accepted:
        assert render({name: passes[name] for name in names}, {}, {}, 1).isfinite().all()


@pytest.mark.parametrize("side", [-1, 1])
def test_a_normal_turned_towards_the_frames_own_light_brightens(side):
    across = torch.linspace(-0.8, 0.8, SIZE[1]).expand(SIZE)
    normal = torch.stack([across, 0 * across, (1 - across**2).sqrt()]) / 2 + 0.5
    irradiance = flat(0.6, 0.6, 0.6) + 0.3 * side * across
    before = {"albedo": flat(0.7, 0.7, 0.7), "normal": normal, "material": flat(1, 0, 0), "irradiance": irradiance}
    after = before | {"normal": normal.clone()}
    after["normal"][:, :10, 30:34] = torch.tensor([0.5 + 0.3 * side, 0.5, 0.9])[:, None, None]
    picture = lit(before)
    change = reshade(picture, before, after) - picture
    assert change[:, :10, 30:34].min() > 0.05
    change[:, :10, 30:34] = 0
    assert not change.any()


def test_a_material_changes_the_picture_only_where_it_is_painted():
    before = frame_of(random_passes(1), 0) | {"material": flat(0.9, 0, 0)}
    after = before | {"material": before["material"].clone()}
    after["material"][:, :18] = flat(0.1, 1, 0)[:, :18]
    picture = lit(before)
    result = reshade(picture, before, after)
    assert (result - picture)[:, :18].abs().mean() > 0.02
    assert torch.equal(result[:, 18:], picture[:, 18:])
    assert torch.equal(reshade(picture, before, before), picture)
