"""Replate for Nuke. Every button is one of these functions, and they all work under `nuke -t`:

node = replate_nuke.create(plate)
paint = replate_nuke.add_key(node, 1001)
result = replate_nuke.wait(replate_nuke.render_edit(node))
"""

from .dag import Cancelled
from .hostlink import LinkError
from .keys import add_key, remove_key
from .node import create, replate_nodes
from .relight import build_relight_graph
from .session import cancel, poll, use_server, wait
from .staleness import is_stale
from .submit import decompose, preview, render_edit
from .versions import load_result, set_version

__all__ = [
    "Cancelled",
    "LinkError",
    "add_key",
    "build_relight_graph",
    "cancel",
    "create",
    "decompose",
    "is_stale",
    "load_result",
    "poll",
    "preview",
    "remove_key",
    "render_edit",
    "replate_nodes",
    "set_version",
    "use_server",
    "wait",
]
