"""The timer, and what happens when a file is saved, opened or undone."""

import atexit
from pathlib import Path

import bpy
from bpy.app.handlers import persistent

from . import keys
from .session import session
from .settings import Place
from .shots import all_strips

TICK_SECONDS = 0.2


def _tick() -> float:
    if session.tick():
        for window in bpy.context.window_manager.windows:
            for area in window.screen.areas:
                if area.type == "SEQUENCE_EDITOR":
                    area.tag_redraw()
    return TICK_SECONDS


def _places() -> list[Place]:
    scenes = [scene for scene in bpy.data.scenes if scene.is_editable]
    return [place for scene in scenes for strip in all_strips(scene) for place in strip.replate.places()]


@persistent
def save_pre(path: str, *_: object) -> None:
    for place in _places():
        place.before_save(Path(path).parent)
    session.write_tickets()
    keys.save_paint(keys.every_key())


@persistent
def load_pre(*_: object) -> None:
    session.close()


@persistent
def load_post(*_: object) -> None:
    for place in _places() if bpy.data.filepath else ():
        place.after_load(Path(bpy.data.filepath).parent)
    session.wants_reattach = True  # at the next tick, which never comes on a farm node that only renders the file


@persistent
def undo_post(*_: object) -> None:
    session.after_undo()


_HANDLERS = {
    "save_pre": save_pre,
    "load_pre": load_pre,
    "load_post": load_post,
    "undo_post": undo_post,
    "redo_post": undo_post,
}


def register() -> None:
    for name, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, name).append(handler)
    bpy.app.timers.register(_tick, persistent=True)
    bpy.app.timers.register(load_post)  # for the file that is already open, which is out of reach until then
    atexit.register(session.close)


def unregister() -> None:
    atexit.unregister(session.close)
    for timer in filter(bpy.app.timers.is_registered, (_tick, load_post)):
        bpy.app.timers.unregister(timer)
    for name, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, name).remove(handler)
    session.close()
