"""Full-size checkpoints, precision, and the shortcuts that must not change the result."""

import csv
import json
import math
from collections import defaultdict

import pytest
import torch
from safetensors.torch import load_file

from replate.engines.vrgbx import release
from replate.engines.vrgbx.folder import RENDERER_FILES, WeightsFolder
from replate.engines.vrgbx.layout import RendererSizes, prompt_shapes
from replate.engines.vrgbx.memory import Residence, renderer_elements, vae_elements
from replate.engines.vrgbx.renderer import FOLDED_COUNT, fold_prompt, fuse_projections, load_renderer, velocity
from replate.engines.vrgbx.vae import load_vae
from replate.errors import ReplateError
from vrgbx.golden import GOLDEN, INVERSE, assert_matches, settings_for

GIB = 2**30


@pytest.fixture(scope="module")
def released():
    files = defaultdict(dict)
    with (GOLDEN / "released_shapes.tsv").open() as table:
        for row in csv.DictReader(table, delimiter="\t"):
            files[row["file"]][row["tensor"]] = tuple(map(int, row["shape"].split("x")))
    return files


@pytest.fixture(scope="module")
def full_size(released):
    """The three networks, in shape only."""

    def tensors(file):
        return {name: torch.empty(shape, device="meta") for name, shape in released[file].items()}

    renderers = {role: load_renderer(tensors(file), role, 12, torch.bfloat16) for role, file in RENDERER_FILES.items()}
    for model in renderers.values():
        fuse_projections(model)
    return {**renderers, "vae": load_vae(tensors("Wan2.1_VAE.pth"), torch.bfloat16)}


def write_sparse(path, shapes):
    header, end = {}, 0
    for name, shape in shapes.items():
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [end, end := end + 2 * math.prod(shape)]}
    text = json.dumps(header).encode()
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.truncate(file.tell() + end)


def test_full_size_checkpoints_load_with_no_key_missing_or_unused(released, full_size):
    for role, file in {**RENDERER_FILES, "vae": "Wan2.1_VAE.pth"}.items():
        stored = sum(math.prod(shape) for shape in released[file].values())
        assert sum(parameter.numel() for parameter in full_size[role].parameters()) == stored


def test_a_full_size_folder_passes_the_header_check_but_needs_a_gpu(released, tmp_path, monkeypatch):
    for file, shapes in {**released, "prompts.safetensors": prompt_shapes(4096)}.items():
        write_sparse(tmp_path / file.replace("Wan2.1_VAE.pth", "vae.safetensors"), shapes)
    (tmp_path / "config.json").write_text(release.CONFIG.model_dump_json())
    assert WeightsFolder.open(tmp_path).sizes == RendererSizes(1536, 8960, 30, 4096)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(WeightsFolder, "digest", lambda folder: "6 GB of zeros")
    with pytest.raises(ReplateError, match=r"needs a CUDA GPU.*--engine lite"):
        settings_for(tmp_path, (1920, 1080))
    trial = settings_for(tmp_path, (1920, 1080), steps=2)
    assert (trial.work_size, trial.window, trial.precision) == ((832, 480), 49, "float32")


def test_delicate_parts_stay_out_of_bfloat16(full_size):
    model = full_size["forward"]
    tables = model.rope.freqs_cos, model.scale_shift_table, model.blocks[29].scale_shift_table
    layers = model.condition_embedder.time_embedder.linear_1, model.blocks[0].norm2
    assert {tensor.dtype for tensor in (*tables, *(layer.weight for layer in layers))} == {torch.float32}
    assert not model.rope.freqs_cos.is_meta
    assert model.blocks[0].attn1.to_qkv.weight.dtype == model.patch_embedding.weight.dtype == torch.bfloat16
    assert abs(torch.tensor(math.log(FOLDED_COUNT)).bfloat16().item() - math.log(FOLDED_COUNT)) < 2e-4


@pytest.mark.parametrize(("words", "rows"), [(1, 11), (10, 11), (11, 512)])
@torch.no_grad()
def test_folding_and_fusing_leave_the_velocity_alone(words, rows):
    model = load_renderer(load_file(GOLDEN / RENDERER_FILES["inverse"]), "inverse", 2, torch.float32)
    prompt = torch.zeros(512, 32)
    prompt[:words] = 3 * torch.randn(words, 32, generator=torch.Generator().manual_seed(0))
    inputs = INVERSE["noise"], INVERSE["rgb_latent"], torch.tensor([700.0])
    plain = velocity(model, *inputs, prompt[None])
    fuse_projections(model)
    assert len(fold_prompt(prompt)) == rows
    assert_matches(velocity(model, *inputs, fold_prompt(prompt)[None]), plain, 2e-5)


@pytest.mark.parametrize(("usable", "moves"), [(11 * GIB, 6), (23 * GIB, 3)])
def test_idle_models_leave_a_small_card_and_stay_on_a_large_one(full_size, monkeypatch, usable, moves):
    """A pretend card, with the real models' sizes and the engine's allowances for 49 frames of 832x480."""
    on_card, arrivals = set(), []
    for model in full_size.values():
        monkeypatch.setattr(model, "cpu", lambda model=model: on_card.remove(model))
        monkeypatch.setattr(
            model, "to", lambda _, model=model: (arrivals.append(model not in on_card), on_card.add(model))
        )

    def free(device=None):
        return usable - sum(parameter.nbytes for model in on_card for parameter in model.parameters())

    residence = Residence(torch.device("cuda"), free)
    for role in ("vae", "inverse", "vae", "inverse", "vae", "forward", "vae"):
        working = 2 * (vae_elements(832 * 480, 96) if role == "vae" else renderer_elements((13, 60, 104), 1536))
        residence.admit(full_size[role], working)
        assert full_size[role] in on_card
        assert free() >= working
    assert sum(arrivals) <= moves
