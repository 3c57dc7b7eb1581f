import json
import os
import subprocess
from pathlib import Path

import numpy as np
import OpenImageIO as oiio
import pytest
from typer.testing import CliRunner

from replate.cli import app
from replate.errors import ReplateError, UsageError
from replate.training.dataset import Recipe, clip_length, clip_paths, create_or_resume, read_clip

BPY_PYTHON = os.environ.get("REPLATE_BPY_PYTHON")
GUIDE = Path(__file__).parents[2] / "docs" / "datasets.md"
SIZE = "--width=48", "--height=32"
MAP = """
picture = "rgba"
albedo = "base"
diffuse = ["direct", "bounce"]
normal = "N"
normal_space = "world"
roughness = "pbr.G"
metallic = 0
transmission = 0
"""
ONE_SET = 'held_out = []\n[sets]\nroom = "a"'
ALBEDO, LIGHT, GLOW = np.array([0.6, 0.2, 0.1]), 0.5, 0.05
LAYERS = {
    "": ALBEDO * LIGHT + GLOW,
    "base": ALBEDO,
    "direct": ALBEDO * LIGHT * 0.75,
    "bounce": ALBEDO * LIGHT * 0.25,
    "N": (0, 0.6, 0.8),
    "pbr": (0.9, 0.4, 0.1),
}
# The camera looks along the world's -Y, with Z up, so its right is -X. By OpenEXR's rule, +Z is ahead.
WORLD_TO_CAMERA = (-1, 0, 0, 0, 0, 0, -1, 0, 0, 1, 0, 0, 3, 4, 5, 1)
IN_CAMERA = (0, 0.8, 0.6)
TO_ACESCG = np.array([[0.6131, 0.3395, 0.0474], [0.0702, 0.9164, 0.0135], [0.0206, 0.1096, 0.8698]])


def write_exr(path, layers, size=(96, 64), window=None, parts=False, camera=WORLD_TO_CAMERA, **attributes):
    x, y, width, height = window or (0, 0, *size)
    groups = [{name: values} for name, values in layers.items()] if parts else [layers]
    specs = []
    for group in groups:
        spec = oiio.ImageSpec(width, height, 3 * len(group), oiio.FLOAT)
        spec.channelnames = [f"{name}.{c}" if name and not parts else c for name in group for c in "RGB"]
        spec.x, spec.y, spec.full_width, spec.full_height, spec.alpha_channel = x, y, *size, -1
        for name, value in (attributes | ({"name": next(iter(group)) or "main"} if parts else {})).items():
            spec.attribute(name, value)
        if camera:
            spec.attribute("worldToCamera", oiio.TypeMatrix, camera)
        specs.append(spec)
    path.parent.mkdir(parents=True, exist_ok=True)
    output = oiio.ImageOutput.create(str(path))
    assert output.open(str(path), specs)
    for index, group in enumerate(groups):
        assert not index or output.open(str(path), specs[index], "AppendSubimage")
        pixels = np.dstack([np.broadcast_to(each, (height, width, 3)) for each in group.values()])
        assert output.write_image(np.ascontiguousarray(pixels, np.float32))
    output.close()


def write_shot(folder, frames=1, layers=LAYERS, **options):
    """Roughness counts the frames, in 8-bit steps."""
    for index in range(frames):
        counted = {"pbr": (0.9, (100 + index) / 255, 0.1)} if "pbr" in layers else {}
        write_exr(folder / f"beauty.{1001 + index}.exr", layers | counted, **options)


def run_import(folder, text, *options):
    (folder / "show.toml").write_text(text, encoding="utf-8")
    words = ["dataset", str(folder / "data"), "--import", str(folder / "show.toml"), *SIZE, *options]
    return CliRunner().invoke(app, words, catch_exceptions=False)


def only_clip(folder):
    (path,) = clip_paths(folder / "data", "train")
    return read_clip(path)


def picture_of(clip):
    return clip["albedo"] * clip["irradiance"] * (1 - clip["material"][:, 1:]).prod(1, keepdims=True) + clip["residual"]


def assert_flat(values, expected, within=0.01):
    np.testing.assert_allclose(np.moveaxis(values, -3, -1) - expected, 0, atol=within)


def frames_in(path):
    return (read_clip(path)["material"][:, 0, 0, 0] * 255 - 100).round().astype(int).tolist()


