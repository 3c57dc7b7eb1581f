import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from media.samples import first_frame, flat, icc_profile, noise, refusal, write_image
from replate import srgb
from replate.media import Layer, colour_config_name, convert, open_clip, rec709, write_frame

AP1_RED_IN_REC709 = (1.70505, -0.13026, -0.02400)
AP1 = (0.713, 0.293, 0.165, 0.83, 0.128, 0.044, 0.32168, 0.33767)
XYZ = (1, 0, 0, 1, 0, 0, 1 / 3, 1 / 3)
SRGB_D50 = ((0.43607, 0.22249, 0.01392), (0.38515, 0.71687, 0.09708), (0.14307, 0.06061, 0.71410))
ADOBE_D50 = ((0.60974, 0.31111, 0.01947), (0.20528, 0.62567, 0.06087), (0.14919, 0.06322, 0.74457))
PROPHOTO_D50 = ((0.79767, 0.28804, 0), (0.13519, 0.71188, 0), (0.03134, 0.00009, 0.82491))
CURVES_ONLY_CONFIG = """ocio_profile_version: 1
roles: {scene_linear: house, default: house}
displays: {default: [!<View> {name: plain, colorspace: house}]}
colorspaces:
  - !<ColorSpace> {name: house}
  - !<ColorSpace> {name: squared, to_reference: !<ExponentTransform> {value: [2, 2, 2, 1]}}
"""


def chromaticities(values):
    return {"chromaticities": ("float[8]", values)}


def in_rec709(source, **options):
    clip = open_clip(source, **options)
    return convert(clip.read(clip.frames[0]).rgb, clip.space, rec709())[0, 0]


@pytest.mark.parametrize(
    ("name", "kind", "bits", "needs_float"),
    [
        ("a.png", "uint8", 8, False),
        ("a.png", "uint16", 16, True),
        ("a.tif", "uint16", 16, True),
        ("a.dpx", "uint16", 10, False),
        ("a.tga", "uint8", 8, False),
    ],
)
def test_integer_files_are_srgb(tmp_path, name, kind, bits, needs_float):
    codes = np.rint(noise() * (2**bits - 1)) / (2**bits - 1)
    clip = open_clip(write_image(tmp_path / name, codes, kind, attributes={"oiio:BitsPerSample": bits}))
    rgb = clip.read(1).rgb
    assert rgb.dtype == np.float32 and rgb.flags.c_contiguous
    assert_allclose(rgb, srgb.decode(codes), atol=4e-5)
    assert (clip.bits, clip.needs_float, clip.lossy, clip.space.display_referred) == (bits, needs_float, False, True)
    assert clip.space.name == rec709().name


def test_an_untagged_exr_is_rec709_and_keeps_its_range(tmp_path):
    patches = np.float32([[[1, 0, 0], [0.18] * 3, [8] * 3, [-0.1] * 3]])
    clip = open_clip(write_image(tmp_path / "a.exr", patches, "float"))
    assert_array_equal(clip.read(1).rgb, patches)
    assert clip.space == rec709() and clip.bits is None and clip.needs_float
    assert pickle.loads(pickle.dumps(clip.space)) == clip.space


@pytest.mark.parametrize(
    ("attributes", "colorspace"),
    [
        ({"colorInteropID": "lin_ap1_scene"}, None),
        (chromaticities(AP1), None),
        ({}, "acescg"),
        ({}, "scene_linear"),
        ({}, "ACES - ACEScg"),
        ({"colorInteropID": "lin_rec709_scene"}, "ACEScg"),
    ],
)
def test_an_acescg_plate_keeps_its_space(tmp_path, attributes, colorspace):
    source = write_image(tmp_path / "a.exr", flat(1, 0, 0), attributes=attributes)
    assert open_clip(source, colorspace=colorspace).space.name == "ACEScg"
    assert_array_equal(first_frame(source, colorspace=colorspace).rgb, flat(1, 0, 0))
    assert_allclose(in_rec709(source, colorspace=colorspace), AP1_RED_IN_REC709, atol=1e-4)


