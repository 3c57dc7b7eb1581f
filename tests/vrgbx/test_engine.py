from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file, save_file

from replate.engines.protocol import RenderWindow, WindowKey
from replate.engines.vrgbx import vae
from replate.engines.vrgbx.engine import load
from replate.engines.vrgbx.repaint import carry_change, still_window
from replate.engines.vrgbx.tuned import Run
from replate.errors import Cancelled, ReplateError
from replate.passes import PASSES
from vrgbx.golden import INVERSE, assert_matches, edit_config, pixels, settings_for, unwatched

SHOT = pixels(INVERSE["rgb_u8"])[..., :32, :16]


@pytest.fixture
def settings():
    return settings_for(work_size=(16, 32), steps=2)


@pytest.fixture
def calls(monkeypatch):
    """The timestep of every transformer call."""
    seen, velocities = [], Run.velocities

    def counted(run, latent, timestep, count):
        found = velocities(run, latent, timestep, count)
        seen.extend([timestep] * len(found))
        return found

    monkeypatch.setattr(Run, "velocities", counted)
    return seen


def window(length=5, keys=()):
    return RenderWindow(length, {"normal": SHOT[:length], "material": 1 - SHOT[:length]}, keys)


def picture_key(index=0):
    return WindowKey(index, SHOT[-1].flip(0), {})


def albedo(engine, settings, pictures=SHOT[:5]):
    return engine.decompose(pictures, ["albedo"], settings, unwatched)["albedo"]


@pytest.mark.parametrize(("length", "whole"), [(1, 1), (2, 5), (4, 5), (12, 13)])
def test_any_length_is_the_start_of_the_clip_padded_with_its_last_frame(engine, settings, length, whole):
    held = SHOT[torch.arange(whole).clamp(max=length - 1)]
    assert torch.equal(albedo(engine, settings, SHOT[:length]), albedo(engine, settings, held)[:length])

    keys = [picture_key(length - 1)]
    short = engine.render(RenderWindow(length, {"normal": SHOT[:length]}, keys), settings, unwatched)
    assert torch.equal(short, engine.render(RenderWindow(whole, {"normal": held}, keys), settings, unwatched)[:length])
    assert (short.shape, short.dtype, short.device.type) == ((length, 3, 32, 16), torch.float32, "cpu")


def test_a_plate_is_encoded_once_for_all_passes_and_again_when_it_changes(engine, settings, monkeypatch):
    lengths, encode = [], vae.encode
    monkeypatch.setattr(vae, "encode", lambda model, clip: lengths.append(len(clip)) or encode(model, clip))
    plate = SHOT[:5].clone()
    for name in PASSES:
        engine.decompose(plate.clone(), [name], settings, unwatched)
        engine.decompose(plate[:1], [name], settings, unwatched)
    assert lengths == [5, 1]
    plate[4, 2, 31, 15] += 0.01
    albedo(engine, settings, plate)
    assert lengths == [5, 1, 5]


def test_the_seed_decides_the_pixels(engine, settings):
    first = engine.render(window(), settings, unwatched)
    assert torch.equal(first, load(settings, settings.device).render(window(), settings, unwatched))
    assert not torch.equal(first, engine.render(window(), replace(settings, seed=2), unwatched))


def test_a_key_without_a_picture_conditions_only_through_its_pass(engine, settings):
    keyed = RenderWindow(5, {"normal": SHOT[:5]}, [WindowKey(0, None, {"albedo": SHOT[7]})])
    plain = RenderWindow(5, {"normal": SHOT[:5], "albedo": SHOT[7:12]}, (), ["albedo", *["normal"] * 4])
    assert torch.equal(engine.render(keyed, settings, unwatched), engine.render(plain, settings, unwatched))


@pytest.mark.parametrize(("scale", "keys", "per_step"), [(1, 1, 2), (1.5, 1, 4), (0, 1, 2), (1.5, 0, 2)])
def test_no_call_is_made_twice(engine, settings, calls, scale, keys, per_step):
    engine.render(window(keys=[picture_key()] * keys), replace(settings, ref_guidance=scale), unwatched)
    assert len(calls) == per_step * settings.steps


def test_reference_guidance_extrapolates_from_no_key(engine, settings, monkeypatch):
    monkeypatch.setattr(engine.models, "decode", lambda latent: latent[None])

    def latent(keys, scale):  # after one step it is linear in the velocity
        return engine.render(window(keys=keys), replace(settings, steps=1, ref_guidance=scale), unwatched)

    without, keyed = latent([], 1), latent([picture_key()], 1)
    assert (keyed - without).abs().max() > 0.1
    assert_matches(latent([picture_key()], 1.5), without + 1.5 * (keyed - without), 1e-4)


