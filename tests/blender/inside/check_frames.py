"""Every kind of strip lands on the right frames, and an unchanged key gives back its source."""

import shutil
from pathlib import Path

import bpy
from bl_ext.user_default.replate.background import Background
from bl_ext.user_default.replate.plates import Plate
from desk import (
    MEDIA,
    add_key,
    assert_alike,
    colour,
    editor,
    images,
    in_editor,
    movie,
    numbers,
    ops,
    pixels_of,
    refusal,
    render_edit,
    select,
    set_size,
    source,
    timing,
    until,
    watch,
)
from numpy.testing import assert_equal


def round_trip(strip, expected=None, at_once=True):
    """With the source muted and both strips opened out, so that only the result and its handles can be seen."""
    frames = timing.visible(strip)
    strip.replate.handles = 1
    around = range(frames.start - 1, frames.stop + 1)
    before = watch(around)
    if expected:
        assert_equal(numbers(before[1:-1]), expected)
    assert len(set(numbers(before))) > 2
    if at_once and (steps := Plate(source(), source().frames()).steps()):  # saves starting a Blender for the key
        until(Background(steps, source().folder, strip.id_data).is_done)
    key = add_key(frames[1])
    assert source().clock.timeline(key.frame) == frames[1]
    edit = render_edit()
    assert (edit.channel, edit.parent_meta()) == (strip.channel + 1, strip.parent_meta())
    assert not strip.mute
    assert_alike(watch(around), before)
    edit.mute = True
    timing.set_visible(strip, around)
    opened = watch(around)
    strip.mute, edit.mute = True, False
    assert_alike(watch(around), before)
    timing.set_visible(edit, around)
    assert_alike(watch(around), opened)
    return edit


def was_rendered_out():
    return (source().folder / "plates").exists()


def check_trimmed_png_sequence():
    strip = images()
    strip.animation_offset_start = 2
    timing.shift(strip, 11 - timing.content(strip).start)  # some versions move the strip as well
    timing.set_visible(strip, range(14, 19))
    round_trip(strip, [6, 7, 8, 9, 10])
    assert not was_rendered_out()


def check_reversed_exr_sequence_held_past_its_end():
    strip = images("exr")
    strip.use_reverse_frames = True
    timing.set_visible(strip, range(24, 29))
    round_trip(strip, [3, 2, 1, 1, 1])
    assert not was_rendered_out()


def check_irregular_jpegs_with_strobe():
    strip = images("jpg")
    strip.strobe = 2
    timing.set_visible(strip, range(12, 17))
    round_trip(strip, [1, 3, 3, 5, 5])


def check_reversed_movie_two_metas_deep():
    strip = movie(start=-3)
    strip.channel, strip.use_reverse_frames, strip.animation_offset_end = 2, True, 3
    timing.set_visible(strip, range(2, 7))
    select(strip, colour("under", 1, range(-5, 15), (0, 0, 0)))
    with in_editor():
        bpy.ops.sequencer.meta_make()
        bpy.ops.sequencer.meta_make()
    timing.shift(editor().strips[0], 30)
    round_trip(select(strip), [8, 7, 6, 5, 4])


def check_movie_at_another_rate():
    with in_editor():
        options = {"use_framerate": False, "sound": False, "fit_method": "ORIGINAL", "frame_start": 11}
        bpy.ops.sequencer.movie_strip_add(filepath=str(MEDIA / "30.mp4"), **options)
    strip = select(editor().strips[0])
    timing.set_visible(strip, range(14, 20))
    shown = numbers(watch([14, 19]))
    assert shown[1] - shown[0] > 5
    round_trip(strip)


def check_retimed_movie():
    strip = movie()
    with in_editor():
        bpy.ops.sequencer.retiming_segment_speed_set(speed=200)
    timing.set_visible(strip, range(12, 17))
    assert_equal(numbers(watch([12, 14])), [3, 7])
    round_trip(strip)


def check_trimmed_rotated_10_bit_phone_clip():
    set_size(36, 64)
    strip = movie("phone.mov")
    timing.set_visible(strip, range(18, 23))
    round_trip(strip, at_once=False)


def check_untagged_hd_movie_and_its_proxy():
    set_size(1440, 720)
    strip = movie("untagged_hd.mp4")
    before = watch([12])
    add_key(11)
    edit = render_edit()
    strip.mute = True
    assert_alike(watch([12]), before)
    assert edit.use_proxy and edit.proxy.build_50
    proxies = sorted(Path(edit.directory).glob("BL_proxy/images/50/*"))
    assert [path.name[:19] for path in proxies] == [f"{element.filename}_proxy" for element in edit.elements]
    ours = pixels_of(bpy.data.images.load(str(proxies[0])))
    shutil.rmtree(proxies[0].parent)
    with in_editor():
        select(edit)
        bpy.ops.sequencer.rebuild_proxy()
    assert ours.shape == (360, 720, 4)
    assert_equal(pixels_of(bpy.data.images.load(str(proxies[0]))), ours)  # just what Blender would build, and where


def check_stills_in_layered_exr_and_16_bit_png():
    """A still is held, so its one frame stands for all."""
    for start, name in ((1, "layers.exr"), (11, "deep_0042.png")):
        strip = select(editor().strips.new_image(name, str(MEDIA / name), 1, start))
        timing.set_visible(strip, range(start, start + 5))
        before = watch([start, start + 4])
        assert_equal(numbers(before), [42, 42])
        add_key(start + 2)
        render_edit()
        strip.mute = True
        assert_alike(watch([start, start + 4]), before)


def check_keys_stay_on_their_picture_when_the_strip_moves_or_reverses():
    strip = images()
    add_key(13)
    timing.shift(strip, 100)
    strip.use_reverse_frames = True
    frame = source().clock.timeline(strip.replate.looks[0].frame)
    assert_equal(numbers(watch([frame])), [3])
    strip.strobe = 3
    assert "has been retimed since a key was added" in refusal(ops.render_edit)
