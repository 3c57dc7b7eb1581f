"""The tuned calls against the plain ones, the faster qualities, and which kernels a machine gets."""

import shutil
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file
from torch._dynamo.utils import counters
from torch._inductor import config

from replate.engines.vrgbx import blocks, hardware, kernels
from replate.engines.vrgbx.folder import RENDERER_FILES
from replate.engines.vrgbx.quality import call_count, step_count
from replate.engines.vrgbx.renderer import fold_prompt, fuse_projections, load_renderer, velocity
from replate.engines.vrgbx.sampling import Branch, solve
from replate.engines.vrgbx.tuned import Kernels, Run
from replate.errors import ReplateError
from vrgbx.commands import as_modelled, refused, replate, write_sequence
from vrgbx.golden import (
    FORWARD,
    GOLDEN,
    INVERSE,
    as_clip,
    assert_matches,
    golden_window,
    pixels,
    settings_for,
    unwatched,
)

SHOT = pixels(INVERSE["rgb_u8"])


@pytest.mark.parametrize("words", [1, 10, 11])
@pytest.mark.parametrize("cudnn", [False, True])
@torch.no_grad()
def test_tuned_calls_equal_plain_ones_and_share_their_first_attention(words, cudnn, monkeypatch):
    model = load_renderer(load_file(GOLDEN / RENDERER_FILES["inverse"]), "inverse", 2, torch.float32)
    prompts = torch.zeros(2, 512, 32)
    prompts[:, :words] = 3 * torch.randn(2, words, 32, generator=torch.Generator().manual_seed(0))
    noise, timestep, plate = INVERSE["noise"], torch.tensor([700.0]), INVERSE["rgb_latent"][0]
    branches = [Branch(1, plate, prompts[0]), Branch(1, plate, prompts[1]), Branch(1, -plate, prompts[0])]
    plain = torch.cat([velocity(model, noise, one.condition[None], timestep, one.prompt[None]) for one in branches])

    attentions, attend = [], blocks.self_attend
    monkeypatch.setattr(blocks, "self_attend", lambda *given: attentions.append(1) or attend(*given))
    fuse_projections(model)
    run = Run(model, [one._replace(prompt=fold_prompt(one.prompt)) for one in branches], Kernels(False), cudnn)
    assert_matches(torch.stack(run.velocities(noise[0], timestep, 3)), plain, 2e-5)
    assert len(attentions) == 3 * len(model.blocks) - 1


@pytest.mark.skipif(not shutil.which("g++"), reason="inductor needs g++ on a CPU")
def test_one_compiled_build_matches_the_golden_tensors_at_every_length(engine, settings, home):
    compiled, graphs = replace(settings, compiled=True), counters["stats"]["unique_graphs"]
    for frames in (SHOT[:1], SHOT[:1, :, :16, :16]):
        found, plain = (engine.decompose(frames, ["normal"], one, unwatched)["normal"] for one in (compiled, settings))
        assert_matches(found, plain, 1e-4)
    albedo = engine.decompose(SHOT, ["albedo"], compiled, unwatched)["albedo"]
    assert_matches(albedo, as_clip(INVERSE["albedo.decoded"]), 5e-4)
    drawn = engine.render(golden_window("two_keys"), compiled, unwatched)
    assert_matches(drawn, as_clip(FORWARD["two_keys.decoded"]), 5e-4)
    assert not engine.kernels(True).before.has_failed
    assert not engine.kernels(True).after.has_failed
    assert counters["stats"]["unique_graphs"] - graphs == 2
    assert list((home / "cache" / "kernels").rglob("*.so"))


@pytest.mark.parametrize(("cache", "compiler"), [("file/kernels", "g++"), ("kernels", "no-such-compiler")])
def test_a_machine_that_cannot_compile_runs_uncompiled(tmp_path, monkeypatch, cache, compiler):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / cache))
    doubled = kernels.Compiled(lambda tokens: 2 * tokens, per_token=1)
    with config.patch({"cpp.cxx": (compiler,)}), pytest.warns(UserWarning, match="runs uncompiled"):
        assert doubled(torch.ones(3)).tolist() == [2, 2, 2]
    assert doubled.has_failed


