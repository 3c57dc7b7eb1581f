"""What the speed benchmarks share. Standard library only."""

import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path


def timed(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def parse_size(text: str) -> tuple[int, int]:
    width, height = map(int, text.split("x"))
    return width, height


def print_table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Markdown. Each row is printed as soon as it is made."""
    print("\n| " + " | ".join(heading) + " |\n" + "|---" * len(heading) + "|", flush=True)
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)


@contextmanager
def scratch_home() -> Iterator[None]:
    """Work in an empty folder, with an empty store."""
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["REPLATE_HOME"] = str(Path(scratch, "home"))
        yield
