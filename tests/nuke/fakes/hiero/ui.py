from types import SimpleNamespace

fake = SimpleNamespace(sequence=None, selection=(), time=0, windows=[], shown=[])


def activeSequence():
    return fake.sequence


def getTimelineEditor(sequence):
    assert sequence is fake.sequence
    return SimpleNamespace(selection=lambda: tuple(fake.selection))


def currentViewer():
    return SimpleNamespace(time=lambda: fake.time)


def windowManager():
    return SimpleNamespace(addWindow=fake.windows.append, showWindow=fake.shown.append)
