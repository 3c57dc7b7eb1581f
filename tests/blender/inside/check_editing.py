"""From a strip to a rendered timeline, through the buttons."""

import bpy
import numpy as np
from desk import (
    BLUE,
    MIDDLE,
    PATCH,
    RED,
    add_key,
    assert_alike,
    assert_patch,
    box_mask,
    colour,
    editor,
    finish,
    images,
    in_editor,
    layout,
    movie,
    new_folder,
    numbers,
    ops,
    paint,
    pixels_of,
    refusal,
    render_edit,
    result,
    scene,
    select,
    session,
    short,
    source,
    timing,
    until,
    watch,
    worst,
)
from numpy.testing import assert_equal


def check_paint_preview_render_versions_and_undo():
    strip = short(movie())
    title = colour("title", 2, range(17, 25), (0, 1, 0))
    colour("logo", 3, range(24, 30))
    colour("elsewhere", 2, range(40, 45))
    select(strip)
    before = watch(range(13, 17))
    add_key(14)
    assert paint(*PATCH, (1, 0, 0)).is_dirty

    scene().frame_current = 16
    ops.preview_frame()
    finish()
    assert timing.visible(result("preview")) == range(16, 17)
    assert_patch(watch([16]), RED)
    assert_alike(watch([15]), before[2], within=0)

    edit = render_edit()
    shown = watch(range(13, 17))
    assert_patch(shown, RED)
    assert_equal(numbers(shown), [3, 4, 5, 6])
    assert_alike(shown[:, :, 54:], before[:, :, 54:])
    assert not source().results("preview")
    assert watch([17])[0, 20, 30].tolist() == [0, 255, 0]
    assert edit.channel == 2 < title.channel < editor().strips["logo"].channel
    assert editor().strips["elsewhere"].channel == 2

    add_key(16)
    assert_alike(pixels_of(paint(0, 0, 0))[23, 30, :3] * 255, np.array(RED), within=12)  # it starts from the result
    ops.remove_key()
    paint(*PATCH, (0, 0, 1))
    bpy.ops.ed.undo_push()
    first = layout()
    ops.render_edit()
    bpy.ops.ed.undo_push()  # as pressing the button does
    finish()
    assert result().replate.shows == "v002"
    assert_patch(watch([15]), BLUE)
    bpy.ops.ed.undo()
    finish()
    assert layout() == first
    assert_patch(watch([15]), RED)
    assert not scene().replate_tickets
    bpy.ops.ed.redo()
    for version, wanted in (("v001", RED), ("v002", BLUE)):
        select(result())
        ops.show_version(version=version)
        assert_patch(watch([15]), wanted)
    ops.show_version()
    assert_alike(watch(range(13, 17)), before, within=0)


def check_decompose_and_a_pass_key():
    strip = short(images())
    before = watch(range(13, 18))
    scene().frame_current = 15
    assert "press Decompose first" in refusal(ops.add_key, target="albedo")
    ops.decompose()
    finish()
    meta = result("passes")
    assert meta.mute and meta.channel == 2 and timing.visible(meta) == range(13, 18)
    spaces = {inner.name.split()[-1]: inner.colorspace_settings.name for inner in meta.strips}
    assert spaces == dict.fromkeys(("albedo", "irradiance", "residual"), "Linear Rec.709") | dict.fromkeys(
        ("normal", "material"), "Non-Color"
    )
    assert_alike(watch(range(13, 18)), before, within=0)
    meta.mute = False
    assert watch([13]).any() and worst(watch([13]), before[:1]) > 1
    meta.mute = True

    add_key(15, "albedo")
    assert "a picture key sets the whole look" in refusal(ops.add_key, target="picture")
    paint(*PATCH, (0.8, 0.01, 0.01))
    edit = render_edit()
    red, green, _ = (watch(range(13, 18)) - before)[MIDDLE].T
    assert red.min() > 10 and green.max() < 0
    assert session.link.job(source().folder / "v001").result.engine == "lite"
    assert '"passes_from": "' in (source().folder / "v001/result.json").read_text()
    assert (strip.channel, edit.channel, result("passes").channel) == (1, 2, 3)
    assert all("v001" in inner.directory for inner in result("passes").strips)
    add_key(17, "albedo")
    assert pixels_of(paint(0, 0, 0))[23, 30, 1] < 0.1  # it starts from the edited pass


def check_tint_and_exposure_inside_a_mask_limited_by_a_moving_matte():
    strip = short(images())
    strip.use_reverse_frames = True
    before = watch([13, 17])
    key = add_key(13)
    key.tint, key.exposure, key.mask = (1, 0.5, 0.25), -1, box_mask(0.25, 0.75)
    strip.replate.matte = matte = box_mask(-1, 2)
    for frame, hidden in ((13, False), (17, True)):
        matte.layers[0].hide_render = hidden
        matte.layers[0].keyframe_insert("hide_render", frame=frame)
    strip.replate.holdout = box_mask(0.6, 2)
    render_edit()
    shown = watch([13, 17])
    linear = ((before[0] / 255 + 0.055) / 1.055) ** 2.4 * [0.5, 0.25, 0.125]
    wanted = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055) * 255
    assert_alike(shown[0, :, 16:38], wanted[:, 16:38])
    assert_alike(shown[0, :, :14], before[0, :, :14])
    assert_alike(shown[0, :, 40:], before[0, :, 40:])
    assert_alike(shown[1], before[1])
    for path in source().folder.glob("v001/inputs/holdout/*"):
        assert (pixels_of(bpy.data.images.load(str(path)))[:, 40:] == 1).all()


