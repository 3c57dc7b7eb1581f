"""Time each kind of `lite` job through the command line, the Python client and the add-ons' bridge.

    python benchmarks/everywhere.py [--case 1280x720 100 client,bridge edit,second ...]

Each row starts with an empty store. The command line's times include Python's start-up and loading the model; the
server is warm. Each run draws a new shot, unless --seed is given.
"""

import argparse
import math
import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, closing
from functools import partial
from pathlib import Path

from pan import floor, lite_job, write_shot
from timing import parse_size, print_table, scratch_home, timed

from replate import Client
from replate.hostlink.process import BridgeProcess
from replate.passes import PASSES
from replate.pipeline.store import Store
from replate.service import local_server
from replate.spec import JobSpec

JOBS = {
    "decompose": "`decompose`",
    "cached": "The same, cached",
    "render": "`render`",
    "edit": "`edit`",
    "second": "Second edit",
    "repeat": "The same, cached",
    "preview": "Preview",
}
ALL, EDITS = ",".join(JOBS), "edit,second,preview"
CASES = [
    ("640x360", "1", "command,client,bridge", ALL),
    ("1920x1080", "1", "command,client,bridge", ALL),
    ("3840x2160", "1", "client", ALL),
    ("640x360", "49", "command,client", ALL),
    ("1920x1080", "49", "bridge", EDITS),
    ("640x360", "500", "client", EDITS),
]

Front = Callable[[JobSpec], object]


def job_specs(count: int) -> dict[str, JobSpec]:
    passes = {name: f"out/decompose/{name}" for name in PASSES}
    return {
        "decompose": lite_job("out/decompose"),
        "cached": lite_job("out/cached"),
        "render": JobSpec.create(kind="render", sources=passes, output="out/render", engine="lite"),
        "edit": lite_job("out/edit", "paint"),
        "second": lite_job("out/second", "letters"),
        "repeat": lite_job("out/repeat", "letters"),
        "preview": lite_job("out/preview", "light", frames=(count, count)),
    }


def through_command(spec: JobSpec) -> None:
    words = [spec.kind, *filter(None, [spec.plate]), "-o", spec.output, "--engine", spec.engine]
    words += [f"--key={key.frame}={key.picture}" for key in spec.keys]
    words += [f"--pass={name}={path}" for name, path in spec.sources.items()]
    frames = spec.frames and "-".join(map(str, spec.frames))
    given = {"colorspace": spec.colorspace, "key-colorspace": spec.key_colorspace, "frames": frames}
    words += [f"--{name}={value}" for name, value in given.items() if value]
    ended = subprocess.run([sys.executable, "-m", "replate", *words], capture_output=True, text=True)
    if ended.returncode:
        sys.exit(ended.stderr)


def through_bridge(bridge: BridgeProcess, spec: JobSpec) -> None:
    fields = spec.model_dump(mode="json", exclude={"output"})
    bridge.send(op="submit", folder=spec.output, spec=fields, priority="normal")
    while True:
        for message in bridge.receive():
            if message["event"] == "ended" or message.get("error"):
                sys.exit(str(message))
            if message.get("state") == "succeeded":
                return
        time.sleep(0.005)


def time_jobs(front: Front, count: int, names: list[str]) -> dict[str, float]:
    Store().trim(0)
    shutil.rmtree(Store().root / "digests", ignore_errors=True)
    seconds = {name: timed(partial(front, spec)) for name, spec in job_specs(count).items() if name in names}
    shutil.rmtree("out")
    return seconds


def rows(cases: list[list[str]], fronts: dict[str, Front], seed: int, costs: list[list[str]]) -> Iterator[list[str]]:
    """Also adds each row's cost for a megapixel to `costs`."""
    for number, (size, frames, through, jobs) in enumerate(cases):
        Path(str(number)).mkdir()
        with chdir(str(number)):
            for turn, name in enumerate(through.split(",")):
                write_shot(parse_size(size), count := int(frames), seed + turn)  # the model remembers its last frames
                floors = [floor(1) * count, floor(5) * count]
                seconds, label = time_jobs(fronts[name], count, jobs.split(",")), [size, frames, name]
                times = [seconds.get(job) for job in JOBS]
                yield [*label, *(f"{value:.2f}" if value else "" for value in (*floors, *times))]
                megapixels = math.prod(parse_size(size)) * count / 1e6
                costs.append([*label, *(f"{value / megapixels:.2f}" if value else "" for value in times[:-1])])
        shutil.rmtree(str(number))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", nargs=4, action="append", metavar=("WxH", "FRAMES", "FRONTS", "JOBS"), help=ALL)
    parser.add_argument("--seed", type=int, default=random.randrange(1, 10**6))
    options = parser.parse_args()
    with (
        scratch_home(),
        local_server() as address,
        Client(address) as client,
        closing(BridgeProcess(sys.executable, ["--server", address], os.environ)) as bridge,
    ):
        fronts: dict[str, Front] = {
            "command": through_command,
            "client": lambda spec: client.submit(spec).wait(),
            "bridge": partial(through_bridge, bridge),
        }
        write_shot((320, 180), 1)
        time_jobs(fronts["bridge"], 1, list(JOBS))  # warms the server and the bridge
        print(f"Seed {options.seed}.")
        costs: list[list[str]] = []
        heading = ["Seconds", "Frames", "Through", "Floor", "Floor, five outputs", *JOBS.values()]
        print_table(heading, rows(options.case or CASES, fronts, options.seed, costs))
        print_table(["Seconds a megapixel", "Frames", "Through", *list(JOBS.values())[:-1]], costs)


if __name__ == "__main__":
    main()
