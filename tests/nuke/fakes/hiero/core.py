import re
from collections import defaultdict
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from types import SimpleNamespace

from nuke._nodes import Root, create
from nuke._state import on_main_thread

_handlers = defaultdict(list)


class events:
    @classmethod
    def registerInterest(cls, name, handler):
        assert name in ("kShowContextMenu/kTimeline", "kAfterProjectLoad", "kBeforeProjectClose")
        _handlers[name].append(handler)

    @classmethod
    def fake_send(cls, name, **fields):
        for handler in _handlers[name]:
            handler(SimpleNamespace(**fields))


class Project:
    def __init__(self, path, spaces=("linear", "sRGB", "rec709")):
        self._path, self.fake_spaces = str(path), list(spaces)
        self.fake_sequence, self.fake_undo, self.fake_closed = Sequence(self), [], False

    def path(self):
        return self._path

    def sequences(self):
        return (self.fake_sequence,)

    def clipsBin(self):
        return SimpleNamespace(createClip=lambda path: Clip(self, path))

    @contextmanager
    def beginUndo(self, name):
        on_main_thread()
        self.fake_undo.append(list(self.fake_sequence.fake_tracks))
        yield


class Clip:
    def __init__(self, project, path):
        self._project, self._space = project, "linear"
        self._path = re.sub("#+", lambda marks: f"%0{len(marks[0])}d", str(path))
        self._read = create("Read", Root())
        self._read["file"].setValue(self._path)
        before, *after = re.split(r"%\d*d", Path(self._path).name)
        files = Path(path).parent.glob(f"{before}*{after[0]}") if after else ()
        self.fake_frames = sorted(int(file.name[len(before) : -len(after[0])]) for file in files)

    def mediaSource(self):
        return SimpleNamespace(fileinfos=lambda: [SimpleNamespace(filename=lambda: self._path)])

    def sourceIn(self):
        return self.fake_frames[0] if self.fake_frames else 0

    def readNode(self):
        return self._read

    def getAvailableOcioColourTransforms(self):
        return list(self._project.fake_spaces)

    def setSourceMediaColourTransform(self, name):
        if name not in self._project.fake_spaces:
            raise RuntimeError(f"Invalid colorspace {name}")
        self._space = name


class Sequence:
    def __init__(self, project):
        self._project, self.fake_tracks = project, []

    def videoTracks(self):
        return tuple(self.fake_tracks)

    def addTrack(self, track):
        track._sequence = self
        self.fake_tracks.append(track)


class VideoTrack:
    def __init__(self, name):
        self._name, self._sequence, self._items, self._enabled = name, None, [], True

    def name(self):
        return self._name

    def items(self):
        return tuple(self._items)

    def trackIndex(self):
        return self._sequence.fake_tracks.index(self)

    def isEnabled(self):
        return self._enabled

    def setEnabled(self, enabled):
        self._enabled = enabled

    def createTrackItem(self, name):
        return TrackItem(name)

    def addTrackItem(self, item):
        """Cuts or deletes whatever the item overlaps."""
        if self._sequence is None:
            raise RuntimeError("the track must be in a sequence first")
        for old in self.items():
            if old._first < item._first <= old._last:
                old._last = item._first - 1
            elif old._first <= item._last < old._last:
                old._start, old._first = old._start + item._last + 1 - old._first, item._last + 1
            elif item._first <= old._first and old._last <= item._last:
                self.removeItem(old)
        item._track = self
        self._items.append(item)

    def removeItem(self, item):
        item._track = None
        self._items.remove(item)


class ReformatState:
    def __init__(self):
        self._fields = {"Type": "to format", "ResizeType": "width", "ResizeCenter": True}

    def __getattr__(self, name):
        if name.startswith("set") and name[3:] in self._fields:
            return lambda value: self._fields.update({name[3:]: value})
        return lambda: self._fields[name[0].upper() + name[1:]]


class Tag:
    def __init__(self, name):
        self._name, self._note = name, ""

    def name(self):
        return self._name

    def note(self):
        return self._note

    def setNote(self, note):
        self._note = note


class TrackItem:
    def __init__(self, name):
        self._name, self._track, self._tags, self._reformat = name, None, [], ReformatState()
        self.fake_speed = 1.0

    def name(self):
        return self._name

    def source(self):
        return self._clip

    def setSource(self, clip):
        self._clip = clip

    def setTimes(self, timelineIn, timelineOut, sourceIn, sourceOut):
        if timelineOut - timelineIn != sourceOut - sourceIn or sourceIn < 0:
            raise ValueError("these times would retime the item, or start before its clip")
        if self._clip.fake_frames and sourceOut >= len(self._clip.fake_frames):
            raise ValueError("source times count from the clip's start")
        self._first, self._last, self._start = timelineIn, timelineOut, float(sourceIn)

    def timelineIn(self):
        return self._first

    def timelineOut(self):
        return self._last

    def sourceIn(self):
        return self._start

    def playbackSpeed(self):
        return self.fake_speed

    def isMediaPresent(self):
        return bool(self._clip.fake_frames) or Path(self._clip._path).is_file()

    def sourceMediaColourTransform(self):
        return self._clip._space

    def reformatState(self):
        return self._reformat

    def parentTrack(self):
        assert not self._clip._project.fake_closed, "the item went with its project"
        return self._track

    def parentSequence(self):
        return self._track._sequence

    def project(self):
        return self._track and self._clip._project

    def tags(self):
        return tuple(self._tags)

    def addTag(self, tag):
        self._tags.append(copy(tag))  # the item keeps a copy
        return self._tags[-1]

    def removeTag(self, tag):
        self._tags.remove(tag)

    def fake_file(self, time):
        """The file that a sequence's item shows at a timeline frame."""
        return Path(self._clip._path % (self._clip.sourceIn() + self._start + time - self._first))
