"""Guards the folder that a run writes, so that it never replaces weights that are not its own."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from accelerate import Accelerator
from filelock import FileLock, Timeout

from replate.errors import ReplateError
from replate.training.vrgbx.record import CHECKPOINT

RUNS = "training"


@contextmanager
def claimed(accelerator: Accelerator, output: Path, run: str, product: str, replaces: bool = False) -> Iterator[Path]:
    """Yield the run's own folder. `replaces` allows a `product` that is there already, being only a copy."""
    folder = output / RUNS / run
    if (output / product).exists() and not (folder / CHECKPOINT).exists() and not replaces:
        raise ReplateError(f"{output / product} is there already, with no checkpoint to resume: choose another folder")
    with ExitStack() as held:
        if accelerator.is_main_process:
            folder.mkdir(parents=True, exist_ok=True)
            try:
                held.enter_context(FileLock(folder / ".lock", blocking=False))
            except Timeout:
                raise ReplateError(f"another `replate train {run}` is writing {output}: wait for it") from None
        yield folder
