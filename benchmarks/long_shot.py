"""Peak memory and CPU time a frame of one command over a whole shot, against its first tenth.

python benchmarks/long_shot.py edit long.mp4 --key 1=key.png
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path


def measure(words: list[str], frames: range) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        command = [*words, "--frames", f"{frames[0]}-{frames[-1]}", "-o", str(Path(scratch, "out"))]
        child = subprocess.Popen(command, env=os.environ | {"REPLATE_HOME": scratch}, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit("the job failed")
    megabytes, seconds = usage.ru_maxrss / 2**10, (usage.ru_utime + usage.ru_stime) / len(frames)
    print(f"{len(frames)} frames: {megabytes:.0f} MiB, {seconds:.3f} CPU-seconds a frame", flush=True)
    return megabytes, seconds


def main() -> None:
    words = [sys.executable, "-m", "replate", *sys.argv[1:]]
    first, last = json.loads(subprocess.check_output([*words, "-o", "unused", "--dry-run", "--json"]))["frames"]
    frames = range(first, last + 1)
    part, whole = measure(words, frames[: -(-len(frames) // 10)]), measure(words, frames)
    print(f"memory {whole[0] / part[0]:.2f}x, time a frame {whole[1] / part[1]:.2f}x")


if __name__ == "__main__":
    main()
