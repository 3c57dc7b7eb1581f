"""What the second Blender does. It is free to wreck its copy of the scene."""

import json
import traceback
from pathlib import Path

import bpy

from ..background import FAILURE, PLAN, SNAPSHOT
from .masks import grade, mask
from .proxies import proxy
from .stage import Stage
from .strips import plate

STEPS = {step.__name__: step for step in (plate, mask, grade, proxy)}


def run(work: Path) -> int:
    try:
        plan = json.loads((work / PLAN).read_bytes())
        if plan["scene"]:
            bpy.ops.wm.open_mainfile(filepath=str(work / SNAPSHOT), load_ui=False, use_scripts=False)
        stage = Stage(work, bpy.data.scenes[plan["scene"]] if plan["scene"] else bpy.context.scene)
        for step in plan["steps"]:
            files = {int(frame): Path(path) for frame, path in step["files"].items()}
            STEPS[step["name"]](stage, files, **step["options"])
    except Exception as error:
        traceback.print_exc()
        (work / FAILURE).write_text(" ".join(str(error).split()) or repr(error), "utf-8")
        return 1
    return 0
