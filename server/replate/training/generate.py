"""Fills a data set by running the scene generator in an interpreter that has bpy."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from replate.errors import ReplateError
from replate.training.dataset import Recipe, scene_folder, writing

BPY_CHECK = "import importlib.metadata as m; assert m.version('bpy').startswith('4.5.')"
# The denoiser allocates afresh for each frame; told to keep freed memory, glibc spares it the page faults.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**32), "MALLOC_ARENA_MAX": "1"}


def generate(
    root: Path, recipe: Recipe, scenes: int, bpy_python: str, threads: int, on_scene: Callable[[int], None]
) -> None:
    """Render those of the first `scenes` scenes that are not there yet. `on_scene` gets the count so far."""
    python = find_interpreter(bpy_python)
    with writing(root, recipe):
        folders = {number: scene_folder(root.absolute(), number) for number in range(scenes)}
        missing = [(number, str(folder)) for number, folder in folders.items() if not folder.is_dir()]
        present = scenes - len(missing)
        on_scene(present)
        if missing:
            order = {"recipe": asdict(recipe), "scenes": missing, "threads": threads}
            run_generator(python, json.dumps(order), root, lambda finished: on_scene(present + finished))


def find_interpreter(name: str) -> Path:
    found = shutil.which(name)
    if not found or subprocess.run([found, "-c", BPY_CHECK], capture_output=True).returncode:
        raise ReplateError(
            f"{name} is not a Python with bpy 4.5; run `pip install 'bpy==4.5.*'` in a new Python 3.11 environment, "
            "and name its python with --bpy-python"
        )
    return Path(found).absolute()


def run_generator(python: Path, order: str, root: Path, on_scene: Callable[[int], None]) -> None:
    log = root / "generator.log"
    with (
        log.open("w") as errors,
        subprocess.Popen(
            [python, "-B", "-m", "scenes"],
            cwd=Path(__file__).parent,
            env=os.environ | KEEP_MEMORY,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
        ) as child,
    ):
        assert child.stdin and child.stdout
        try:
            with child.stdin:
                child.stdin.write(order.encode())
            for count, _ in enumerate((line for line in child.stdout if line.startswith(b"finished scene")), 1):
                on_scene(count)
            child.wait()
        finally:
            child.kill()
    if child.returncode:
        raise ReplateError(
            f"the scene generator stopped with status {child.returncode}; see {log}, and run again to resume"
        )
