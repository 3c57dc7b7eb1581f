"""Opens whatever the user names."""

from pathlib import Path

from replate.errors import ReplateError
from replate.media import names
from replate.media.clip import Clip
from replate.media.encoding import Kind, Reading
from replate.media.image_clip import ImageClip
from replate.media.movie_clip import MovieClip
from replate.media.space import Space


def files_of(source: str) -> list[Path]:
    """Every file that `open_clip` might read for this source. None of them is opened."""
    return list(names.find(source).files.values())


def open_clip(
    source: str,
    *,
    colorspace: str | None = None,
    layer: str | None = None,
    prefer: str | None = None,
    kind: Kind = "picture",
    like: Space | None = None,
) -> Clip:
    """Opens a movie, one image, a folder that holds one sequence, or a pattern.

    `colorspace` overrides what the files state. `layer` chooses a layer, part or view; `prefer` does so only if the
    files have it. `like` is the space of the plate that this source was painted over, and settles what the files leave
    unstated.
    """
    sequence = names.find(str(source))
    reading = Reading(kind, colorspace, like, "--key-colorspace" if like else "--colorspace")
    if not names.is_movie(sequence.pattern):
        return ImageClip(sequence, reading, layer, prefer)
    if layer:
        raise ReplateError(f"{source} is a movie and has no layer {layer!r}; leave out --layer")
    if len(sequence.files) > 1:
        raise ReplateError(f"{source} matches several movies; name one of them")
    return MovieClip(*sequence.files.values(), reading=reading)
