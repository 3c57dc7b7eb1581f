from __future__ import annotations

import shutil
import tempfile
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path

from replate_nuke import LinkError

import nuke

from . import assumptions, round_trip
from .tools import Different

Check = Callable[[Path], None]


def main(checks: Sequence[Check] = (*assumptions.CHECKS, *round_trip.CHECKS)) -> int:
    if nuke.GUI:
        raise LinkError("The self-test clears the open script, so it runs only as `nuke -t selftest.py`")
    folder = Path(tempfile.mkdtemp(prefix="replate selftest "))
    failed = [check for check in (describe_this_nuke, *checks) if not _passes(check, folder / check.__name__)]
    if failed:
        print(f"{len(failed)} failed. Their files are in {folder}")
        return 1
    nuke.scriptClear()
    shutil.rmtree(folder, ignore_errors=True)  # Windows keeps the files of a Read locked
    print("All passed. The panel and Nuke Studio have a checklist in docs/nuke.md.")
    return 0


def describe_this_nuke(_: Path) -> None:
    for name, value in assumptions.observations().items():
        print(f"{name}: {value}")


def _passes(check: Check, folder: Path) -> bool:
    name = check.__name__.replace("_", " ")
    folder.mkdir()
    nuke.scriptClear()
    try:
        check(folder)
    except Exception as error:
        print(f"FAILED {name}: {error if isinstance(error, (Different, LinkError)) else traceback.format_exc()}")
        return False
    print(f"ok     {name}")
    return True