@pytest.mark.parametrize(
    ("generation", "has", "operations", "quality", "expected"),
    [
        ((9, 0), "compiler torchao", 1e14, "default", ("bfloat16", True, True, False)),
        ((9, 0), "compiler torchao", 1e14, "fast", ("bfloat16", True, True, True)),
        ((9, 0), "compiler", 1e14, "draft", ("bfloat16", True, True, False)),
        ((9, 0), "torchao", 1e14, "fast", ("bfloat16", False, True, False)),
        ((9, 0), "compiler torchao", 1e9, "fast", ("bfloat16", False, True, False)),
        ((8, 9), "compiler torchao", 1e14, "fast", ("bfloat16", True, False, True)),
        ((8, 6), "compiler torchao", 1e14, "fast", ("bfloat16", True, False, False)),
        ((7, 5), "compiler torchao", 1e14, "fast", ("float32", True, False, False)),
        ((6, 1), "compiler torchao", 1e14, "fast", ("float32", False, False, False)),
    ],
)
def test_a_gpu_gets_only_the_kernels_that_it_has(monkeypatch, generation, has, operations, quality, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: generation)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: generation >= (8, 0))
    monkeypatch.setattr(torch.backends.cudnn, "is_available", lambda: True)
    monkeypatch.setattr(hardware, "_has_compiler", lambda: "compiler" in has)
    monkeypatch.setattr(hardware, "find_spec", lambda name: name in has)
    assert hardware.best_hardware("bfloat16", operations, quality) == ("cuda", *expected)


def test_a_small_model_compiles_only_when_told_to(monkeypatch):
    assert not settings_for().compiled
    monkeypatch.setenv("REPLATE_COMPILE", "1")
    assert settings_for().compiled
    monkeypatch.setenv("REPLATE_COMPILE", "yes")
    with pytest.raises(ReplateError, match="REPLATE_COMPILE"):
        settings_for()


def flow_to_a_spread(quality, steps, counts):
    """Towards N(mean, 0.5²) the exact velocity is known, and noise z ends at mean + z/2. The guided mean is 3."""

    def velocities(latent, timestep, count):
        sigma = timestep / 1000
        slope = (sigma - (1 - sigma) / 4) / (sigma**2 + (1 - sigma) ** 2 / 4)
        counts.append(count)
        return [slope * (latent - (1 - sigma) * mean) - mean for mean in (2.2, 2)[:count]]

    *_, latent = solve(velocities, torch.linspace(-2, 2, 5).view(5, 1, 1, 1), [5, -4], steps, torch.float32, quality)
    return float((latent.flatten() - (3 + torch.linspace(-1, 1, 5))).abs().max())


@pytest.mark.parametrize(("quality", "steps", "calls"), [("default", 50, 100), ("fast", 20, 32), ("draft", 8, 13)])
def test_each_quality_makes_its_counted_calls(quality, steps, calls):
    counts = []
    flow_to_a_spread(quality, step_count(quality, 50), counts)
    assert (len(counts), sum(counts), call_count(quality, steps, 2)) == (steps, calls, calls)


@pytest.mark.parametrize(("quality", "steps", "euler_steps"), [("fast", 20, 16), ("draft", 8, 7)])
def test_a_faster_quality_beats_euler_with_as_many_calls(quality, steps, euler_steps):
    assert flow_to_a_spread(quality, steps, []) < flow_to_a_spread("default", euler_steps, [])


def test_a_job_is_refused_at_once_if_its_renderer_is_missing(weights, tmp_path):
    (weights / RENDERER_FILES["forward"]).unlink()
    plate = write_sequence(tmp_path / "plate", INVERSE["rgb_u8"][:1])
    options = "--weights", weights, "-o", tmp_path / "out", "--dry-run"
    assert "Would write" in replate("decompose", plate, *options)
    assert "replate train forward" in refused("edit", plate, "--key", f"1={plate / 'plate.0001.png'}", *options)


def test_quality_is_recorded_and_never_served_from_another_quality(tmp_path):
    plate = write_sequence(tmp_path / "plate", INVERSE["rgb_u8"][:2])
    files = {}
    for quality in ("default", "fast"):
        options = "--weights", GOLDEN, "--passes", "normal", "--steps", 4, "--quality", quality, "--json"
        assert f'"quality": "{quality}",\n    "compiled": false' in replate(
            "decompose", plate, "-o", tmp_path / quality, *options
        )
        files[quality] = as_modelled(tmp_path / quality, "normal")
    assert not torch.equal(files["default"], files["fast"])
