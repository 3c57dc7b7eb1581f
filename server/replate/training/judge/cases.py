"""Training cases: what the real tracker and witness make of a shot of cards, beside the true edit."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from replate.imaging import Image, grow, picked, pixel_grid, sample, shrink, size_of, strongest
from replate.tracking.appearance import length
from replate.tracking.bands import Band
from replate.tracking.carry import Carrier
from replate.tracking.change import Change
from replate.tracking.guide import Guide
from replate.tracking.options import Colours
from replate.tracking.points import Points
from replate.tracking.sight import Sight
from replate.tracking.track import Track
from replate.tracking.tracker import Tracker
from replate.tracking.warp import sources, tracked
from replate.training.judge.camera import Camera
from replate.training.judge.cards import Shot
from replate.training.judge.edits import Edit, some_edit
from replate.training.judge.filming import SIZE, layers_at, whereabouts
from replate.training.scenes.dice import Dice

EDITS = 4  # of a shot
POINTS = 4000  # of a case
CUE_STEPS = 32
MOST_SLIP, MOST_PAINT_SLIP = 8, 50  # pixels
WHOLE = Band(SIZE, np.s_[0 : SIZE[1], 0 : SIZE[0]], slice(None))

Case = dict[str, Image]


def _times(dice: Dice, is_long: bool) -> Image:
    """A long shot may turn back, so that what was hidden is seen again."""
    count = dice.count(13, 25) if is_long else dice.count(6, 13)
    if not is_long or dice.chance(0.35):
        return np.linspace(-0.5, 0.5, count + 1)
    return 0.5 - np.abs(np.linspace(-1, dice(0.2, 0.9), count + 1))


def cases(dice: Dice, is_long: bool) -> Iterator[Case]:
    """Short shots are cheap. In long ones errors have time to build up, and keys are rougher."""
    shot = Shot(dice, is_long)
    camera, times = Camera(dice, is_long and dice.chance(0.2)), _times(dice, is_long)
    last = len(times) - 1
    layers = [layers_at(shot, time) for time in times]
    clean = [camera.lens(Edit().picture(shown), time) for shown, time in zip(layers, times, strict=True)]
    plates = [camera.record(picture) for picture in clean]
    guides, tracks = [Guide(plate) for plate in plates], [Track.of_key(SIZE)]
    tracker, in_key = Tracker(guides[0]), whereabouts(layers[0], shot.cards)
    for previous, guide in pairwise(guides):
        tracks.append(tracker.step(tracks[-1], tracker.pair(previous, guide)))

    def edited(edit: Edit, frame: int) -> Image:
        """As if painted on the recorded picture."""
        return plates[frame] * ((camera.lens(edit.picture(layers[frame]), times[frame]) + 1e-3) / (clean[frame] + 1e-3))

    for _ in range(EDITS + is_long):
        edit = some_edit(dice, shot, in_key[..., 2])
        if change := Change.between(plates[0], edited(edit, 0), 1.0):
            carrier = Carrier(change, plates[0], 1.0)
            slip = MOST_PAINT_SLIP if is_long and edit.paints else MOST_SLIP
            for frame in (dice.count(1, last // 2), dice.count(last // 2 + 1, last - 1), last)[dice.count(0, 1) :]:
                if not tracks[frame].lost:
                    sight = carrier.with_whole_decals(Sight(plates[frame], tracks[frame], 1.0))
                    followed = _followed(in_key, whereabouts(layers[frame], shot.cards), sight.track, slip)
                    yield _case(dice, carrier, sight, edited(edit, frame), followed)


def _followed(in_key: Image, in_frame: Image, track: Track, most_slip: float) -> Image:
    """Where the track has stayed on its card."""
    apart = np.abs(sample(in_key, track.source) - in_frame)
    own = grow(in_frame[..., 2], 1) == shrink(in_frame[..., 2], 1)
    inside = (np.abs(track.source - np.divide(SIZE, 2)) < np.divide(SIZE, 2)).all(-1)
    return shrink(((apart[..., 2] < 0.01) & inside).view(np.uint8), 2) * (own & (length(apart) < most_slip))


def _case(dice: Dice, carrier: Carrier, sight: Sight, truth: Image, followed: Image) -> Case:
    plate, source = sight.plate, sources(sight, WHOLE)
    evidence = carrier.evidence(plate, sight, np.s_[:, :])
    difference, coverage = tracked(carrier.change, plate, source, sight.track, WHOLE)
    # A pattern that has slipped a little must stay whole, where the least error would be to blur it.
    truth = np.where(followed[..., None] > 0, plate + difference, truth)

    # Most pixels are easy, so the hard ones are drawn more often, and weigh less.
    wrong = strongest(np.abs(np.sqrt(truth.clip(0)) - np.sqrt((plate + difference).clip(0))))
    chance = (grow(wrong, 1) / (grow(wrong, 1).mean() + 1e-6) + 0.5 + 2 * (1 - followed)).ravel().astype(float)
    at = dice.rng.choice(len(chance), POINTS, p=chance / chance.sum())
    points = Points(sight, carrier.key_plate, picked(pixel_grid(SIZE), at), picked(source, at))
    colours = Colours.of(picked(plate, at), carrier.change.black)
    options = [
        one.at(points.positions).difference(colours)[:, :3]
        for one in (evidence.edited, evidence.others, evidence.nearby, evidence.inherited)
    ]
    case = {
        "terms": points.terms(coverage.take(at)),
        "options": np.stack([picked(difference, at), *options]) + picked(plate, at),
        "truth": picked(truth, at),
        "plate": picked(plate, at),
        "weights": chance.mean() / chance[at],
        "followed": followed.take(at),
    }
    cues = np.rint(np.stack(evidence.cues) * CUE_STEPS).clip(-127, 127).astype(np.int8)
    positions = (points.positions + 0.5) / np.array(size_of(sight.visible), np.float32) * 2 - 1
    halves = {name: values.clip(-6e4, 6e4).astype(np.float16) for name, values in case.items()}
    return halves | {"positions": positions, "cues": cues}