@pytest.mark.skipif(not BPY_PYTHON, reason="set REPLATE_BPY_PYTHON to a Python with bpy")
def test_a_cycles_render_set_up_by_the_guide_gives_its_true_passes(tmp_path):
    script = Path(__file__).with_name("render_shot.py")
    subprocess.run([BPY_PYTHON, script, tmp_path / "a", GUIDE], check=True, capture_output=True, timeout=120)
    run_import(tmp_path, f'preset = "cycles"\n{ONE_SET}')
    clip = only_clip(tmp_path)
    paint, gold = ({name: values[..., side] for name, values in clip.items()} for side in (slice(12), slice(36, 48)))
    for normal, tilt, turn in zip(clip["normal"], np.radians([30, 50]), np.radians([0, 5]), strict=True):
        assert_flat(normal, (-np.sin(turn), np.sin(tilt) * np.cos(turn), np.cos(tilt) * np.cos(turn)))
    assert_flat(paint["albedo"], (0.58, 0.19, 0.1), 0.02)
    assert_flat(gold["albedo"], (0.9, 0.7, 0.3), 0.03)
    assert_flat(paint["material"], (0.8, 0, 0))
    assert_flat(gold["material"], (0.3, 1, 0))
    assert paint["irradiance"].mean((0, 2, 3)) == pytest.approx([1, 1, 1], abs=0.03)
    assert not gold["irradiance"].any()
    assert picture_of(gold).mean((0, 2, 3)) == pytest.approx([0.9, 0.7, 0.3], abs=0.03)
    assert picture_of(paint).mean((0, 2, 3)) == pytest.approx([0.61, 0.23, 0.13], abs=0.03)


ACESCG = LAYERS | {name: TO_ACESCG @ LAYERS[name] for name in ("", "base", "direct", "bounce")}
BRIGHT = LAYERS | {name: LAYERS[name] * 2**20 for name in ("", "direct", "bounce")}
UNMIRRORED = (-1, 0, 0, 0, 0, 0, 1, 0, 0, 1, 0, 0, 3, 4, 5, 1)


@pytest.mark.parametrize(
    ("shot", "text"),
    [
        ({}, MAP),
        ({"parts": True}, MAP.replace("metallic = 0", 'metallic = "0.0"')),
        ({"window": (-8, -8, 120, 90)}, "\ufeff" + MAP.replace("\n", "\r\n").replace('"base"', '" BASE "')),
        ({"layers": ACESCG, "colorInteropID": "lin_ap1_scene"}, MAP),
        ({"layers": ACESCG}, MAP + 'colorspace = "ACEScg"\n'),
        ({"layers": BRIGHT}, MAP),
        ({"camera": UNMIRRORED}, MAP),
        ({"layers": LAYERS | {"N": IN_CAMERA}, "camera": None}, MAP.replace('"world"', '"camera"')),
        ({"layers": LAYERS | {"N": (0, 0.8, -0.6)}}, MAP.replace('"world"', '"camera-left-handed"')),
    ],
)
def test_one_surface_imports_alike_however_it_was_saved(tmp_path, shot, text):
    write_shot(tmp_path / "a", **shot)
    run_import(tmp_path, text + ONE_SET)
    clip = only_clip(tmp_path)
    assert_flat(clip["albedo"], ALBEDO)
    assert_flat(clip["normal"], IN_CAMERA)
    assert_flat(clip["material"], (100 / 255, 0, 0))
    assert_flat(clip["irradiance"], LIGHT)
    assert_flat(picture_of(clip), LAYERS[""], 0.001)


def test_a_camera_file_beats_the_header(tmp_path):
    write_shot(tmp_path / "a")
    rolled = [[0, -2, 0, 7], [2, 0, 0, 8], [0, 0, 2, 9], [0, 0, 0, 1]]
    (tmp_path / "a" / "beauty.camera.json").write_text(json.dumps({"1001": rolled}))
    run_import(tmp_path, MAP + ONE_SET)
    assert_flat(only_clip(tmp_path)["normal"], (0.6, 0, 0.8))
    (tmp_path / "other.json").write_text(json.dumps({"1001": np.eye(4).tolist()}))
    run_import(tmp_path, MAP + ONE_SET.replace('"a"', '{frames = "a", camera = "other.json"}'))
    assert_flat(only_clip(tmp_path)["normal"], LAYERS["N"])


