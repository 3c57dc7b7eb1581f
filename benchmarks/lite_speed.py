"""Time `lite` jobs against the floor: reading the same frames and writing them as EXR.

    python benchmarks/lite_speed.py [--size 1920x1080] [--frames 24] [--server] [--jobs edit,relight,decompose]

Times are wall-clock, without Python's start-up. `--jobs heaviest` is the job that takes the most memory.
"""

import argparse
import resource
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial

from pan import floor, lite_job, write_shot
from timing import parse_size, print_table, scratch_home, timed

from replate import Client, pipeline
from replate.passes import OUTPUT_PASSES
from replate.service import local_server
from replate.spec import JobSpec


def rows(count: int, jobs: list[str], execute: Callable[[JobSpec], object]) -> Iterator[list[str]]:
    def row(name: str, floor_seconds: float, spec: JobSpec) -> list[str]:
        seconds, frames = timed(partial(execute, spec)), 1 if spec.frames and not spec.base else count
        return [name, f"{seconds:.2f}", f"{frames / seconds:.2f}", f"{seconds / frames / floor_seconds:.1f}"]

    one, far = floor(1), (max(count - 1, 1),) * 2  # the last frame is not steadied, so it would cost less
    yield ["The floor", f"{one * count:.2f}", f"{1 / one:.2f}", "1"]
    if "edit" in jobs:
        yield row("First edit", one, lite_job("first", "paint"))
        yield row("Second edit at the same frame", one, lite_job("second", "letters"))
        yield row("The same edit again", one, lite_job("repeat", "letters"))
        yield row("Previewing a far frame", one, lite_job("preview", "letters", frames=far))
    if "relight" in jobs:
        yield row("Relighting the whole frame", one, lite_job("relight", "light"))
        yield row("Previewing a new key that relights the frame", one, lite_job("new", "warm", frames=far))
    if "decompose" in jobs:
        five = floor(5)
        yield row("`decompose`, against five outputs", five, lite_job("passes"))
        shutil.rmtree("passes")  # or its frames would be copied
        yield row("The same again, with passes stored", five, lite_job("again"))
    if "options" in jobs:  # after "edit", so its tracks are stored
        yield row("`--multipart`", one, lite_job("multipart", "letters", multipart=True))
        yield row("`--movie mp4`, of a repeated edit", one, lite_job("movie", "letters", movie="mp4"))
        yield row("`--base`, redoing two frames", one, lite_job("redone", "dusk", base="first", frames=(2, 3)))
        yield row("`--passes all`", one, lite_job("all", "letters", passes=OUTPUT_PASSES))
    if "heaviest" in jobs:
        keys = [{"frame": 1, "picture": "light.exr"}, {"frame": count, "picture": "dusk.exr"}]
        spec = lite_job("heaviest", "light", keys=keys, passes=OUTPUT_PASSES)
        yield row("Relighting between two keys, with every pass", one, spec)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", default="1920x1080")
    parser.add_argument("--frames", type=int, default=24)
    parser.add_argument("--jobs", default="edit,relight,decompose")
    parser.add_argument("--server", action="store_true", help="through a server and the Python client")
    options = parser.parse_args()
    with scratch_home(), ExitStack() as stack:
        client = stack.enter_context(Client(stack.enter_context(local_server()))) if options.server else None

        def execute(spec: JobSpec) -> object:
            return client.submit(spec).wait() if client else pipeline.run(pipeline.settle(spec))

        write_shot(parse_size(options.size), options.frames)
        title = f"{options.frames} frames of {options.size}{', through a server' if client else ''}"
        measured = rows(options.frames, options.jobs.split(","), execute)
        print_table([title, "Seconds", "Frames a second", "Times the floor"], measured)
    print(f"\nPeak memory of this process: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")


if __name__ == "__main__":
    main()
