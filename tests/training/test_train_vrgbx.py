import json
import math
import os
import resource
import shutil
import socket
import subprocess
import sys

import pytest
import torch
from diffusers import WanTransformer3DModel
from diffusers.loaders.single_file_utils import convert_wan_transformer_to_diffusers
from filelock import FileLock
from safetensors.torch import load_file, save_file
from typer.testing import CliRunner

from replate.cli import app
from replate.engines.vrgbx import vae
from replate.engines.vrgbx.folder import RENDERER_FILES, WeightsFolder
from replate.engines.vrgbx.renderer import fold_prompt, load_renderer, velocity
from replate.errors import Cancelled, ReplateError
from replate.training.clips import plain_clip
from replate.training.dataset import clip_paths
from replate.training.vrgbx import origins
from replate.training.vrgbx.export import export_renderer
from replate.training.vrgbx.footage import Footage
from replate.training.vrgbx.latents import Latents
from replate.training.vrgbx.loop import Plan
from replate.training.vrgbx.objective import noise_levels
from replate.training.vrgbx.output import found
from replate.training.vrgbx.renderers import Method, Rendering, train_renderer
from replate.training.vrgbx.trainable import trainable
from training.tiny_sets import sliding_squares
from vrgbx import stand_ins
from vrgbx.commands import as_modelled, refused, replate, replate_with_hub, write_sequence
from vrgbx.golden import GOLDEN

