"""An evaluation's record as text."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

COLUMNS = {
    "psnr": ("PSNR ↑", 2),
    "ssim": ("SSIM ↑", 3),
    "lpips": ("LPIPS ↓", 3),
    "fid": ("FID ↓", 1),
    "fvd": ("FVD ↓", 1),
    "flicker": ("Flicker ↓", 2),
}
LABEL, CELL = 38, 10


def table_lines(record: Mapping[str, Any]) -> Iterator[str]:
    engine, names = record["engine"], [name for name in record["metrics"] if name not in record["missing"]]
    width, height = engine["work_size"]
    steps = f", {engine['steps']} steps" if engine["redraws"] else ""
    yield (
        f"{engine['name']} ({engine['weights'] or 'shipped weights'}) at {width}x{height}{steps}, "
        f"seed {engine['seed']}; clips: {len(record['clips'])}, of up to {record['most_frames']} frames"
    )
    for target, rows in groupby(record["rows"], lambda row: row["target"]):
        title = "picture, after the first frame" if target == "rgb" else target
        yield f"\n{title:<{LABEL}}" + "".join(f"{COLUMNS[name][0]:>{CELL}}" for name in names)
        for row in rows:
            label = f"  {'baseline: ' * row['is_baseline']}{row['method']}"
            cells = "".join(f"{_figure(name, row['scores']):>{CELL}}" for name in names)
            yield f"{label:<{LABEL}}" + (f"not run: {row['not_run']}" if row["not_run"] else cells)
    if record["missing"]:
        yield ""
    for name, cure in record["missing"].items():
        yield f"{COLUMNS[name][0].split()[0]} is missing: {cure}"


def _figure(name: str, scores: Mapping[str, float]) -> str:
    return f"{scores[name]:.{COLUMNS[name][1]}f}" if name in scores else "-"
