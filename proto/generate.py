"""Generate the Python gRPC code from the contract. With --check, fail if the checked-in code is not current."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

PROTO = Path(__file__).resolve().parent
SERVER = PROTO.parent / "server"


def generate(folder: Path) -> None:
    plugins = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    outputs = [f"--{kind}_out={folder}" for kind in ("python", "grpc_python", "mypy", "mypy_grpc")]
    command = [sys.executable, "-m", "grpc_tools.protoc", f"-I{PROTO}", *outputs, "replate/v1/replate.proto"]
    subprocess.run(command, check=True, env={**os.environ, "PATH": plugins})


def check() -> None:
    with tempfile.TemporaryDirectory() as folder:
        generate(Path(folder))
        for fresh in Path(folder).rglob("*.py*"):
            kept = SERVER / fresh.relative_to(folder)
            if not kept.exists() or kept.read_text() != fresh.read_text():
                sys.exit(f"{kept} is out of date: run `make proto`")


if __name__ == "__main__":
    if sys.argv[1:] == ["--check"]:
        check()
    else:
        generate(SERVER)
