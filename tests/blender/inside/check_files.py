"""Saving, reopening and moving a project."""

import os
import shutil
from unittest.mock import patch

import bpy
from desk import (
    MEDIA,
    PATCH,
    RED,
    add_key,
    assert_patch,
    editor,
    finish,
    images,
    new_folder,
    ops,
    paint,
    preferences,
    refusal,
    result,
    short,
    source,
    until_queued,
    watch,
)


def check_a_job_survives_reopening_and_the_project_survives_moving():
    project = new_folder() / "project"
    shutil.copytree(MEDIA / "png", project / "footage")
    preferences.current().folder = "//replate"
    strip = short(images())
    bpy.ops.wm.save_as_mainfile(filepath=str(project / "cut.blend"))
    strip.directory = "//footage/"
    add_key(15)
    paint(*PATCH, (1, 0, 0))
    ops.render_edit()
    bpy.ops.wm.save_mainfile()
    until_queued()
    bpy.ops.wm.open_mainfile(filepath=str(project / "cut.blend"))
    assert len(editor().strips) == 1
    finish()
    assert result().directory.startswith("//replate/")
    bpy.ops.wm.save_mainfile()

    moved = project.rename(project.with_name("moved"))
    bpy.ops.wm.open_mainfile(filepath=str(moved / "cut.blend"))
    finish()
    assert len(editor().strips) == 3
    assert source().shot.active_key.file.path.is_relative_to(moved)
    bpy.ops.wm.save_as_mainfile(filepath=str(new_folder() / "copy.blend"))
    bpy.ops.wm.revert_mainfile()
    ops.show_version(version="v001")
    assert len(editor().strips) == 3
    assert_patch(watch([13]), RED)

    bpy.ops.preferences.addon_disable(module=preferences.__package__)
    try:
        bpy.ops.wm.open_mainfile(filepath=str(moved / "cut.blend"))
        assert not hasattr(editor().strips[0], "replate")
        assert_patch(watch([13, 17]), RED)
    finally:
        bpy.ops.preferences.addon_enable(module=preferences.__package__)


def check_an_unsaved_project_keeps_its_files_in_the_home_folder():
    preferences.current().folder, home = "//replate", new_folder()
    short(images()).name = "../a: b"
    with patch.dict(os.environ, HOME=str(home)):
        key = add_key(15)
    assert key.file.path.is_file() and key.file.path.parents[2] == home / "replate"


def check_settings_from_a_newer_add_on_are_refused():
    images().replate.format = 99
    assert "newer Replate" in refusal(ops.decompose)