def test_other_chromaticities_are_converted_without_adapting_white(tmp_path):
    source = write_image(tmp_path / "a.exr", flat(0.95046, 1, 1.08906), "float", attributes=chromaticities(XYZ))
    assert_allclose(in_rec709(source), 1, atol=1e-4)


@pytest.mark.parametrize(
    "name", ["linear", "ACES2065-1", "lin_rec2020", "Linear ARRI Wide Gamut 4", "chromaticities:1,0,0,1,0,0,0.3,0.3"]
)
def test_a_written_space_comes_back_by_its_tag_and_by_its_name(tmp_path, name):
    source = write_image(tmp_path / "a.exr", noise())
    space = open_clip(source, colorspace=name).space
    write_frame(tmp_path / "b.exr", {"albedo": Layer(noise(), space)}, None)
    pixels = noise()
    for again in (open_clip(str(tmp_path / "b.exr")), open_clip(source, colorspace=space.name)):
        assert convert(pixels, again.space, space) is pixels


@pytest.mark.parametrize(
    ("name", "grey_code", "linear_name"),
    [
        ("ACEScct", 0.4135884, "ACEScg"),
        ("ARRI LogC3 (EI800)", 0.391007, "ACEScg"),
        ("slog3_sgamut3cine", 420 / 1023, "ACEScg"),
        ("Cineon", 0.45732, "Linear Rec.709 (sRGB)"),
    ],
)
def test_log_grey_is_eighteen_percent(tmp_path, name, grey_code, linear_name):
    clip = open_clip(write_image(tmp_path / "a.dpx", flat(*[grey_code] * 3), "uint16"), colorspace=name)
    assert_allclose(clip.read(1).rgb, 0.18, rtol=2e-3)
    assert clip.space.name == linear_name and not clip.space.display_referred and not clip.warnings


def test_dpx_transfer_decides(tmp_path):
    def dpx(transfer, **attributes):
        attributes["dpx:Transfer"] = transfer
        return write_image(tmp_path / "a.dpx", flat(*[685 / 1023] * 3), "uint16", attributes=attributes)

    assert_allclose(first_frame(dpx("Printing density")).rgb, 1, atol=1e-3)
    assert "--colorspace" in refusal(open_clip, dpx("Logarithmic"))
    assert "--colorspace" in open_clip(dpx("User defined")).warnings[0]
    assert_allclose(first_frame(dpx("Linear")).rgb, 685 / 1023, atol=1e-3)
    assert open_clip(dpx("Linear", Software="Lavc61.3.100")).space.display_referred


@pytest.mark.parametrize("name", ["nonsense", "chromaticities:1,2", "chromaticities:0,0,0,0,0,0,0,0"])
def test_an_unknown_space_is_named(tmp_path, name):
    assert name in refusal(open_clip, write_image(tmp_path / "a.exr", noise()), colorspace=name)


def test_png_gamma_of_two_point_two_means_srgb(tmp_path):
    tagged = write_image(tmp_path / "a.png", noise(), attributes={"oiio:ColorSpace": "g22_rec709_scene"})
    assert_array_equal(first_frame(tagged).rgb, first_frame(write_image(tmp_path / "b.png", noise())).rgb)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".jpg"])
@pytest.mark.parametrize(
    ("primaries", "gamma"), [(ADOBE_D50, 563 / 256), (PROPHOTO_D50, 461 / 256), (SRGB_D50, 1), (PROPHOTO_D50, 1)]
)
def test_icc_profiles_are_honoured(tmp_path, suffix, primaries, gamma):
    colour = np.float32([0.6, 0.4, 0.2])
    attributes = {"ICCProfile": icc_profile(primaries, gamma), "compression": "jpeg:100" if suffix == ".jpg" else "zip"}
    source = write_image(tmp_path / f"a{suffix}", flat(*colour), attributes=attributes)
    expected = np.linalg.solve(np.transpose(SRGB_D50), np.transpose(primaries) @ colour**gamma)
    assert_allclose(in_rec709(source), expected, atol=0.008 if suffix == ".jpg" else 0.001)
    assert open_clip(source, colorspace=open_clip(source).space.name)


