"""What the Nuke and Blender add-ons share. Python 3.9 and the standard library only: a copy runs inside each host.

A job is known by its version folder, which is all that a host has to save in order to find it again:

    link = Link()
    folder = new_version(shot_folder)            # shot_folder/v001; write keys and plates under folder / INPUTS
    link.edit(folder, plate, {1001: {"picture": key}})
    for job in link.poll():                      # from a timer; `link.wait(job)` where there is none
        if job.state == "succeeded":
            show(job.result.path("edit", 1001))

Nothing but `wait` blocks, and all of it belongs to one thread. After a restart, call `link.attach(folder)`.
"""

from .errors import LinkError
from .link import Link
from .results import Result, read_result
from .status import Job, Server
from .versions import INPUTS, file_name, new_version, versions

PASSES = ("albedo", "normal", "material", "irradiance")
DATA_PASSES = ("normal", "material")
ENGINES = ("auto", "lite", "vrgbx")

__all__ = [
    "DATA_PASSES",
    "ENGINES",
    "INPUTS",
    "PASSES",
    "Job",
    "Link",
    "LinkError",
    "Result",
    "Server",
    "file_name",
    "new_version",
    "read_result",
    "versions",
]