def test_windows_and_pixel_aspect_keep_things_in_their_place(tmp_path):
    """Unsqueezed it is 192x64, whose middle 96 are kept: stored columns 24 to 72."""
    write_shot(tmp_path / "a", window=(36, 16, 24, 48), PixelAspectRatio=2.0)
    run_import(tmp_path, MAP + ONE_SET)
    clip, inside = only_clip(tmp_path), np.zeros((32, 48), bool)
    inside[8:, 12:36] = True
    assert np.array_equal(np.linalg.norm(clip["normal"][0], axis=0) > 0.5, inside)
    assert np.array_equal(picture_of(clip)[0, 0] > 0, inside)


def test_an_edge_against_the_sky_is_surface_or_sky_and_never_a_darker_surface(tmp_path):
    cover = np.array([0] * 20 + [0.2, 0.7] + [1] * 26)[:, None]
    layers = {name: cover * values for name, values in LAYERS.items()}
    write_exr(tmp_path / "a" / "beauty.1001.exr", layers | {"": layers[""] + 1 - cover}, size=(48, 32))
    run_import(tmp_path, MAP + ONE_SET)
    clip = only_clip(tmp_path)
    assert_flat(clip["albedo"], (cover > 0.5) * ALBEDO)
    assert_flat(clip["normal"], (cover > 0.5) * IN_CAMERA)
    assert_flat(clip["material"], (cover > 0.5) * (0.4, 0, 0))
    assert_flat(picture_of(clip), layers[""] + 1 - cover, 0.001)


def test_nan_and_fireflies_in_the_light_do_not_reach_the_picture(tmp_path):
    direct = np.tile(LAYERS["direct"], (64, 96, 1))
    direct[5, 5], direct[9, 9, 1], direct[30, 30] = np.nan, np.inf, 500
    write_shot(tmp_path / "a", layers=LAYERS | {"direct": direct})
    assert "beauty.1001.exr had the most pixels of it, 2" in run_import(tmp_path, MAP + ONE_SET).stderr
    clip = only_clip(tmp_path)
    assert_flat(picture_of(clip), LAYERS[""], 0.001)
    assert clip["residual"].min() >= 0 and clip["irradiance"].max() < 1.1


def test_shots_are_cut_into_clips_and_a_set_stays_on_its_side_as_the_show_grows(tmp_path):
    for name, frames, size in (("k[1] 010", 10, (96, 64)), ("k[1] 020", 2, (64, 64)), ("s", 5, (200, 50))):
        write_shot(tmp_path / name, frames, size=size)
    sets, data = '[sets]\nkitchen = "k[1] *"\nstreet = "s/beauty.%04d.exr"\n', tmp_path / "data"
    assert "held out: street" in run_import(tmp_path, MAP + sets, "--frames=4", "--dry-run").stdout
    assert not data.exists()
    run_import(tmp_path, MAP + sets, "--frames=4")
    trained, held_out = clip_paths(data, "train"), clip_paths(data, "held-out")
    assert list(map(frames_in, trained)) == [[0, 1, 2, 3], [3, 4, 5, 6], [6, 7, 8, 9], [0, 1]]
    assert list(map(clip_length, trained + held_out)) == [4, 4, 4, 2, 4]
    assert {read_clip(path)["albedo"].shape[1:] for path in trained + held_out} == {(3, 32, 48)}

    trained[1].unlink()
    write_shot(tmp_path / "s2", 1)
    write_shot(tmp_path / "attic", 1)
    write_shot(tmp_path / "k[1] 020", 3)
    sets = '[sets]\nstreet = ["s2", "s"]\nattic = "attic"\nkitchen = "k[1] *"\n'
    assert "gained 9 frames" in run_import(tmp_path, MAP + sets, "--frames=4").stdout
    assert list(map(clip_length, clip_paths(data, "train"))) == [4, 4, 4, 3, 1]
    assert [path.parent for path in clip_paths(data, "held-out")] == [held_out[0].parent] * 2

    result = run_import(tmp_path, MAP + '[sets]\nattic = "attic"', "--frames=4")
    assert "gained 0 frames" in result.stdout and result.stderr.count("is kept") == 4
    with pytest.raises(ReplateError, match="cannot change sides"):
        run_import(tmp_path, f'{MAP}held_out = "kitchen"\n{sets}', "--frames=4")
    with pytest.raises(ReplateError, match="was imported in the set street"):
        run_import(tmp_path, MAP + '[sets]\nroad = "s"', "--frames=4")
    with pytest.raises(ReplateError, match="begun with frames 4"):
        run_import(tmp_path, MAP + sets)