CPU = torch.device("cpu")
SMALL = GOLDEN.with_name("small")
TINY = ("--size", "32x32", "--window", 5, "--variants", 1, "--batch", 2)
SCRATCH = ("--start-from", "scratch", "--vae", GOLDEN / "vae.safetensors", "--width", 32, "--layers", 1, *TINY)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return sliding_squares(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module")
def wan(tmp_path_factory):
    """The release in miniature, with a base model that takes noise alone."""
    root = tmp_path_factory.mktemp("release")
    stand_ins.make_release(root)
    base = load_file(GOLDEN / RENDERER_FILES["inverse"])
    base["patch_embedding.weight"] = base["patch_embedding.weight"][:, :16].contiguous()
    save_file(base, root / stand_ins.WAN / "diffusion_pytorch_model.safetensors")
    return root


def checkpoint(folder, run):
    return torch.load(folder / "training" / run / "checkpoint.pt")


def random_call(channels):
    generator = torch.Generator().manual_seed(0)
    noisy, condition = (torch.randn(1, count, 2, 4, 4, generator=generator) for count in (16, channels))
    condition[:, 36:] = 2  # pass ids
    return noisy, condition, torch.tensor([700.0]), load_file(GOLDEN / "prompts.safetensors")["#rgb"][None]


@pytest.mark.parametrize(("direction", "channels"), [("inverse", 16), ("forward", 40)])
def test_a_renderer_widened_from_wan_first_computes_what_wan_does(wan, direction, channels):
    tensors = load_file(wan / stand_ins.WAN / "diffusion_pytorch_model.safetensors")
    feed_forward = len(tensors["blocks.0.ffn.0.weight"])
    base = WanTransformer3DModel(
        num_attention_heads=1, attention_head_dim=96, text_dim=32, ffn_dim=feed_forward, num_layers=2
    )
    base.load_state_dict(convert_wan_transformer_to_diffusers(tensors))
    noisy, condition, timestep, prompt = random_call(channels)
    ours = velocity(origins.Wan(wan).renderer(direction), noisy, condition, timestep, fold_prompt(prompt[0])[None])
    torch.testing.assert_close(ours, base(noisy, timestep, prompt).sample, atol=1e-4, rtol=0)


def test_wan_is_the_default_start_and_comes_from_the_hub(wan, data, tmp_path):
    with stand_ins.serving(wan) as hub:
        command = map(str, ("train", "inverse", data, "-o", tmp_path / "own", "--steps", 1, *TINY))
        done = replate_with_hub(hub, tmp_path / "hub", *command)
    assert done.returncode == 0, done.stderr
    assert not any("vrgbx" in name for name in hub.fetched)
    config = WeightsFolder.open(tmp_path / "own").config
    assert (config.licence, config.guidance, config.window, config.work_size) == ("the user's own", 1, 5, (32, 32))


def test_noise_levels_follow_the_released_schedule_and_weights():
    sigmas, timesteps, weights = noise_levels(torch.bfloat16)
    assert sigmas[[0, 500, 999]].tolist() == pytest.approx([1, 2.5 / 3, 0.005 / 1.004], abs=1e-6)
    assert timesteps[500] == 832  # 833.3, as bfloat16 holds it
    assert (weights[0], float(weights.mean())) == (0, pytest.approx(1))
    bell = [math.exp(-2 * (float(sigmas[at]) - 0.5) ** 2) - math.exp(-0.5) for at in (500, 900)]
    assert float(weights[500] / weights[900]) == pytest.approx(bell[0] / bell[1], rel=1e-4)


def test_forward_samples_hold_the_conditions_that_inference_builds(data, tmp_path):
    origin = origins.Scratch(GOLDEN / "vae.safetensors", 32, 1)
    found(tmp_path, origin, (32, 32), 5)
    task = Rendering(origin.renderer("forward"), Method("forward"), Footage([data], 1), tmp_path, CPU)
    conditions = torch.stack([task.sample("train", number)["condition"].float() for number in range(300)])
    unkeyed = conditions[conditions[:, 16:20].flatten(1).amax(1) == 0]
    assert len(unkeyed) / len(conditions) == pytest.approx(0.3, abs=0.07)
    grey = task.latents.encode(torch.full((5, 3, 32, 32), 0.5)).half().float()
    assert (unkeyed[:, 20:36] == grey).all()
    assert set(conditions[:, 36:].unique().tolist()) == {0, 1, 2, 3}


@pytest.mark.parametrize("direction", ["inverse", "forward"])
def test_no_tensor_stays_behind_on_the_cpu(data, tmp_path, direction):
    """The meta device refuses to mix with the CPU, as a GPU does."""
    origin, meta = origins.Existing(GOLDEN), torch.device("meta")
    found(tmp_path, origin, (32, 32), 5)
    arguments = Method(direction), Footage([data], 1), tmp_path
    model = trainable(origin.renderer(direction), lora_rank=2)
    sample = Rendering(model, *arguments, CPU).sample("train", 0)
    task = Rendering(model, *arguments, meta).to(meta)
    task.config = task.config.model_copy(update={"steps": 1})
    task({name: values[None].to(meta) for name, values in sample.items()}).backward()
    assert all(weight.grad is not None for weight in task.parameters() if weight.requires_grad)  # as DDP demands
    with torch.no_grad():
        assert task.sheet()[-1][-1].is_meta


def test_latents_are_encoded_once_and_again_if_their_file_is_damaged(data, tmp_path):
    latents, clip = Latents(GOLDEN, tmp_path, "inverse", 1, CPU), clip_paths(data, "train")[0]
    first = latents.get(clip, 0)["albedo"]
    (stored,) = tmp_path.rglob("*.safetensors")
    written = stored.stat().st_ino
    assert torch.equal(latents.get(clip, 0)["albedo"], first) and stored.stat().st_ino == written
    stored.write_bytes(b"cut short")
    assert torch.equal(latents.get(clip, 0)["albedo"], first)
    assert not torch.equal(latents.get(clip, 1)["albedo"], first)


def test_a_tiny_model_overfits_and_its_folder_decomposes(tmp_path):
    data, output = sliding_squares(tmp_path / "data", scenes=1), tmp_path / "own"
    start = ("--start-from", "scratch", "--vae", SMALL / "vae.safetensors", "--width", 96, "--layers", 1)
    replate(
        "train", "inverse", data, "-o", output, *start, *TINY, "--batch", 8, "--steps", 250, "--learning-rate", 0.01
    )
    losses = json.loads((output / "training/inverse/losses.json").read_text())["losses"]
    assert sum(losses[-20:]) < 0.15 * sum(losses[:20])
    assert {"loss.png", "sample-000250.png"} <= {path.name for path in (output / "training/inverse").iterdir()}

    truth = plain_clip(clip_paths(data, "train")[0], (32, 32), 5)
    plate = write_sequence(tmp_path / "plate", (truth["rgb"] * 255).round().byte().movedim(1, -1))
    using = ("--engine", "vrgbx", "--weights", output)
    replate("decompose", plate, "-o", tmp_path / "passes", *using, "--finish", "raw")
    colours = {name: truth[name].mean((0, 2, 3)) for name in ("albedo", "normal", "material")}
    for name in colours:
        drawn = as_modelled(tmp_path / "passes", name).mean((0, 2, 3))
        assert min(colours, key=lambda other: (colours[other] - drawn).norm()) == name
    assert "replate train forward" in refused("render", "--pass", f"albedo={plate}", "-o", tmp_path / "no", *using)


@pytest.mark.parametrize(
    ("origin", "method"),
    [
        (lambda: origins.Scratch(GOLDEN / "vae.safetensors", 32, 1), Method("forward", (32, 32), 5)),
        (lambda: origins.Existing(GOLDEN), Method("inverse", (32, 32), 5, lora_rank=2, variants=1)),
    ],
)
def test_a_stopped_run_resumes_to_identical_weights(tmp_path, origin, method):
    data, plan = sliding_squares(tmp_path / "data", scenes=1), Plan(5, 2, 1e-2, save_every=3)

    def stop(done, loss):
        if done == 4:
            raise Cancelled

    train_renderer([data], tmp_path / "whole", origin(), method, plan, lambda *_: None)
    with pytest.raises(Cancelled):
        train_renderer([data], tmp_path / "broken", origin(), method, plan, stop)
    resumed = []
    train_renderer([data], tmp_path / "broken", origin(), method, plan, lambda done, _: resumed.append(done))
    assert resumed == [4, 5]
    whole, broken = (checkpoint(tmp_path / name, method.direction) for name in ("whole", "broken"))
    assert whole["losses"] == broken["losses"]
    torch.testing.assert_close(whole["weights"], broken["weights"], atol=0, rtol=0)
    assert WeightsFolder.open(tmp_path / "whole").digest() == WeightsFolder.open(tmp_path / "broken").digest()


def test_two_processes_under_accelerate_train_as_one_does(data, tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = ["train", "forward", data, *SCRATCH, "--batch", 4, "--at-once", 1, "--steps", 4, "--learning-rate", 0.1]
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", 2]
    launch += ["--main_process_ip", "127.0.0.1", "--main_process_port", port, "--mixed_precision", "fp16"]
    launch += ["--gradient_accumulation_steps", 1000, "-m", "replate"]  # as a user's stored defaults might be
    settings = os.environ | {"CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1]}
    done = subprocess.run(
        list(map(str, [*launch, *command, "-o", tmp_path / "two"])), env=settings, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Wrote") == 1
    replate(*command, "-o", tmp_path / "one")
    one, two = (checkpoint(tmp_path / name, "forward") for name in ("one", "two"))
    assert two["losses"] == pytest.approx(one["losses"], rel=2e-3)
    learnt = one["weights"]["model.proj_out.weight"]  # it starts at zero
    assert (two["weights"]["model.proj_out.weight"] - learnt).norm() < 0.1 * learnt.norm()


def test_a_lora_is_merged_into_the_exported_renderer(tmp_path):
    model = trainable(origins.Existing(GOLDEN).renderer("forward"), lora_rank=2)
    call = random_call(40)
    before = velocity(model, *call)
    trained = [name for name, weight in model.named_parameters() if weight.requires_grad]
    assert all("lora_" in name or name.startswith("patch_embedding") for name in trained)
    torch.manual_seed(0)
    for name in trained:
        torch.nn.init.normal_(model.get_parameter(name), std=0.3) if "lora_B" in name else None
    export_renderer(model, "forward", tmp_path / "merged")
    merged = velocity(load_renderer(load_file(tmp_path / "merged"), "forward", 2, torch.float32), *call)
    assert (merged - velocity(model, *call)).norm() < 0.1 * (merged - before).norm()


def test_tuning_a_folder_keeps_its_licence_its_other_renderer_and_the_folder_itself(data, tmp_path):
    start, before = ("--start-from", GOLDEN, *TINY, "--steps", 1), WeightsFolder.open(GOLDEN).digest()
    replate("train", "forward", data, "-o", tmp_path, *start, "--no-type-embedding")
    assert WeightsFolder.open(tmp_path).config.licence == "Apache-2.0"
    assert not load_file(tmp_path / RENDERER_FILES["forward"])["type_token.weight"].any()
    inverse = RENDERER_FILES["inverse"]
    assert (tmp_path / inverse).read_bytes() == (GOLDEN / inverse).read_bytes()
    replate("train", "inverse", data, "-o", tmp_path, *start)
    assert (tmp_path / inverse).read_bytes() != (GOLDEN / inverse).read_bytes()
    assert WeightsFolder.open(GOLDEN).digest() == before


def test_a_vae_trains_into_a_file_that_the_engine_loads(tmp_path):
    data = sliding_squares(tmp_path / "data", scenes=1)
    replate("train", "vae", data, "-o", tmp_path / "own", "--size", "32x32", "--steps", 2)
    model = vae.load_vae(load_file(tmp_path / "own/vae.safetensors"), torch.float32)
    clip = torch.tensor([0.7, 0.5, 0.3])[:, None, None].expand(5, 3, 32, 32)
    with torch.no_grad():
        assert (vae.decode(model, vae.encode(model, clip)) - clip)[..., 12:20, 12:20].abs().max() < 0.1


def test_a_run_refuses_what_would_lose_or_mix_weights(data, tmp_path):
    output = tmp_path / "own"
    command = ("train", "forward", data, "-o", output, *SCRATCH, "--steps", 1)
    replate(*command)
    trained = WeightsFolder.open(output).digest()
    assert "--seed 1" in refused(*command, "--seed", 2)
    assert "--key-dropout 0.3" in refused(*command, "--key-dropout", 1)
    assert "--width 32" in refused("train", "inverse", *command[2:], "--width", 64)
    assert "data sets of 2 clips" in refused(*command, sliding_squares(tmp_path / "more", scenes=1))
    assert "new --output" in refused("train", "forward", data, "-o", output, "--start-from", output)
    assert "no checkpoint" in refused("train", "vae", data, "-o", output)
    with FileLock(output / "training/forward/.lock"):
        assert "another" in refused(*command)
    (output / "training/forward/checkpoint.pt").write_bytes(b"cut short")
    assert "damaged" in refused(*command)
    (output / "training/forward/checkpoint.pt").unlink()
    assert "no checkpoint" in refused(*command)
    assert WeightsFolder.open(output).digest() == trained


def test_a_first_attempt_that_trained_nothing_binds_nothing_and_leaves_none_of_its_weights(data, tmp_path, monkeypatch):
    def exhaust(*_):
        raise torch.OutOfMemoryError

    command = ("train", "forward", data, "-o", tmp_path, "--steps", 1)
    with monkeypatch.context() as patched:
        patched.setattr(Rendering, "forward", exhaust)
        assert "--lora 32" in refused(*command, "--start-from", GOLDEN, *TINY, "--size", "48x32")
    assert (tmp_path / RENDERER_FILES["inverse"]).exists()
    (tmp_path / "training/founding").mkdir()  # as a second attempt would leave it, if stopped while it copied
    shutil.copy(GOLDEN / RENDERER_FILES["inverse"], tmp_path / "training/founding")
    (tmp_path / "training/forward/.killed.partial").touch()
    with FileLock(tmp_path / "training/inverse/.lock"):
        assert "--size 48x32" in refused(*command, *SCRATCH)
    replate(*command, *SCRATCH)
    folder = WeightsFolder.open(tmp_path)
    assert (folder.directions, folder.config.licence, folder.config.work_size) == (
        ("forward",),
        "the user's own",
        (32, 32),
    )
    assert not list(tmp_path.rglob("*.partial"))


def test_a_run_names_its_licence_and_warns_of_clips_that_it_must_enlarge(data, tmp_path):
    command = ("train", "inverse", data, "-o", tmp_path, "--start-from", GOLDEN, *TINY, "--size", "48x32", "--batch", 1)
    shutil.copy(GOLDEN / "config.json", tmp_path)  # refused just after, which spares the training
    said = CliRunner().invoke(app, list(map(str, command))).stderr
    assert "Apache-2.0" in said and f"{data} is 32x32" in said


def test_released_checkpoints_are_neither_adopted_nor_taken_for_wan(data, tmp_path):
    shutil.copy(GOLDEN / RENDERER_FILES["inverse"], tmp_path)
    assert "already holds weights" in refused("train", "forward", data, "-o", tmp_path, *SCRATCH, "--steps", 1)
    assert "replate models pull" in refused("train", "inverse", data, "-o", tmp_path / "own", "--start-from", tmp_path)


def test_a_vae_stays_as_its_renderers_learnt_it(tmp_path):
    data, output = sliding_squares(tmp_path / "data", scenes=1), tmp_path / "own"
    coder = ("train", "vae", data, "-o", output, "--size", "32x32", "--base", 4, "--steps")
    renderer = ("train", "inverse", data, "-o", output, "--start-from", "scratch", *SCRATCH[4:], "--steps", 1)
    replate(*coder, 1)
    with FileLock(output / "training/vae/.lock"):
        assert "still writing" in refused(*renderer)
    found(output, origins.Scratch(output / "vae.safetensors", 32, 1), None, None)
    with pytest.raises(ReplateError, match="begun with --start-from scratch"):
        found(output, origins.Existing(GOLDEN), None, None)
    replate(*coder, 2)
    replate(*renderer)
    trained = WeightsFolder.open(output).digest()
    assert "VAE as it is" in refused(*coder, 3)
    assert "2 steps already" in refused(*coder, 1)
    replate(*coder, 2)
    assert WeightsFolder.open(output).digest() == trained


def test_a_damaged_held_out_clip_or_a_full_disk_leaves_a_checkpoint(tmp_path):
    data, output = sliding_squares(tmp_path / "data", scenes=2), tmp_path / "own"
    (held_out,) = clip_paths(data, "held-out")
    held_out.write_bytes(b"cut short")
    command = ("train", "inverse", data, "-o", output, *SCRATCH, "--steps")
    assert f"{held_out} is damaged" in refused(*command, 1)
    assert len(checkpoint(output, "inverse")["losses"]) == 1
    held_out.unlink()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        message = refused(*command, 2)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "checkpoint.pt" in message and "too large" in message
    assert len(checkpoint(output, "inverse")["losses"]) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--size", "100x64"), "multiples of 16"),
        (("--window", 8), "4n+1"),
        (("--no-type-embedding",), "forward renderer"),
        (("--width", 64), "--start-from scratch"),
        (("--start-from", "scratch", "--lora", 4), "--lora"),
        (("--start-from", "scratch"), "replate train vae"),
        (("--start-from", "nowhere"), "is not a folder"),
        (("--start-from", GOLDEN.parents[1] / "training"), "Wan2.1_VAE.pth"),
    ],
)
def test_wrong_options_are_refused_before_anything_is_written(data, tmp_path, options, cause):
    assert cause in refused("train", "inverse", data, "-o", tmp_path / "own", *options)
    assert not (tmp_path / "own").exists()


def test_full_size_training_on_a_cpu_is_refused(data, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    full = ("--start-from", GOLDEN, "--size", "832x480", "--window", 49)
    assert "needs a CUDA GPU" in refused("train", "inverse", data, "-o", tmp_path / "own", *full)
