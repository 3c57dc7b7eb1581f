"""What a user does in Blender, and what they then see."""

import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import bpy
import numpy as np
from bl_ext.user_default.replate import preferences, shots, timing
from bl_ext.user_default.replate.session import session

FOLDER = Path(sys.argv[1])
MEDIA = FOLDER / "media"
PATCH = (slice(16, 30), slice(20, 40))
MIDDLE = (slice(None), 23, 30)  # of the patch, in every frame
RED, BLUE = [255, 0, 0], [0, 0, 255]
ops = bpy.ops.replate


def reset():
    """An empty project. It keeps the bridge, which is slow to start."""
    link, session._link = session._link, None
    bpy.ops.wm.read_homefile(use_empty=True)
    session._link = link
    session.tick()
    preferences.current().folder, preferences.current().server = str(FOLDER / "results"), ""
    scene().sequence_editor_create()
    if hasattr(window().workspace, "sequencer_scene"):
        window().workspace.sequencer_scene = scene()
    scene().view_settings.view_transform, scene().render.dither_intensity = "Standard", 0
    bpy.context.preferences.system.sequencer_proxy_setup = "MANUAL"
    set_size(64, 36)


def scene():
    return bpy.data.scenes[0]


def editor():
    return scene().sequence_editor


def window():
    return bpy.context.window_manager.windows[0]


def set_size(width, height):
    scene().render.resolution_x, scene().render.resolution_y = width, height


def new_folder():
    return Path(tempfile.mkdtemp(dir=FOLDER))


@contextmanager
def in_editor(kind="SEQUENCE_EDITOR"):
    area = window().screen.areas[0]
    area.type = kind
    with bpy.context.temp_override(window=window(), area=area):
        yield area


def select(*strips):
    for strip in editor().strips_all:
        strip.select = strip in strips
    editor().active_strip = strips[0]
    return strips[0]


def images(folder="png", start=11, channel=1):
    files = sorted((MEDIA / folder).iterdir(), key=lambda path: (len(path.name), path.name))
    strip = editor().strips.new_image("shot", str(files[0]), channel, start)
    for path in files[1:]:
        strip.elements.append(path.name)
    return select(strip)


def movie(name="24.mp4", start=11):
    return select(editor().strips.new_movie("shot", str(MEDIA / name), 1, start))


def short(strip):
    timing.set_visible(strip, range(13, 18))
    strip.replate.handles = 0
    return strip


def colour(name, channel, frames, rgb=(1, 0, 0), kind="COLOR", **inputs):
    extent = {"length": len(frames)} if bpy.app.version >= (5, 0) else {"frame_end": frames.stop}
    strip = editor().strips.new_effect(name, kind, channel, frames.start, **extent, **inputs)
    if kind == "COLOR":
        strip.color = rgb
    return strip


def box_mask(left, right, bottom=0.0, top=1.0):
    mask = bpy.data.masks.new("box")
    spline = mask.layers.new().splines.new()
    spline.points.add(3)
    for point, corner in zip(spline.points, [(left, bottom), (right, bottom), (right, top), (left, top)], strict=True):
        point.co = point.handle_left = point.handle_right = corner
        point.handle_type = "VECTOR"
    spline.use_cyclic = True
    return mask


def source():
    return shots.Source(shots.active_source(bpy.context).strip)


def result(role="edit"):
    (strip,) = source().results(role)
    return strip


def until(condition):
    """Stands in for Blender's timer, which never fires in the bpy module."""
    while not condition():
        with bpy.context.temp_override(sequencer_scene=None):  # the user may be in another workspace by now
            session.tick()
        time.sleep(0.01)


def until_queued():
    (run,) = session.runs
    until(lambda: run.job.id or not run.job.is_running)
    assert not run.problem, run.problem


def problems():
    until(lambda: not session.wants_reattach and all(run.problem for run in session.runs))
    return [run.problem for run in session.runs]


def finish():
    said = problems()
    assert not said, said


def refusal(operator, **arguments):
    try:
        operator(**arguments)
    except RuntimeError as error:
        return str(error)
    raise AssertionError(f"{operator} went ahead")


def add_key(frame, target="picture"):
    scene().frame_current = frame
    ops.add_key(target=target)
    finish()
    return source().shot.active_key


def pixels_of(image):
    """(H,W,4), top row first."""
    pixels = np.empty((image.size[1], image.size[0], 4), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    return pixels[::-1]


def paint(rows, columns, rgb):
    """On the active key, and left unsaved."""
    with in_editor("IMAGE_EDITOR") as area:
        ops.paint_key()
        image = area.spaces.active.image
    pixels = pixels_of(image)
    pixels[rows, columns, :3] = rgb
    image.pixels.foreach_set(pixels[::-1].ravel())
    return image


def render_edit():
    ops.render_edit()
    finish()
    return result()


def watch(frames):
    """The timeline as Blender renders it: (T,H,W,3) 8-bit code values."""
    shown, path = [], FOLDER / "shown.png"
    scene().render.filepath, scene().render.image_settings.color_mode = tempfile.gettempdir(), "RGB"
    for frame in frames:
        scene().frame_set(frame)
        bpy.ops.render.render()
        bpy.data.images["Render Result"].save_render(str(path))
        image = bpy.data.images.load(str(path))
        shown.append((pixels_of(image)[..., :3] * 255).round().astype(int))
        bpy.data.images.remove(image)
    return np.array(shown)


def numbers(shown):
    """Reads the cells along the top of each frame. Black reads as 0."""
    height, width = shown.shape[1:3]
    cells = shown[:, height // 12, width // 16 :: width // 8][:, :8, 1] > 125
    return (cells @ 2 ** np.arange(8)).tolist()


def worst(first, second):
    return int(np.abs(first - second).max())


def assert_alike(first, second, within=1):
    assert worst(first, second) <= within, f"they differ by up to {worst(first, second)} code values"


def assert_patch(shown, wanted):
    assert_alike(shown[MIDDLE], wanted, within=12)


def layout():
    return sorted((strip.name, strip.channel, timing.visible(strip)[:], strip.mute) for strip in editor().strips_all)