def check_a_loaded_file_is_read_afresh_and_never_painted_on():
    short(images())
    add_key(15)
    own = new_folder() / "my key.png"
    paint(*PATCH, (1, 0, 0)).save(filepath=str(own), save_copy=True)
    ops.load_key(filepath=str(own))
    paint(*PATCH, (0, 0, 1)).save(filepath=str(own.with_name("blue.png")), save_copy=True)
    red = own.read_bytes()
    ops.load_key(filepath=str(own))
    assert own.read_bytes() == red
    own.with_name("blue.png").replace(own)
    render_edit()
    assert_patch(watch([13, 17]), BLUE)


def check_a_packed_key_and_a_duplicated_strip():
    strip = short(images("exr"))
    add_key(15)
    paint(*PATCH, (1, 0, 0)).pack()
    with in_editor() as area, bpy.context.temp_override(region=area.regions[-1]):
        bpy.ops.sequencer.duplicate()
    copy = next(other for other in editor().strips if other != strip)
    timing.shift(select(copy), 20)
    paint(*PATCH, (0, 0, 1)).pack()
    render_edit()
    select(strip)
    render_edit()
    assert_patch(watch([13]), RED)
    assert_patch(watch([33]), BLUE)


def check_an_outside_editor_gets_the_saved_paint():
    short(images())
    key = add_key(15)
    paint(*PATCH, (1, 0, 0))
    program = new_folder() / "editor"
    program.write_text('#!/bin/sh\ncp "$1" "$0.tmp" && mv "$0.tmp" "$0.png"\n')
    program.chmod(0o755)
    bpy.context.preferences.filepaths.image_editor = str(program)
    ops.edit_key_outside()
    until(program.with_suffix(".png").exists)
    assert program.with_suffix(".png").read_bytes() == key.file.path.read_bytes()
    assert pixels_of(bpy.data.images.load(str(key.file.path)))[23, 30].tolist() == [1, 0, 0, 1]


def check_the_result_has_the_sources_look_and_fade():
    colour("behind", 1, range(1, 30), (0, 0.5, 1))
    strip = short(images("alpha", channel=2))
    strip.transform.scale_x, strip.transform.offset_y, strip.crop.min_x = 0.75, 3, 8
    strip.transform.filter, strip.use_flip_x, strip.color_saturation = "NEAREST", True, 0.8
    strip.modifiers.new("grade", "COLOR_BALANCE").color_balance.gain = (0.9, 0.8, 0.7)
    curves = strip.modifiers.new('my "curves"', "CURVES").curve_mapping
    curves.curves[3].points.new(0.4, 0.5)
    curves.update()
    masked = strip.modifiers.new("mask", "MASK")
    masked.input_mask_type, masked.input_mask_id = "ID", box_mask(0.1, 0.8)
    for frame, opacity in ((12, 0), (17, 1)):
        strip.blend_alpha = opacity
        strip.keyframe_insert("blend_alpha", frame=frame)
    strip.use_float = True
    strip.transform.driver_add("scale_y").driver.expression = "frame / 16"
    before = watch(range(13, 18))
    add_key(15)
    edit = render_edit()
    assert_alike(watch(range(13, 18)), before, within=2)
    assert strip.mute and timing.content(edit).start == timing.content(strip).start

    strip.transform.offset_x = 5
    ops.show_version(version="v001")
    assert result().transform.offset_x == 5  # it follows the source
    result().transform.offset_x = 9
    ops.show_version(version="v001")
    ops.show_version(version="v001")
    assert result().transform.offset_x == 9  # until the user adjusts it
    ops.show_version()
    assert not strip.mute and len(editor().strips) == 2


def check_transitions_muted_channels_and_split_sources():
    strip = short(images())
    cross = colour("cross", 4, range(16, 18), kind="CROSS", input1=strip, input2=colour("next", 3, range(16, 30)))
    editor().channels[2].mute = True
    select(strip)
    add_key(14)
    paint(*PATCH, (0, 0, 1))
    edit = render_edit()
    assert edit.channel == 3 and cross.input_1 == edit
    assert_patch(watch([13, 16]), BLUE)
    ops.show_version()
    assert editor().strips["cross"].input_1 == strip and not strip.mute

    editor().strips.remove(editor().strips["next"])
    ops.show_version(version="v001")
    second = strip.split(15, "SOFT")
    select(strip)
    ops.show_version()
    assert worst(watch([14])[MIDDLE], BLUE) > 50
    assert_patch(watch([15, 17]), BLUE)
    select(second)
    assert timing.visible(result()) == range(15, 18)


def check_another_working_space():
    strip = short(images())
    if hasattr(bpy.data, "colorspace"):
        bpy.ops.wm.set_working_color_space(working_space="ACEScg", convert_colors=False)
    scene().sequencer_colorspace_settings.name = "Linear Rec.709"
    strip.colorspace_settings.name = "Rec.1886"
    before = watch([13, 17])
    add_key(15)
    paint(*PATCH, (0.2, 0.2, 0.2))
    render_edit()
    shown = watch([13, 17])
    assert_patch(shown, [124] * 3)
    assert_alike(shown[:, :, 54:], before[:, :, 54:])
