"""A job is a plan of idempotent tasks. The in-process run, the server's workers and the farm all execute it."""

from replate.pipeline.job import Job
from replate.pipeline.lanes import run
from replate.pipeline.meter import Meter
from replate.pipeline.plan import Task, plan, preview
from replate.pipeline.results import read_result
from replate.pipeline.runner import Runner, discard, still_done
from replate.pipeline.settle import settle

__all__ = ["Job", "Meter", "Runner", "Task", "discard", "plan", "preview", "read_result", "run", "settle", "still_done"]
