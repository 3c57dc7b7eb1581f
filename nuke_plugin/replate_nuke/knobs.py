"""The Group's properties, in the order of the work."""

from __future__ import annotations

from typing import Any

import nuke

from .hostlink import ENGINES, PASSES
from .state import HISTORY, SHOWN, encode
from .wiring import VIEWS

Knob = Any
NO_VERSION = "none"
KEY_SOURCES = ("plate", "result", *PASSES)
REGIONS = ("auto", "matte", "full")


def all_knobs() -> list[Knob]:
    return [
        nuke.Tab_Knob("replate", "Replate"),
        *_key_knobs(),
        *_render_knobs(),
        *_output_knobs(),
        nuke.Tab_Knob("settings", "Settings"),
        *_setting_knobs(),
        _hidden(HISTORY, encode({})),
        _hidden(SHOWN, ""),
    ]


def _key_knobs() -> list[Knob]:
    return [
        _button("decompose", "Decompose", "Estimate the plate's passes. Needed before a pass can be painted."),
        _heading("keys"),
        _menu("key_source", "paint on", KEY_SOURCES, "What a new key starts from."),
        _beside(_button("add_key", "Add key", "Lay out a held frame and a RotoPaint for the current frame.")),
        _beside(_button("remove_key", "Remove key", "Remove this key's input at the current frame. Its nodes stay.")),
        _knob(nuke.Text_Knob("key_list", "keyed", " "), "A key that is not connected is left out."),
    ]


def _render_knobs() -> list[Knob]:
    return [
        _heading("render"),
        _knob(nuke.Int_Knob("first", "frame range"), "First frame, with 'limit to range'."),
        _beside(_knob(nuke.Int_Knob("last", ""), "Last frame, with 'limit to range'.")),
        _beside(_knob(nuke.Boolean_Knob("use_limit", "limit to range"), "Off: the plate's whole range.")),
        _menu("engine", "engine", ENGINES, "auto is vrgbx where the server has a GPU and chosen weights, or lite."),
        _beside(_knob(nuke.Boolean_Knob("passes", "with passes"), "Also render the edit's passes. Slower.", True)),
        _button("preview", "Preview frame", "Render the current frame alone, ahead of other jobs."),
        _beside(_button("render_edit", "Render edit", "Carry the keys through the shot, as a new version.")),
        _beside(_button("cancel", "Cancel", "Stop this node's jobs.")),
        _beside(_button("show_jobs", "Jobs...", "Open the Replate panel.")),
    ]


def _output_knobs() -> list[Knob]:
    status = nuke.String_Knob("status", "status")
    status.setEnabled(False)
    return [
        _heading("output"),
        _menu("version", "version", [NO_VERSION], "The result that the node puts out."),
        _beside(_button("load_result", "Load...", "Add a result made elsewhere, by its result.json.")),
        _menu("output_view", "view", VIEWS, "What goes in rgb. This affects renders too."),
        _knob(nuke.Double_Knob("mix", "mix"), "From the plate at 0 to the edit at 1.", 1),
        _button("build_relight_graph", "Build relight graph", "Lay out albedo x irradiance + residual."),
        _knob(status, "Stale means that the inputs or settings have changed since this version was submitted."),
        _knob(nuke.Text_Knob("notes", " ", " "), "Errors, warnings, and where one more key would help most."),
    ]


def _setting_knobs() -> list[Knob]:
    return [
        _knob(nuke.File_Knob("folder", "folder"), "Where versions go. Empty: replate/NODE beside the script."),
        _menu("region", "region", REGIONS, "Where the edit may reach: what it affects, the whole matte, or all."),
        _knob(nuke.Int_Knob("seed", "seed"), "Another seed gives vrgbx another take.", 1),
        _knob(nuke.String_Knob("eye", "stereo view"), "The view to edit; the others pass through. Empty: the first."),
        _knob(nuke.String_Knob("working_space", "working space"), "Its name on the server. Empty: the script's name."),
    ]


def _knob(knob: Knob, tooltip: str, value: object = None) -> Knob:
    knob.setTooltip(tooltip)
    knob.setFlag(nuke.STARTLINE)
    if value is not None:
        knob.setValue(value)
    return knob


def _beside(knob: Knob) -> Knob:
    knob.clearFlag(nuke.STARTLINE)
    return knob


def _button(name: str, label: str, tooltip: str) -> Knob:
    return _knob(nuke.PyScript_Knob(name, label, "__import__('replate_nuke.buttons').buttons.press()"), tooltip)


def _menu(name: str, label: str, values: Any, tooltip: str) -> Knob:
    return _knob(nuke.Enumeration_Knob(name, label, list(values)), tooltip)


def _heading(label: str) -> Knob:
    return nuke.Text_Knob(f"{label}_heading", label)


def _hidden(name: str, value: str) -> Knob:
    knob = nuke.String_Knob(name, name)
    knob.setValue(value)
    knob.setFlag(nuke.INVISIBLE)
    return knob
