import os
import shutil
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from safetensors.torch import load_file, save_file

from replate.engines.vrgbx.chosen import chosen_weights
from replate.engines.vrgbx.folder import RENDERER_FILES, read_config
from vrgbx.commands import refused, replate, replate_with_hub
from vrgbx.golden import GOLDEN
from vrgbx.stand_ins import RENDERERS, TEXT, WAN, make_release, serving, with_wans_names

PULL = ("models", "pull", "vrgbx")
FILES = {"config.json", "prompts.safetensors", "vae.safetensors", *RENDERER_FILES.values()}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    root = tmp_path_factory.mktemp("release")
    return root, *make_release(root)


@pytest.fixture
def release(original, tmp_path):
    return shutil.copytree(original[0], tmp_path / "release")


@pytest.fixture
def pulled(home):
    return home / "models" / "vrgbx"


@pytest.fixture
def pull_from(release):
    return *PULL, "--from", release, "--accept-licence"


@torch.no_grad()
def assert_complete(folder, original):
    _, encoder, tokenizer = original
    assert {path.name for path in folder.iterdir()} == FILES
    assert len({path.stat().st_mode for path in folder.iterdir()}) == 1
    for file in FILES - {"config.json", "prompts.safetensors"}:
        torch.testing.assert_close(load_file(folder / file), load_file(GOLDEN / file), atol=0, rtol=0)
    prompts = load_file(folder / "prompts.safetensors")
    counts = {"#albedo": 5, "#normal": 4, "#material": 4, "#irradiance": 6, "#rgb": 4, "empty": 1}
    assert {name: int(rows.any(dim=1).sum()) for name, rows in prompts.items()} == counts
    for name, rows in prompts.items():  # the authors pad to 512 tokens and mask the padding
        tokens = tokenizer(name.removeprefix("empty"), padding="max_length", max_length=512, return_tensors="pt")
        expected = encoder(**tokens).last_hidden_state[0] * tokens.attention_mask.T
        torch.testing.assert_close(rows, expected, atol=0.05, rtol=0)


def test_pull_from_a_folder_then_verify_use_and_remove(original, release, pulled, pull_from):
    before = sorted(release.rglob("*"))
    assert "NON-COMMERCIAL" in replate(*pull_from)
    assert_complete(pulled, original)
    assert sorted(release.rglob("*")) == before
    config = read_config(pulled)
    assert (config.licence, config.timestep_dtype, config.num_heads) == ("CC-BY-NC-4.0", "bfloat16", 12)
    assert (config.window, config.work_size, config.steps, config.guidance) == (49, (832, 480), 50, 5)
    assert chosen_weights() is None

    shutil.rmtree(release)  # the text encoder is never needed again
    assert "5 frames of 32x16" in replate("models", "verify", "--length", 5, "--steps", 1, "--work-size", "32x16")
    assert "CC-BY-NC-4.0" in replate("models", "use", "vrgbx")
    assert chosen_weights() == pulled
    assert "Removed" in replate("models", "remove", "vrgbx")
    assert not pulled.exists()
    assert chosen_weights() is None


def test_pull_from_the_authors_own_set_up(original, release, pulled, pull_from):
    torch.save(with_wans_names(original[1]), release / WAN / "models_t5_umt5-xxl-enc-bf16.pth")
    shutil.copytree(release / TEXT / "tokenizer", release / WAN / "google" / "umt5-xxl")
    shutil.rmtree(release / TEXT)
    replate(*pull_from)
    assert_complete(pulled, original)


def test_pull_from_the_hub_goes_on_after_a_failure(original, release, pulled, tmp_path):
    def pull(*options):
        return replate_with_hub(hub, tmp_path / "hf", *PULL, *options)

    with serving(release) as hub:
        declined = pull()
        assert (declined.returncode, hub.fetched) == (1, [])
        assert "CC BY-NC 4.0" in declined.stdout
        assert "--accept-licence" in declined.stderr

        (release / TEXT).rename(release / "away")
        failed = pull("--accept-licence")
        assert failed.returncode == 1
        assert failed.stderr.splitlines()[-1].startswith(f"replate: cannot download {TEXT}")
        assert not pulled.exists()

        (release / "away").rename(release / TEXT)
        finished = pull("--accept-licence")
        assert finished.returncode == 0, finished.stderr
        assert pull().returncode == 0  # nothing is left to fetch
    assert len(hub.fetched) == len(set(hub.fetched))
    assert "diffusion_pytorch_model.safetensors" not in hub.fetched
    assert_complete(pulled, original)
    assert {path for path in pulled.parent.iterdir() if path.is_dir()} == {pulled}


@pytest.mark.parametrize(
    ("file", "named"),
    [
        (f"{RENDERERS}/vrgbx_forward_renderer.safetensors", "vrgbx_forward_renderer.safetensors"),
        (f"{WAN}/Wan2.1_VAE.pth", "Wan2.1_VAE.pth"),
        (f"{TEXT}/text_encoder/model.safetensors", "text_encoder"),
        (f"{TEXT}/text_encoder/config.json", "text_encoder"),
        (f"{TEXT}/tokenizer/tokenizer.json", "tokenizer"),
    ],
)
def test_a_cut_or_missing_file_is_named_and_the_old_weights_stay(release, pulled, pull_from, file, named):
    shutil.copytree(GOLDEN, pulled)
    os.truncate(release / file, (release / file).stat().st_size // 2)
    assert f"{named} is cut short" in refused(*pull_from)
    (release / file).unlink()
    assert named in refused(*pull_from)
    assert read_config(pulled).licence == "Apache-2.0"
    assert {path for path in pulled.parent.iterdir() if path.is_dir()} == {pulled}


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_pickle_that_is_not_the_vae_is_refused_and_never_run(release, pull_from, tmp_path):
    for contents in ({"conv1.weight": Touch(tmp_path / "ran")}, [torch.zeros(1)], {"fc.weight": torch.zeros(1)}):
        torch.save(contents, release / WAN / "Wan2.1_VAE.pth")
        assert "Wan2.1_VAE.pth is " in refused(*pull_from)
    assert not (tmp_path / "ran").exists()


def test_a_text_encoder_that_lacks_a_layer_is_refused(release, pull_from):
    path = release / TEXT / "text_encoder" / "model.safetensors"
    save_file({name: tensor.clone() for name, tensor in load_file(path).items() if ".block.1." not in name}, path)
    assert "text_encoder is not a umT5 encoder (encoder.block.1." in refused(*pull_from)


def test_an_unclear_source_is_refused(release, pull_from):
    assert "replate models use" in refused(*PULL, "--from", GOLDEN, "--accept-licence")
    assert "not a folder" in refused(*PULL, "--from", release / "nowhere", "--accept-licence")
    shutil.copytree(release / RENDERERS, release / "older")
    assert "only one" in refused(*pull_from)


def test_two_commands_do_not_change_the_folder_at_once(pulled, pull_from):
    with FileLock(pulled.with_name(".vrgbx.lock")):
        assert "wait" in refused(*pull_from)
        assert "wait" in refused("models", "remove", "vrgbx")
