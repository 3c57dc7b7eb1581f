"""Work that needs Blender runs in a second Blender, on a snapshot of the scene, so that the interface never waits."""

import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import bpy

from .hostlink import LinkError

PLAN, SNAPSHOT, LOG, FAILURE = "plan.json", "snapshot.blend", "log.txt", "failure.txt"


@dataclass(frozen=True)
class Step:
    name: str  # of a function in worker/
    files: dict[int, Path]  # to make, by plate frame
    options: dict[str, Any]


class Background:
    def __init__(self, steps: list[Step], folder: Path, scene: bpy.types.Scene | None = None) -> None:
        """Works within `folder`, so that each finished file can be renamed into place."""
        self._files = [path for step in steps for path in step.files.values()]
        self._done = 0
        folder.mkdir(parents=True, exist_ok=True)
        self._work = Path(tempfile.mkdtemp(prefix=".work-", dir=folder))
        plan = {"scene": scene and scene.name, "steps": [asdict(step) for step in steps]}
        (self._work / PLAN).write_text(json.dumps(plan, default=str))
        if scene:
            for layer in scene.view_layers:
                layer.update()  # writing a view layer that is out of date crashes Blender
            masks = {mask for mask in bpy.data.masks if any(step.options.get("mask") == mask.name for step in steps)}
            bpy.data.libraries.write(str(self._work / SNAPSHOT), {scene, *masks}, path_remap="ABSOLUTE", fake_user=True)
        with (self._work / LOG).open("wb") as log:
            self._process = subprocess.Popen(
                [*_blender(), str(Path(__file__).parent / "worker" / "start.py"), "--", str(self._work)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )

    @property
    def fraction(self) -> float:
        return self._done / len(self._files)

    def is_done(self) -> bool:
        status = self._process.poll()
        while self._done < len(self._files) and self._files[self._done].is_file():
            self._done += 1
        if status is None:
            return False
        said = (self._work / FAILURE).read_text("utf-8") if (self._work / FAILURE).exists() else ""
        self.stop()
        if self._done < len(self._files):
            reason = said or f"it stopped with status {status}"
            raise LinkError(
                f"Blender could not write {self._files[self._done]} ({reason}): check the strip and the disk"
            )
        return True

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._work, ignore_errors=True)


def _blender() -> list[str]:
    if not bpy.app.binary_path:  # Blender is a Python module
        return [sys.executable, "-P"]
    return [bpy.app.binary_path, "--background", "--factory-startup", "--disable-autoexec", "--python"]
