import os
import socket
import subprocess
import sys

import pytest
import torch
from safetensors.torch import save_file
from transformers import Dinov2Config, Dinov2Model

from replate import srgb
from replate.engines.lite import settings, weights
from replate.engines.lite.backbone import load_backbone
from replate.engines.lite.decomposer import Decomposer
from replate.engines.lite.network import Network, load_network
from replate.engines.protocol import EngineRequest
from replate.errors import ReplateError
from replate.passes import PASSES
from replate.pipeline.windows import PassGrid

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def decompose():
    decomposer = Decomposer(None, CPU)
    return lambda pictures, on_progress=lambda fraction: None: decomposer(pictures, on_progress)


@pytest.mark.parametrize("size", [(14, 14), (14, 70), (56, 28)])
def test_any_size_gives_four_passes_that_do_not_depend_on_the_window(decompose, size):
    pictures = torch.rand(3, 3, *size, generator=torch.Generator().manual_seed(0))
    pictures[0], pictures[1] = 0, 1
    progress = []
    passes = decompose(pictures, progress.append)
    decompose(pictures / 2 + 0.1)  # so that no frame is remembered
    alone = decompose(pictures[2:])
    assert progress == [1 / 3, 2 / 3, 1]
    for name in PASSES:
        assert passes[name].shape == pictures.shape and passes[name].dtype == torch.float32
        assert passes[name].min() >= 0 and (name == "irradiance" or passes[name].max() <= 1)
        assert torch.equal(passes[name][2:], alone[name])
    assert torch.allclose((2 * passes["normal"] - 1).norm(dim=1), torch.tensor(1.0), atol=1e-3)


def test_the_frames_that_two_windows_share_are_run_once(decompose, monkeypatch):
    runs, both_ways = [], Network.both_ways
    monkeypatch.setattr(Network, "both_ways", lambda *given: runs.append(1) or both_ways(*given))
    pictures, grid = torch.rand(20, 3, 14, 14), PassGrid(range(20), settings.WINDOW)
    first, second = (decompose(pictures[list(grid.window(number))]) for number in (0, 1))
    assert len(runs) == 20
    assert torch.equal(first["normal"][-grid.overlap :], second["normal"][: grid.overlap])


@torch.no_grad()
def test_attending_head_by_head_gives_the_stock_models_tokens(tmp_path):
    torch.manual_seed(0)
    model = Dinov2Model(Dinov2Config(hidden_size=24, num_hidden_layers=2, num_attention_heads=2, image_size=56)).eval()
    for parameter in model.parameters():
        parameter.add_(0.2 * torch.randn_like(parameter))
    model.save_pretrained(tmp_path)
    pictures = torch.randn(2, 3, 42, 84)
    expected = model(pictures, output_hidden_states=True).hidden_states
    got = load_backbone(tmp_path)(pictures, output_hidden_states=True).hidden_states
    torch.testing.assert_close(got, expected, atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_a_frozen_network_gives_the_same_passes():
    network, picture = load_network(weights.head_path(), weights.ensure_backbone()), torch.rand(1, 3, 28, 42)
    before = network(picture)
    network.freeze()
    torch.testing.assert_close(network(picture), before)


@pytest.mark.parametrize("wide_area", [168 * 280, 126 * 210], ids=["one size", "two sizes"])
def test_the_shipped_head_separates_a_lit_ball_from_its_colour(decompose, monkeypatch, wide_area):
    monkeypatch.setattr("replate.engines.lite.network.WIDE_AREA", wide_area)
    y, x = torch.meshgrid(torch.linspace(1.5, -1.5, 168), torch.linspace(-2.5, 2.5, 280), indexing="ij")
    ball, inner = x**2 + y**2 < 1, x**2 + y**2 < 0.8
    normal = torch.stack([x, y, (1 - x**2 - y**2).clamp(min=0).sqrt()])
    light = 0.12 + (normal * torch.tensor([-0.55, 0.6, 0.55])[:, None, None]).sum(0).clamp(min=0)
    backdrop = 0.3 - 0.2 * torch.exp(-((x - 0.4) ** 2) - 12 * (y + 1) ** 2)
    picture = srgb.encode(torch.where(ball, torch.tensor([0.6, 0.25, 0.12])[:, None, None] * light, backdrop))
    passes = {name: values[0] for name, values in decompose(picture[None]).items()}

    assert ((2 * passes["normal"] - 1) * normal).sum(0)[inner].mean() > 0.85  # facing the camera scores 0.76
    assert passes["albedo"][0][inner].log().std() < 0.5 * picture[0][inner].log().std()
    rebuilt = srgb.encode(srgb.decode(passes["albedo"]) * srgb.decode(passes["irradiance"]))
    assert (rebuilt - picture).abs().mean() < 0.06


@pytest.mark.parametrize(
    ("plate", "size"), [((96, 54), (448, 252)), ((640, 360), (574, 322)), ((3840, 2160), (672, 378))]
)
def test_a_larger_plate_is_seen_more_closely(plate, size):
    assert settings.settle(EngineRequest(None, plate)).work_size == size


def test_the_shipped_head_is_small():
    assert weights.head_path().stat().st_size < 15e6


def test_a_folder_without_a_head_is_refused(tmp_path):
    with pytest.raises(ReplateError, match="replate train lite"):
        Decomposer(tmp_path, CPU)


def test_a_damaged_or_newer_head_is_refused(tmp_path):
    head = tmp_path / weights.HEAD_FILE
    head.write_bytes(weights.head_path().read_bytes()[:100_000])
    with pytest.raises(ReplateError, match="damaged"):
        Decomposer(tmp_path, CPU)
    save_file({"x": torch.zeros(1)}, head, {"version": "2"})
    with pytest.raises(ReplateError, match="newer replate"):
        Decomposer(tmp_path, CPU)


def test_a_named_backbone_folder_is_checked(tmp_path, monkeypatch):
    monkeypatch.setenv(weights.BACKBONE_VARIABLE, str(tmp_path))
    (tmp_path / "config.json").write_text("{")
    assert not weights.has_backbone()
    with pytest.raises(ReplateError, match=r"no model\.safetensors"):
        Decomposer(None, CPU)
    (tmp_path / "model.safetensors").write_text("cut short")
    with pytest.raises(ReplateError, match="damaged"):
        Decomposer(None, CPU)


def test_another_backbone_is_another_cache_key(tmp_path, monkeypatch):
    digests = {settings._weights_digest(None)}
    monkeypatch.setenv(weights.BACKBONE_VARIABLE, str(tmp_path))
    for contents in ("one", "another"):
        for name in weights.BACKBONE_FILES:
            (tmp_path / name).write_text(contents)
        digests.add(settings._weights_digest(None))
    assert len(digests) == 3


def test_a_hub_out_of_reach_gives_one_line_and_loads_no_torch(tmp_path):
    script = """
import sys
from replate.engines.lite.weights import ReplateError, ensure_backbone
try:
    ensure_backbone()
except ReplateError as error:
    print(error, "torch" in sys.modules)
"""
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path)}
        env = os.environ | hub | {weights.BACKBONE_VARIABLE: "", "no_proxy": "127.0.0.1"}
        done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert done.stderr == ""
    (line,) = done.stdout.splitlines()
    assert "cannot download" in line and weights.BACKBONE_VARIABLE in line and line.endswith("False")
