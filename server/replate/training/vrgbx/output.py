"""Guards the folder that a run writes, so that it never replaces weights that are not its own."""

import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from accelerate import Accelerator
from filelock import FileLock, Timeout

from replate.engines.protocol import Size
from replate.engines.vrgbx.folder import CONFIG_FILE, PROMPTS_FILE, RENDERER_FILES, VAE_FILE
from replate.errors import ReplateError
from replate.files import digest, write_text
from replate.training.resuming import refuse_changes
from replate.training.vrgbx.origins import Origin, Scratch
from replate.training.vrgbx.processes import once
from replate.training.vrgbx.record import CHECKPOINT

RUNS = "training"
ORIGIN, COPIES = f"{RUNS}/origin.json", f"{RUNS}/copies.json"
WEIGHTS_FILES = (CONFIG_FILE, VAE_FILE, PROMPTS_FILE, *RENDERER_FILES.values())
GLANCE_SECONDS = 0.5  # another run may hold a lock for a moment, to see whether it is free


@contextmanager
def claimed(accelerator: Accelerator, output: Path, run: str, product: str) -> Iterator[Path]:
    """Yield the run's own folder."""
    folder = output / RUNS / run

    def claim() -> None:
        is_new = (output / product).exists() and not (folder / CHECKPOINT).exists()
        if is_new and (product == VAE_FILE or not _is_copy(output, product)):  # renderers depend on even a copied VAE
            raise ReplateError(
                f"{output / product} is there already, with no checkpoint to resume: choose another folder"
            )
        folder.mkdir(parents=True, exist_ok=True)
        try:
            held.enter_context(FileLock(folder / ".lock", timeout=GLANCE_SECONDS))
        except Timeout:
            raise ReplateError(f"another `replate train {run}` is writing {output}: wait for it") from None
        for unfinished in folder.glob(".*.partial"):  # a run that is killed as it saves leaves gigabytes
            unfinished.unlink()

    with ExitStack() as held:
        once(accelerator, claim)
        yield folder


def renderers_begun(output: Path, but_running: str = "") -> bool:
    return any(
        (output / RUNS / run / CHECKPOINT).exists()
        or ((output / name).exists() and not _is_copy(output, name))
        or (run != but_running and _is_running(output, run))
        for run, name in RENDERER_FILES.items()
    )


def found(output: Path, origin: Origin, size: Size | None, window: int | None, run: str = "") -> None:
    """Give a weights folder all but its trained renderers. Once one is begun, the folder keeps its origin."""
    changes = {"work_size": size or origin.config.work_size, "window": window or origin.config.window}
    config = origin.config.model_copy(update=changes)
    facts = {**origin.describe(), "--size": "{}x{}".format(*config.work_size), "--window": config.window}
    with FileLock(output / RUNS / ".lock"):  # the two renderers may be trained side by side
        if _is_running(output, "vae"):
            raise ReplateError(f"`replate train vae` is still writing {output}: wait for it")
        begun = _read(output / ORIGIN)
        if begun == facts:
            return
        if renderers_begun(output, but_running=run):
            refuse_changes(output, begun, facts)
        kept = [name for name in WEIGHTS_FILES if (output / name).exists() and not _is_copy(output, name)]
        if kept and not (kept == [VAE_FILE] and isinstance(origin, Scratch) and _same(origin.vae, output / VAE_FILE)):
            refuse_changes(output, begun, facts)
            raise ReplateError(f"{output} already holds weights: choose another folder")
        staging = output / RUNS / "founding"  # furnishing can fail half way, on a download or a damaged file
        if staging.exists():
            shutil.rmtree(staging)
        origin.furnish(staging)
        write_text(staging / CONFIG_FILE, config.model_dump_json(indent=2) + "\n")
        _move_in(staging, output, [name for name in WEIGHTS_FILES if name not in kept])
        write_text(output / ORIGIN, json.dumps(facts, indent=2) + "\n")


def _move_in(staging: Path, output: Path, names: list[str]) -> None:
    """Nothing of an earlier origin may stay, since it may have another licence. Safe to stop at any line."""
    for name in (ORIGIN, *names):
        (output / name).unlink(missing_ok=True)
    copies = {name: digest(staging / name) for name in names if (staging / name).exists()}
    write_text(output / COPIES, json.dumps(copies, indent=2) + "\n")
    for name in copies:
        (staging / name).replace(output / name)
    shutil.rmtree(staging)


def _is_copy(output: Path, name: str) -> bool:
    """Whether the file is still as the origin gave it."""
    copies = _read(output / COPIES)
    return name in copies and copies[name] == digest(output / name)


def _is_running(output: Path, run: str) -> bool:
    lock = output / RUNS / run / ".lock"
    if not lock.exists():
        return False
    try:
        with FileLock(lock, blocking=False):
            return False
    except Timeout:
        return True


def _read(path: Path) -> dict[str, object]:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _same(first: Path, second: Path) -> bool:
    return digest(first) == digest(second)
