"""Every tensor that the authors' code computed, to 1e-3."""

import pytest
import torch

from replate.engines.vrgbx.conditioning import forward_condition
from replate.engines.vrgbx.sampling import Branch, denoise, schedule, seeded_noise
from replate.passes import PASSES
from vrgbx.golden import (
    FORWARD,
    INVERSE,
    KEYS,
    NAMES,
    as_clip,
    assert_matches,
    golden_window,
    key_pictures,
    pixels,
    unwatched,
)


@pytest.fixture(autouse=True)
def without_gradients():
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


@pytest.fixture
def final_latents(engine, monkeypatch):
    seen, decode = [], engine.models.decode
    monkeypatch.setattr(engine.models, "decode", lambda latent: seen.append(latent) or decode(latent))
    return seen


def first_velocity(engine, direction, condition, prompt):
    """One Euler step from sigma 1 to 0 subtracts the whole velocity."""
    noise = INVERSE["noise"][0].to(condition)
    model = engine.models.renderer(direction, noise.shape)
    (latent,) = denoise(model, noise, [Branch(1, condition, engine.models.prompts[prompt])], 1, torch.float32)
    return noise - latent


def test_noise_and_schedule():
    for case in (INVERSE, FORWARD):
        assert_matches(seeded_noise((4, 6, 10), 1), case["noise"][0], 1e-5)
    assert_matches(schedule(6).sigmas, torch.cat([INVERSE["sigmas"], torch.zeros(1)]), 1e-6)


def test_plate_latent_and_first_velocities(engine):
    latent = engine.models.encode(pixels(INVERSE["rgb_u8"]))
    assert_matches(latent, INVERSE["rgb_latent"][0])
    assert_matches(first_velocity(engine, "inverse", latent, "empty"), INVERSE["step0_velocity_empty"][0])
    for name in PASSES:
        found = first_velocity(engine, "inverse", latent, f"#{name}")
        assert_matches(found, INVERSE[f"{name}.step0_velocity_prompt"][0])


def test_decompose(engine, settings, final_latents):
    clips = engine.decompose(pixels(INVERSE["rgb_u8"]), PASSES, settings, unwatched)
    for name, latent in zip(PASSES, final_latents, strict=True):
        assert_matches(latent, INVERSE[f"{name}.final_latent"][0])
        assert_matches(clips[name], as_clip(INVERSE[f"{name}.decoded"]), 5e-4)


@pytest.mark.parametrize("case", KEYS)
def test_render(engine, settings, final_latents, case):
    condition = forward_condition(engine.models.encode, pixels(FORWARD["interleaved_u8"]), NAMES, key_pictures(case))
    assert_matches(condition[:36], FORWARD[f"{case}.condition"][0])
    assert_matches(first_velocity(engine, "forward", condition, "#rgb"), FORWARD[f"{case}.step0_velocity_prompt"][0])

    clip = engine.render(golden_window(case), settings, unwatched)
    assert_matches(final_latents[0], FORWARD[f"{case}.final_latent"][0])
    assert_matches(clip, as_clip(FORWARD[f"{case}.decoded"]), 5e-4)
