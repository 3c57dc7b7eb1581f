"""Make room directly above a strip, keeping the order of everything that lies over it."""

from itertools import count

from bpy.types import Strip

from . import timing
from .hostlink import LinkError
from .shots import level_of

TOP = 128


def room_above(strip: Strip, frames: range) -> int:
    """A free channel for `frames`. Sound, and all in a muted channel, stays where it is."""
    level = level_of(strip)
    closed = {number for number, channel in enumerate(level.channels) if channel.mute}
    spans = {other: timing.visible(other) for other in level.strips}
    places = {other: other.channel for other in spans}
    multicams = [other for other in spans if other.type == "MULTICAM" and other.multicam_source >= strip.channel]
    if multicams:  # they know a camera by its channel, so whole channels move
        frames = timing.hull(*(end for span in (frames, *spans.values()) for end in (span.start, span.stop)))
        spans = dict.fromkeys(spans, frames)

    def meeting(span: range) -> list[Strip]:
        return [other for other in spans if timing.overlap(span, spans[other]) > 0]

    def first_above(floor: int, span: range) -> int:
        taken = closed | {other.channel for other in meeting(span) if other.type == "SOUND"}
        channel = next(number for number in count(floor + 1) if number not in taken)
        if channel > TOP:
            raise LinkError(f"There is no free channel above {strip.name}: move some strips down, and show the version")
        return channel

    room = first_above(strip.channel, frames)
    movable = [other for other in spans if other.channel > strip.channel and other.channel not in closed]
    lifted: list[Strip] = []
    for other in sorted((other for other in movable if other.type != "SOUND"), key=places.__getitem__):
        lower = [below for below in lifted if below.channel < other.channel]
        under = [places[below] for below in lower if timing.overlap(spans[below], spans[other]) > 0]
        floor = max([*under, room if timing.overlap(frames, spans[other]) > 0 else 0])
        if other.channel <= floor:
            places[other] = first_above(floor, spans[other])
            lifted.append(other)
    for multicam in multicams:
        camera = multicam.multicam_source
        multicam.multicam_source = max(camera, room, *(places[other] for other in lifted if other.channel <= camera))
    for other in reversed(lifted):
        other.channel = places[other]
    return room