@pytest.mark.parametrize(
    ("dtype", "expected"), [("bfloat16", [1000, 960, 908, 832, 716, 500]), ("float32", INVERSE["sigmas"] * 1000)]
)
def test_the_timestep_is_rounded_as_in_training_at_any_compute_precision(weights, calls, dtype, expected):
    edit_config(weights, timestep_dtype=dtype, guidance=1)
    settings = settings_for(weights)
    albedo(load(settings, settings.device), settings, SHOT[:1])
    assert settings.precision == "float32"
    assert_matches(torch.cat(calls), torch.as_tensor(expected).float())


def test_bfloat16_stays_near_float32(engine, settings):
    coarse = replace(settings, precision="bfloat16")
    found = load(coarse, coarse.device).render(window(keys=[picture_key()]), coarse, unwatched)
    error = (found - engine.render(window(keys=[picture_key()]), settings, unwatched)).abs().mean()
    assert 0 < error < 0.02


def test_progress_comes_every_step_and_can_cancel(engine, settings):
    fractions = []
    expected = engine.decompose(SHOT[:5], ["albedo", "normal"], settings, fractions.append)["albedo"]
    assert fractions == [0.25, 0.5, 0.75, 1]

    def cancel(fraction):
        raise Cancelled

    with pytest.raises(Cancelled):
        engine.render(window(), settings, cancel)
    assert torch.equal(albedo(engine, settings), expected)


@pytest.mark.parametrize(
    ("file", "tensor", "source"),
    [("vrgbx_forward_renderer", "head.head.bias", "forward renderer"), ("vae", "decoder.head.2.bias", "VAE")],
)
def test_nan_fails_with_advice(weights, file, tensor, source):
    tensors = {name: values.clone() for name, values in load_file(weights / f"{file}.safetensors").items()}
    tensors[tensor][0] = torch.nan
    save_file(tensors, weights / f"{file}.safetensors")
    settings = settings_for(weights, steps=1)
    with pytest.raises(ReplateError, match=rf"the {source} of .* gave NaN.*replate models verify"):
        load(settings, settings.device).render(window(), settings, unwatched)


def gpu_is_full(*_):
    raise torch.OutOfMemoryError("CUDA out of memory")


@pytest.mark.parametrize("fail", [gpu_is_full, lambda *_: torch.empty(2**60, dtype=torch.uint8)])
def test_running_out_of_memory_in_mid_decode_fails_with_advice_and_the_next_job_runs(engine, settings, fail):
    expected = albedo(engine, settings)
    hook = engine.models.vae.decoder.norm_out.register_forward_hook(fail)
    with pytest.raises(ReplateError, match=r"out of memory .* at 16x32: .*--work-size"):
        albedo(engine, settings)
    assert all(features is None for features in engine.models.vae._feat_map)
    hook.remove()
    assert torch.equal(albedo(engine, settings), expected)


def test_weights_that_change_after_submission_are_not_used(weights):
    settings = settings_for(weights)
    engine = load(settings, settings.device)
    with (weights / "vrgbx_inverse_renderer.safetensors").open("r+b") as file:
        file.seek(-4, 2)
        file.write(bytes(4))
    with pytest.raises(ReplateError, match="changed after the job was submitted"):
        albedo(engine, settings)


def test_repaint_changes_nothing_when_nothing_was_painted(engine, settings, calls):
    before = dict(zip(PASSES, SHOT, strict=False))
    assert torch.equal(engine.repaint(SHOT[5], before, {"albedo": SHOT[0].clone()}, settings, unwatched), SHOT[5])
    assert not calls


def test_repaint_applies_the_difference_between_two_drawings(engine, settings):
    before, fractions = dict(zip(PASSES, SHOT, strict=False)), []
    slight = engine.repaint(SHOT[5], before, {"albedo": SHOT[0] + 1e-4}, settings, fractions.append)
    strong = engine.repaint(SHOT[5], before, {"albedo": 1 - SHOT[0]}, settings, unwatched)
    assert_matches(slight, SHOT[5], 1e-4)  # although these weights draw nothing like the picture
    assert (strong - SHOT[5]).abs().max() > 0.01
    assert fractions == [0.25, 0.5, 0.75, 1]


def test_the_still_shows_every_pass_but_the_light_of_a_repainted_normal():
    passes = dict(zip(PASSES, SHOT, strict=False))
    assert still_window(passes, ["material"], 5).interleave == [
        "material",
        "albedo",
        "normal",
        "irradiance",
        "material",
    ]
    assert set(still_window(passes, ["normal"], 49).interleave) == {"normal", "albedo", "material"}
    assert set(still_window(passes, ["normal", "irradiance"], 49).interleave) == set(PASSES)


def test_detail_that_the_model_missed_does_not_ghost_through_dark_paint():
    picture = torch.tensor([0.7, 0.9])
    assert_matches(carry_change(picture, torch.tensor(0.8), torch.tensor(0.02)), torch.full((2,), 0.02), 0.005)
    assert torch.equal(carry_change(picture, torch.tensor(0.3), torch.tensor(0.3)), picture)
