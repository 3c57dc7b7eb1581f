"""Every stock knob that the plug-in or its tests touch. The tests' fake Nuke is built from this table.

A knob is (kind, default). A menu's default is the entries that we rely on, the selected one first.
"""

from typing import Any

Facts = dict[str, tuple[str, Any]]

OFF, ON, TEXT, FILE = ("bool", False), ("bool", True), ("text", ""), ("file", "")
COLOUR_SPACES = ("menu", ("default", "linear", "sRGB"))

EVERY_NODE: Facts = {"label": TEXT, "tile_color": ("number", 0), "selected": OFF}
MOST_NODES: Facts = {**EVERY_NODE, "disable": OFF, "postage_stamp": OFF}
EXR: Facts = {  # on a Write, once its file_type is exr
    "datatype": ("menu", ("16 bit half", "32 bit float")),
    "compression": ("menu", ("Zip (1 scanline)", "none")),
    "autocrop": OFF,
}
ROOT: Facts = {
    "first_frame": ("number", 1),
    "last_frame": ("number", 100),
    "proxy": OFF,
    "format": ("other", ""),
    "workingSpaceLUT": ("menu", ("linear",)),
}
CLASSES: dict[str, Facts] = {
    "Group": MOST_NODES,
    "Input": {**EVERY_NODE, "number": ("number", 0)},
    "Output": EVERY_NODE,
    "Dot": EVERY_NODE,
    "JoinViews": EVERY_NODE,
    "Read": {
        **MOST_NODES,
        **dict.fromkeys(("first", "last", "origfirst", "origlast"), ("number", 1)),
        "file": FILE,
        "proxy": FILE,
        "raw": OFF,
        "colorspace": COLOUR_SPACES,
        "frame_mode": ("menu", ("expression", "start at", "offset")),
        "frame": TEXT,
        "on_error": ("menu", ("error", "black")),
    },
    "Write": {
        **MOST_NODES,
        "file": FILE,
        "proxy": FILE,
        "file_type": ("menu", (" ", "exr")),
        "channels": ("layer", "rgb"),
        "raw": OFF,
        "create_directories": OFF,
    },
    "Copy": {
        **MOST_NODES,
        **{f"{end}{row}": ("channel", "none" if row else "rgba.alpha") for end in ("from", "to") for row in range(4)},
        "bbox": ("menu", ("union", "B")),
        "mix": ("number", 1),
    },
    "Switch": {**MOST_NODES, "which": ("number", 0)},
    "FrameHold": {**MOST_NODES, "firstFrame": ("number", 0)},
    "TimeOffset": {**MOST_NODES, "time_offset": ("number", 0)},
    "RotoPaint": {
        **MOST_NODES,
        "curves": ("other", ()),
        "toolbox": ("other", ""),
        "cliptype": ("menu", ("format", "bbox")),
    },
    "Shuffle2": {**MOST_NODES, "in1": ("layer", "rgba"), "out1": ("layer", "rgba"), "mappings": ("other", ())},
    "Grade": {**MOST_NODES, "multiply": ("number", 1), "black_clamp": ON},
    "Merge2": {**MOST_NODES, "operation": ("menu", ("over", "from", "multiply", "plus"))},
    "CheckerBoard2": {**MOST_NODES, "format": ("other", ""), "boxsize": ("number", 64)},
}
OLDER_NAMES = {("FrameHold", "firstFrame"): "first_frame"}
