import re
from pathlib import Path

import pytest

CHECKS = [
    (path.stem, name)
    for path in sorted(Path(__file__).parent.glob("inside/check_*.py"))
    for name in re.findall(r"(?m)^def check_(\w+)", path.read_text())
]


@pytest.mark.parametrize(("module", "name"), CHECKS, ids=[name for _, name in CHECKS])
def test_in_blender(blender, module, name):
    blender.run(module, f"check_{name}")
