"""The open script, and its undo history."""

import threading


def on_main_thread():
    if threading.current_thread() is not threading.main_thread():
        raise RuntimeError("Nuke was called off the main thread")


class Script:
    def __init__(self):
        self.knob_changed = []  # outlives a script

    def clear(self, root_class):
        self.views, self.formats, self.frame = ["main"], {}, 1
        self.layers = {"rgba": [f"rgba.{name}" for name in ("red", "green", "blue", "alpha")]}
        self.layers["rgb"] = self.layers["rgba"][:3]
        self.messages, self.chosen_file, self.this = [], None, None
        self.executing = self.in_callback = self.modified = False
        self.before_frame = lambda write, frame: None  # may raise as Cancel does, or answer "skip"
        self.path = "Root"
        Undo.fake_steps, Undo.fake_open, Undo.fake_disabled = [], [], 0
        self.root = root_class()
        self.context = [self.root]


class Undo:
    """A step is a list of functions that each reverse one change."""

    @classmethod
    def fake_record(cls, reverse):
        on_main_thread()
        if cls.fake_disabled:
            return
        if cls.fake_open:
            cls.fake_open[-1].append(reverse)
        else:
            cls.fake_steps.append([reverse])

    @classmethod
    def begin(cls):
        cls.fake_open.append([])

    @classmethod
    def name(cls, text):
        assert cls.fake_open

    @classmethod
    def end(cls):
        step = cls.fake_open.pop()
        if step:
            cls.fake_record(lambda: cls._reverse(step))

    @classmethod
    def cancel(cls):
        cls._reverse(cls.fake_open.pop())

    @classmethod
    def undo(cls):
        if cls.fake_open:
            raise RuntimeError("an undo group was left open")
        cls._reverse(cls.fake_steps.pop())

    @classmethod
    def disable(cls):
        cls.fake_disabled += 1

    @classmethod
    def enable(cls):
        assert cls.fake_disabled, "enable without disable"
        cls.fake_disabled -= 1

    @classmethod
    def disabled(cls):
        return bool(cls.fake_disabled)

    @staticmethod
    def _reverse(step):
        for reverse in reversed(step):
            reverse()


script = Script()
