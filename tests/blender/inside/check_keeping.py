"""Whatever the user has made or arranged survives the add-on's changes to the timeline."""

import shutil

import bpy
from desk import (
    BLUE,
    PATCH,
    RED,
    add_key,
    assert_alike,
    assert_patch,
    colour,
    editor,
    finish,
    images,
    in_editor,
    layout,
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
    timing,
    watch,
)


def painted_red():
    strip = short(images())
    add_key(15)
    paint(*PATCH, (1, 0, 0))
    return strip


def fade_in(strip):
    for frame, opacity in ((12, 0), (17, 1)):
        strip.blend_alpha = opacity
        strip.keyframe_insert("blend_alpha", frame=frame)


def check_a_copy_of_the_edit_elsewhere_is_the_users():
    strip = painted_red()
    edit = select(render_edit())
    with in_editor() as area, bpy.context.temp_override(region=area.regions[-1]):
        bpy.ops.sequencer.duplicate()
    (copy,) = (other for other in editor().strips if other.select and other != edit)
    timing.shift(copy, 20)
    select(strip)
    ops.show_version()
    ops.show_version(version="v001")
    assert_patch(watch([13, 33]), RED)


def check_passes_that_the_user_has_worked_on_stay():
    painted_red()
    render_edit()
    result("passes").mute = False  # only to look
    ops.show_version(version="v001")
    assert len(editor().strips) == 3
    result("passes").strips[0].blend_type = "MULTIPLY"
    ops.show_version(version="v001")
    colour("mine", 9, range(13, 18)).move_to_meta(result("passes"))
    ops.show_version(version="v001")
    colour("blur", 20, range(13, 18), kind="GAUSSIAN_BLUR", input1=result("passes"))
    ops.show_version()
    assert "mine" in editor().strips_all and "blur" in editor().strips
    assert "MULTIPLY" in [strip.blend_type for strip in editor().strips_all]


def check_a_multicam_keeps_its_cameras():
    strip = painted_red()
    colour("second camera", 2, range(13, 18), (0, 0, 1))
    for camera, frames in ((1, range(13, 15)), (2, range(15, 18))):
        colour("cut", 3, frames, kind="MULTICAM").multicam_source = camera
    select(strip)
    render_edit()
    assert_patch(watch([14]), RED)
    assert_patch(watch([15]), BLUE)
    ops.show_version()
    assert numbers(watch([14])) == [4]
    assert_patch(watch([15]), BLUE)


def check_a_muted_source_leaves_no_black_frames():
    strip = painted_red()
    fade_in(strip)
    render_edit()
    timing.set_visible(strip, range(13, 22))
    before = layout()
    assert "render again" in refusal(ops.show_version, version="v001")
    assert layout() == before
    editor().strips.remove(result())
    session.tick()
    assert numbers(watch([17, 21])) == [7, 11]


def check_a_fade_on_the_edit_follows_a_moved_source():
    strip = painted_red()
    fade_in(render_edit())
    ops.show_version(version="v001")
    before = watch([13, 15])
    timing.shift(strip, 20)
    ops.show_version(version="v001")
    assert_alike(watch([33, 35]), before, within=0)


def check_the_edit_is_hidden_when_keyframes_hide_its_source():
    colour("elsewhere", 1, range(40, 45))  # with every strip muted, Blender would render the 3D scene
    strip = painted_red()
    for frame, is_hidden in ((15, True), (13, False)):
        strip.mute = is_hidden
        strip.keyframe_insert("mute", frame=frame)
    render_edit()
    assert numbers(watch([14, 15])) == [4, 0]


def check_a_version_that_was_undone_or_split_off_stays_in_the_menu():
    strip = painted_red()
    ops.render_edit()
    name = strip.split(16, "SOFT").name
    bpy.ops.ed.undo_push()
    before = layout()
    finish()
    bpy.ops.ed.undo()
    assert layout() == before
    select(editor().strips[name])
    ops.show_version(version="v001")
    assert_patch(watch([17]), RED)


def check_packed_paint_survives_pressing_paint_again():
    short(images())
    add_key(15)
    paint(*PATCH, (1, 0, 0)).pack()
    assert pixels_of(paint(0, 0, 0))[23, 30].tolist() == [1, 0, 0, 1]


def check_a_recovered_autosave_has_the_newest_key_file():
    short(images())
    key, project = add_key(15), new_folder()
    bpy.ops.wm.save_as_mainfile(filepath=str(project / "cut.blend"))
    own = shutil.copy(key.file.path, project / "own.png")
    ops.load_key(filepath=str(own))
    scene().view_layers[0].update()
    bpy.data.libraries.write(str(project / "autosave.blend"), {scene()})  # which, like an autosave, calls no handler
    bpy.ops.wm.open_mainfile(filepath=str(project / "autosave.blend"))
    assert editor().strips[0].replate.active_key.file.path == own