def test_the_view_layer_must_be_named_only_if_several_have_the_passes(tmp_path):
    layers = {f"{view}.{name or 'rgba'}": values for view in ("bg", "fg.001") for name, values in LAYERS.items()}
    write_shot(tmp_path / "a", layers=layers | {"fg.001.base": ALBEDO / 2})
    with pytest.raises(ReplateError, match=r"several view layers \(bg, fg.001\)"):
        run_import(tmp_path, MAP + ONE_SET)
    run_import(tmp_path, f'{MAP}view_layer = "fg.001"\n{ONE_SET}')
    assert_flat(only_clip(tmp_path)["albedo"], ALBEDO / 2)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"pbr.G"', '"rough"', r"frame 1001\) has no rough .* roughness = 0.5. Its layers: .*base"),
        ("metallic = 0", "metalic = 0", "metalic is not a key .* write metallic"),
        ("metallic = 0", "metallic = 50", "metallic must be .* from 0 to 1"),
        ('normal_space = "world"', "", "normal_space is missing"),
        ('"world"', '"camera-left-handed"', "face away"),
        ('"N"', '"pbr.G"', "three channels"),
        ("diffuse =", "irradiance = 'direct'\ndiffuse =", "either irradiance"),
        ("held_out = []", "", "the only set"),
        ("held_out = []", 'held_out = "rom"', "not under"),
        ("held_out = []", "version = 2", "upgrade"),
        ("held_out = []", 'preset = "eevee"', "no preset"),
        ("held_out = []", 'held_out = []\ncolorspace = "aces?"', "colorspace in the channel map"),
        ('room = "a"', 'room = "a"\ncolorspace = "ACEScg"', "move it above"),
        ('room = "a"', 'room = "a"\nhall = "a/beauty.####.exr"', "in the sets room and hall"),
        ('"a"', '"D:\\shots"', "single ones"),
        ('"a"', '"b*"', "no folder matches"),
        ('"a"', "[]", "must list shots"),
    ],
)
def test_a_wrong_map_is_refused_before_anything_is_written(tmp_path, old, new, message):
    write_shot(tmp_path / "a")
    with pytest.raises(ReplateError, match=message):
        run_import(tmp_path, (MAP + ONE_SET).replace(old, new))
    assert not (tmp_path / "data").exists()


def camera_file(matrices):
    return lambda path: path.with_name("beauty.camera.json").write_text(json.dumps(matrices))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (Path.unlink, "missing frame 1002"),
        (lambda path: path.write_bytes(path.read_bytes()[:-40]), "frame 1002"),
        (lambda path: write_exr(path, LAYERS, size=(64, 64)), r"1002\) changes size"),
        (lambda path: write_exr(path, LAYERS, camera=None), r"1002\) has world-space .*beauty\.camera\.json"),
        (lambda path: write_exr(path, LAYERS | {"N": (0.5, 0.5, 1)}), "unit vectors"),
        (lambda path: write_exr(path, LAYERS | {"N": (0, 0, 0)}), "is empty"),
        (camera_file({"1001": np.eye(4).tolist()}), "has no frame 1002"),
        (camera_file({"1001": np.reshape(UNMIRRORED, (4, 4)).tolist()}), "position in the last column"),
        (camera_file({"1001": np.diag([0, 1, 1, 1]).tolist()}), "right angles"),
        (camera_file([1, 2]), "not a camera file"),
    ],
)
def test_a_wrong_frame_or_camera_is_refused_before_anything_is_written(tmp_path, spoil, message):
    write_shot(tmp_path / "a", 3)
    spoil(tmp_path / "a" / "beauty.1002.exr")
    with pytest.raises(ReplateError, match=message):
        run_import(tmp_path, MAP + ONE_SET)
    assert not (tmp_path / "data").exists()


def test_generated_scenes_and_their_options_do_not_mix_with_an_import(tmp_path):
    with pytest.raises(UsageError, match="--scenes"):
        run_import(tmp_path, MAP + ONE_SET, "--scenes=3")
    create_or_resume(tmp_path / "data", Recipe(1, 48, 32, 4, 5, 49))
    with pytest.raises(ReplateError, match="holds generated scenes"):
        run_import(tmp_path, MAP + ONE_SET)
