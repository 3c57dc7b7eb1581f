"""Write a job template whose steps are the tasks of one or more plans."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from replate import pipeline
from replate.farm.ticket import write_ticket
from replate.files import write_text

_WITHOUT_MODEL = ("inputs", "track", "publish")  # stages


def jobs_folder(template: Path) -> Path:
    return template.with_name(f"{template.stem}.jobs")


def write_template(path: Path, jobs: Sequence[tuple[str, pipeline.Job]]) -> int:
    """Returns the number of steps. Paths go in tickets, since a template would expand `{{` in them."""
    steps: list[dict[str, Any]] = []
    for number, (shot, job) in enumerate(jobs, 1):
        write_ticket(jobs_folder(path) / f"{job.id}.json", job)
        steps += _steps(f"{number}-{_plain(shot)[:24]}", job)
    template = {
        "specificationVersion": "jobtemplate-2023-09",
        "name": f"replate {_plain(path.stem)[:100]}",
        "parameterDefinitions": [
            {
                "name": "Python",
                "type": "STRING",
                "description": "On each host, the Python that has replate installed.",
                "default": sys.executable,
            },
            {
                "name": "Jobs",
                "type": "STRING",
                "description": "The folder of settled jobs, on shared storage.",
                "default": str(jobs_folder(path).absolute()),
            },
        ],
        "steps": steps,
    }
    write_text(path, json.dumps(template, indent=2, ensure_ascii=False) + "\n")
    return len(steps)


def _steps(prefix: str, job: pipeline.Job) -> Iterator[dict[str, Any]]:
    for task in pipeline.plan(job):
        arguments = ["-P", "-m", "replate", "task", f"{{{{Param.Jobs}}}}/{job.id}.json", task.name]
        step: dict[str, Any] = {
            "name": f"{prefix} {task.name}",
            "script": {"actions": {"onRun": {"command": "{{Param.Python}}", "args": arguments}}},
        }
        if task.needs:
            step["dependencies"] = [{"dependsOn": f"{prefix} {name}"} for name in task.needs]
        if job.engine.device == "cuda" and task.stage not in _WITHOUT_MODEL:
            step["hostRequirements"] = {"amounts": [{"name": "amount.worker.gpu", "min": 1}]}
        yield step


def _plain(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name)