def test_keys_that_state_nothing_follow_the_plate(tmp_path):
    log_file = write_image(tmp_path / "log.dpx", noise(), "uint16", attributes={"dpx:Transfer": "Logarithmic"})
    plate = open_clip(log_file, colorspace="ACEScct")

    def source_name(*arguments, **options):
        return open_clip(write_image(*arguments, **options), like=plate.space).space.source_name

    assert_array_equal(first_frame(log_file, like=plate.space).rgb, plate.read(1).rgb)
    assert source_name(tmp_path / "k.tif", noise(), "uint16") == "ACEScct"
    assert open_clip(str(tmp_path / "k.tif"), like=plate.space.linear).space.display_referred
    assert source_name(tmp_path / "k.exr", noise()) == "ACEScg"
    assert "sRGB" in source_name(tmp_path / "k.jpg", noise())
    assert source_name(tmp_path / "k.exr", noise(), attributes={"colorInteropID": "lin_ap0_scene"}) == "ACES2065-1"


@pytest.mark.parametrize("name", ["a.exr", "a.png"])
@pytest.mark.parametrize("attributes", [{}, {"oiio:ColorSpace": "lin_rec709_scene"}])
@pytest.mark.parametrize("colorspace", [None, "ACEScct", "ACEScg", "Rec.1886"])
def test_a_frame_of_the_plate_used_as_a_key_is_the_plate(tmp_path, name, attributes, colorspace):
    source = write_image(tmp_path / name, noise(), attributes=attributes)
    plate = open_clip(source, colorspace=colorspace)
    key = open_clip(source, like=plate.space)
    assert_array_equal(convert(key.read(1).rgb, key.space, plate.space), plate.read(1).rgb)


def test_a_frame_in_another_space_joins_its_sequence(tmp_path):
    write_image(tmp_path / "a.1.exr", flat(1, 0, 0))
    write_image(tmp_path / "a.2.exr", flat(1, 0, 0), attributes={"colorInteropID": "lin_ap1_scene"})
    assert_allclose(open_clip(str(tmp_path)).read(2).rgb[0, 0], AP1_RED_IN_REC709, atol=1e-4)


def test_data_and_normals_are_never_converted(tmp_path):
    png = write_image(tmp_path / "a.png", flat(0, 0.2, 1))
    assert_allclose(first_frame(png, kind="data", colorspace="ACEScct").rgb, flat(0, 0.2, 1), atol=1e-6)
    assert_allclose(first_frame(png, kind="normal").rgb, flat(-1, -0.6, 1), atol=1e-6)
    exr = write_image(tmp_path / "a.exr", flat(-1, 0, 0.5), attributes={"colorInteropID": "srgb_rec709_scene"})
    assert_array_equal(first_frame(exr, kind="normal").rgb, flat(-1, 0, 0.5))


def test_a_studio_configuration_comes_first(tmp_path, monkeypatch):
    (tmp_path / "config.ocio").write_text(CURVES_ONLY_CONFIG)
    monkeypatch.setenv("OCIO", str(tmp_path / "config.ocio"))
    source = write_image(tmp_path / "a.exr", flat(0.5, 0.5, 0.5))
    assert "config.ocio" in colour_config_name()
    assert open_clip(source).space.name == "house"
    assert_allclose(first_frame(source, colorspace="squared").rgb, 0.25, atol=1e-4)
    assert open_clip(source, colorspace="ACEScg").space.name == "ACEScg"


def test_untagged_floats_are_in_the_studio_working_space(tmp_path, monkeypatch):
    monkeypatch.setenv("OCIO", "ocio://cg-config-latest")
    assert_allclose(in_rec709(write_image(tmp_path / "a.exr", flat(1, 0, 0))), AP1_RED_IN_REC709, atol=1e-4)


def test_a_broken_studio_configuration_is_refused(tmp_path, monkeypatch):
    source = write_image(tmp_path / "a.png", noise())
    assert "aces" in colour_config_name()
    monkeypatch.setenv("OCIO", str(tmp_path / "gone.ocio"))
    assert "gone.ocio" in refusal(colour_config_name)
    assert "$OCIO" in refusal(open_clip, source)
