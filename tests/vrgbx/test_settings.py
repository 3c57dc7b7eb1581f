import subprocess
import sys

import pytest
import torch
from hypothesis import HealthCheck, given
from hypothesis import settings as profile
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from replate.engines.vrgbx.chosen import choose_weights, chosen_weights
from replate.engines.vrgbx.settings import work_size
from replate.errors import ReplateError, UsageError
from vrgbx.golden import GOLDEN, edit_config, settings_for

INVERSE_FILE, FORWARD_FILE = "vrgbx_inverse_renderer.safetensors", "vrgbx_forward_renderer.safetensors"
TENSOR_FILES = [INVERSE_FILE, FORWARD_FILE, "vae.safetensors", "prompts.safetensors"]


def refusal(weights):
    with pytest.raises(ReplateError) as caught:
        settings_for(weights, directions=("inverse", "forward"))
    assert "\n" not in str(caught.value)
    return str(caught.value)


def rewrite(path, change):
    save_file({name: tensor.clone() for name, tensor in change(load_file(path)).items()}, path)


def test_defaults_come_from_the_config():
    settings = settings_for(plate_size=(800, 480))
    assert (settings.work_size, settings.window, settings.steps, settings.licence) == ((80, 48), 13, 6, "Apache-2.0")
    assert settings.redraws


def test_settling_does_not_import_diffusers():
    code = (
        "import sys, pathlib; from replate import engines; "
        "engines.choose('vrgbx', engines.EngineRequest(pathlib.Path(sys.argv[1]), (80, 48))); "
        "assert 'diffusers' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, GOLDEN], check=True)


@pytest.mark.parametrize(
    ("plate", "expected"),
    [
        ((832, 480), (832, 480)),
        ((1920, 1080), (832, 480)),
        ((1080, 1920), (480, 832)),
        ((4096, 1716), (976, 416)),
        ((1440, 1080), (736, 544)),
        ((1, 1), (624, 624)),
        ((30000, 1), (4096, 16)),
    ],
)
def test_work_size(plate, expected):
    assert work_size(plate, (832, 480)) == expected


@profile(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(1000, 4000), st.integers(1000, 4000))
def test_work_size_keeps_the_area_and_the_aspect(width, height):
    size = work_size((width, height), (832, 480))
    assert size[0] % 16 == size[1] % 16 == 0
    assert size[0] * size[1] == pytest.approx(832 * 480, rel=0.04)
    assert size[0] / size[1] == pytest.approx(width / height, rel=0.045)


def test_a_given_work_size_must_be_a_multiple_of_16():
    assert settings_for(work_size=(32, 160)).work_size == (32, 160)
    with pytest.raises(UsageError, match=r"640x350.*such as 640x352"):
        settings_for(work_size=(640, 350))


def test_weights_come_from_the_request_or_else_the_choice(weights):
    assert "replate models use vrgbx" in refusal(None)
    choose_weights(weights)
    assert (settings_for(None).weights, settings_for(GOLDEN).weights) == (str(weights), str(GOLDEN))


@pytest.mark.parametrize(("text", "cause"), [('{"format": 2}', "newer"), ("{", "damaged"), ("[]", "damaged")])
def test_a_bad_record_of_the_choice_is_named(home, text, cause):
    home.mkdir()
    (home / "chosen_weights.json").write_text(text)
    with pytest.raises(ReplateError, match=rf"chosen_weights\.json .*{cause}"):
        chosen_weights()


def test_the_digest_follows_the_contents_and_not_the_place(weights):
    digests = [settings_for(weights).weights_digest]
    assert digests[0] == settings_for(GOLDEN).weights_digest
    for file in TENSOR_FILES:
        rewrite(weights / file, lambda tensors: {name: tensor * 2 for name, tensor in tensors.items()})
        digests.append(settings_for(weights).weights_digest)
    edit_config(weights, guidance=3)
    assert len({*digests, settings_for(weights).weights_digest}) == 6


@pytest.mark.parametrize("file", TENSOR_FILES)
def test_a_cut_missing_or_foreign_file_is_refused_by_name(weights, file):
    path = weights / file
    whole = path.read_bytes()
    for spoilt in (whole[:-1], whole[:100], b"", b"version https://git-lfs.github.com/spec/v1\n"):
        path.write_bytes(spoilt)
        assert refusal(weights).startswith(f"{path} is cut short")
    save_file({"conv_in.weight": torch.zeros(4, 4)}, path)
    assert refusal(weights).startswith(f"{path} is not ")
    path.unlink()
    assert refusal(weights).startswith(f"{path} is missing")


def test_swapped_renderers_are_refused_by_name(weights):
    (weights / INVERSE_FILE).write_bytes((GOLDEN / FORWARD_FILE).read_bytes())
    (weights / FORWARD_FILE).write_bytes((GOLDEN / INVERSE_FILE).read_bytes())
    assert refusal(weights).startswith(f"{weights / INVERSE_FILE} holds the forward renderer")


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"patch_embedding.weight": torch.zeros(96, 16, 1, 2, 2)}, "patch_embedding.weight is (96, 16, 1, 2, 2)"),
        ({"blocks.1.norm3.bias": None}, "blocks.1.norm3.bias is missing"),
        ({"img_emb.proj.0.weight": torch.zeros(4)}, "'img_emb.proj.0.weight' does not belong"),
        ({"head.head.weight": torch.zeros(64, 96, dtype=torch.int8)}, "quantised"),
    ],
)
def test_a_near_relative_is_refused_with_the_tensor_that_differs(weights, changed, cause):
    rewrite(weights / INVERSE_FILE, lambda tensors: {k: v for k, v in (tensors | changed).items() if v is not None})
    assert cause in refusal(weights)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"format": 2, "window": "new"}, "upgrade replate"),
        ({"window": 48}, "window: must be 4n+1"),
        ({"work_size": [80, 50]}, "work_size"),
        ({"num_heads": 5}, "5 heads"),
        ({"dtype": "int4"}, "dtype"),
        ({"guidance": float("nan")}, "guidance"),
    ],
)
def test_a_bad_config_is_refused_by_field(weights, fields, cause):
    edit_config(weights, **fields)
    assert "config.json" in refusal(weights)
    assert cause in refusal(weights)


def test_what_is_not_a_weights_folder(weights):
    assert "not a folder" in refusal(weights / INVERSE_FILE)
    for text in ("{", "[]"):
        (weights / "config.json").write_text(text)
        assert "config.json is not" in refusal(weights)
    (weights / "config.json").unlink()
    assert "--from DIR" in refusal(weights)
