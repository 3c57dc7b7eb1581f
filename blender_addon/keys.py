"""Key files: where each one starts from, and painting on it."""

import secrets
import shutil
from pathlib import Path

import bpy
from bpy.types import Image

from .hostlink import DATA_PASSES, LinkError
from .plates import working_space
from .settings import Key
from .shots import Source, absolute, all_strips

FOLDER = "keys"


def usable(source: Source) -> list[Key]:
    """Splitting a strip leaves each part with all the keys, though it may have lost some of their frames."""
    return [key for key in source.shot.looks if key.timing != source.clock.timing or key.frame in source.clock.frames]


def check_free(source: Source, frame: int, target: str) -> None:
    taken = [key.target for key in source.shot.looks if key.frame == frame and key.timing == source.clock.timing]
    where = f"Frame {source.clock.timeline(frame)}"
    if target in taken:
        raise LinkError(f"{where} already has this key: paint on it, or remove it")
    if taken and "picture" in (target, *taken):
        raise LinkError(
            f"{where} has a key on the {taken[0]}, and a picture key sets the whole look: use another frame"
        )


def start_of_picture(source: Source, frame: int) -> Path | None:
    """The frame of the edit that is showing, if there is one."""
    edit = source.shown()
    result = source.read(edit) if edit and edit.timing == source.clock.timing else None
    return result.path("edit", frame) if result and frame in result.frames else None


def start_of_pass(source: Source, frame: int, target: str) -> tuple[Path, str]:
    """The file to start from, and the decomposition that the key will be a change against."""
    earlier = painted_on(source)
    version = source.shot.versions.get(earlier) if earlier else source.decomposition()
    if not version:
        raise LinkError(f"{source.strip.name} has no passes to paint on: press Decompose first")
    passes = source.read(version)
    if frame not in passes.frames:
        cure = "remove the other pass keys, and press Decompose" if earlier else "press Decompose"
        raise LinkError(f"{version.name} does not reach frame {source.clock.timeline(frame)}: {cure}")
    edit = source.shown()
    if edit and edit.timing == version.timing:
        edited = source.read(edit)
        # Other frames or another engine would give passes that differ all over, and not only where they were edited.
        if target in edited.sequences and (edited.frames, edited.engine) == (passes.frames, passes.engine):
            return edited.path(target, frame), version.name
    return passes.path(target, frame), version.name


def painted_on(source: Source) -> str:
    return next((key.painted_on for key in usable(source) if key.painted_on), "")


def add(source: Source, frame: int, target: str, start: Path, decomposition: str = "") -> None:
    check_free(source, frame, target)
    path = _own_copy(source, start, f"{target}_{frame}")
    looks = source.shot.looks
    key = looks.add()
    key.frame, key.timing, key.target, key.painted_on = frame, source.clock.timing, target, decomposition
    key.file.point_at(path)
    source.shot.active_look = sum(other.frame <= frame for other in looks) - 1
    looks.move(len(looks) - 1, source.shot.active_look)


def load(key: Key, path: Path) -> None:
    if not path.is_file():
        raise LinkError(f"{path} is not a file: choose the picture for this key")
    save_paint([key])
    key.file.point_at(path)
    key.is_loaded = True


def check_file(key: Key) -> None:
    if not key.file.path.is_file():
        raise LinkError(f"The key {key.file.path} is missing: restore it, load another file, or remove the key")


def open_image(source: Source, key: Key) -> Image:
    """For painting in Blender, which never happens on one of the user's own files."""
    check_file(key)
    if key.file.path.parent != source.folder / FOLDER or _is_shared(key):
        _set_apart(source, key)
    if images := _images(key):
        if not (images[0].is_dirty or images[0].packed_file):  # reloading packs the file over newer paint
            images[0].reload()
        return images[0]
    image = bpy.data.images.load(str(key.file.path))
    if key.target in DATA_PASSES:
        image.colorspace_settings.is_data = True
    elif key.file.path.suffix == ".exr" and not key.is_loaded:
        image.colorspace_settings.name = working_space()
    return image


def release(source: Source, key: Key) -> None:
    """Before another program gets the file, so that Blender's older pixels are never saved over its work."""
    check_file(key)
    if _is_shared(key) and not key.is_loaded:
        _set_apart(source, key)
    save_paint([key])
    for image in _images(key):
        bpy.data.images.remove(image)


def save_paint(keys: list[Key]) -> None:
    for key in keys:
        try:
            for image in _images(key):
                _save(image, key.file.path)
        except RuntimeError:
            raise LinkError(f"The paint cannot be saved to {key.file.path}: check the folder and the disk") from None


def _save(image: Image, path: Path) -> None:
    # Blender saves a packed image into the .blend file alone, so a clean one may still be newer than our file.
    if image.packed_file and (image.is_dirty or path.parent.name == FOLDER):
        image.update()
        image.save(filepath=str(path), save_copy=True)
    elif image.is_dirty:
        image.save()


def every_key() -> list[Key]:
    return [key for scene in bpy.data.scenes for strip in all_strips(scene) for key in strip.replate.looks]


def _is_shared(key: Key) -> bool:
    """A copy of a strip has the same key files, until one of the two is painted."""
    return sum(other.file.path == key.file.path for other in every_key()) > 1


def _set_apart(source: Source, key: Key) -> None:
    save_paint([key])
    key.file.point_at(_own_copy(source, key.file.path, f"{key.target}_{key.frame}"))


def _images(key: Key) -> list[Image]:
    return [image for image in bpy.data.images if image.filepath and absolute(image.filepath, image) == key.file.path]


def _own_copy(source: Source, start: Path, name: str) -> Path:
    """A new name every time: undo can bring back a removed key, with its paint."""
    path = source.folder / FOLDER / f"{name}_{secrets.token_hex(4)}{start.suffix}"
    path.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copyfile(start, path)
