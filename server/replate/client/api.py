"""The client that pipeline scripts, the command line and the add-ons' bridge all use."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from replate.client.connection import Connection
from replate.client.job import RemoteJob
from replate.client.transfer import upload
from replate.errors import UsageError
from replate.spec import Estimate, JobSpec, Key
from replate.v1 import replate_pb2 as pb
from replate.v1.colour import colour_config
from replate.v1.convert import enum_value, to_message, to_record
from replate.v1.records import Capabilities, JobStatus, Priority, State
from replate.v1.refusals import NotFound

Location = str | Path
# By frame: a picture, or passes by name ("picture" among them for both).
Keys = Mapping[int, Location | Mapping[str, Location]] | Iterable[Key]

ANSWER_SECONDS = 60


class Client:
    """A connection to a render server, safe to share between threads.

    With no address, it finds this user's local server. Any address but loopback is reached over TLS, trusting `ca`
    (or REPLATE_CA) in place of the system's authorities. `token` defaults to the token under REPLATE_HOME for this
    user's own servers, and to REPLATE_TOKEN for any other. A job that is being watched waits `reconnect_seconds` for a
    server that has gone.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        token: str | None = None,
        ca: Location | None = None,
        reconnect_seconds: float = 30,
    ) -> None:
        self._connection = Connection(address, token, ca)
        self._reconnect_seconds = reconnect_seconds

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Jobs carry on."""
        self._connection.close()

    @property
    def address(self) -> str | None:
        """As given, or as found by the latest call."""
        return self._connection.address

    def capabilities(self) -> Capabilities:
        reply = self._connection.call("GetCapabilities", pb.GetCapabilitiesRequest(), ANSWER_SECONDS)
        return to_record(reply, Capabilities)

    def estimate(self, spec: JobSpec, *, transfer: bool = False) -> Estimate:
        """Check a job and say what it would cost, without running it. With `transfer`, the inputs are uploaded."""
        request = pb.EstimateJobRequest(
            spec=to_message(spec, pb.JobSpec),
            transfer=upload(self._connection, spec) if transfer else None,
            colour_config=colour_config(),
        )
        return to_record(self._connection.call("EstimateJob", request), Estimate)

    def submit(
        self, spec: JobSpec, *, priority: Priority = "normal", request_id: str | None = None, transfer: bool = False
    ) -> RemoteJob:
        """Queue a job. A `request_id` that was sent before returns that job.

        With `transfer`, the server needs no access to this machine's files: the inputs are uploaded now, and the job's
        `wait` downloads the result.
        """
        request_id = "" if request_id is None else str(request_id)
        uploads = transfer and not (request_id and self._has_request(request_id))
        request = pb.SubmitJobRequest(
            spec=to_message(spec, pb.JobSpec),
            priority=enum_value(pb.Priority.DESCRIPTOR, priority),
            request_id=request_id,
            transfer=upload(self._connection, spec) if uploads else None,
            colour_config=colour_config(),
        )
        return self._job(self._connection.call("SubmitJob", request).id)

    def decompose(self, plate: Location, output: Location, **options: Any) -> RemoteJob:
        """Split a plate into passes. `options` are those of `submit`, and the fields of JobSpec."""
        return self._submit_fields(kind="decompose", plate=plate, output=output, **options)

    def edit(self, plate: Location, keys: Keys, output: Location, **options: Any) -> RemoteJob:
        """Carry keys through a plate: `keys` is like {1001: "key.png", 1040: {"albedo": "paint.exr"}}."""
        return self._submit_fields(kind="edit", plate=plate, keys=_key_fields(keys), output=output, **options)

    def render(self, sources: Mapping[str, Location], output: Location, keys: Keys = (), **options: Any) -> RemoteJob:
        """Draw a picture from passes: `sources` is like {"albedo": "albedo.####.exr", ...}."""
        return self._submit_fields(kind="render", sources=sources, keys=_key_fields(keys), output=output, **options)

    def attach(self, job_id: str) -> RemoteJob:
        """The job with this id, whoever submitted it. Raises NotFound."""
        return self._job(self._connection.call("GetJob", pb.GetJobRequest(id=job_id)).id)

    def jobs(self, *states: State) -> Iterator[JobStatus]:
        """The jobs in these states, or all jobs, newest first and without their results."""
        request = pb.ListJobsRequest(states=[enum_value(pb.State.DESCRIPTOR, state) for state in states])
        while True:
            page = self._connection.call("ListJobs", request, ANSWER_SECONDS)
            yield from (to_record(job, JobStatus) for job in page.jobs)
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def _job(self, job_id: str) -> RemoteJob:
        return RemoteJob(self._connection, job_id, self._reconnect_seconds)

    def _has_request(self, request_id: str) -> bool:
        try:
            self._connection.call("GetJob", pb.GetJobRequest(request_id=request_id))
        except NotFound:
            return False
        return True

    def _submit_fields(self, **fields: Any) -> RemoteJob:
        if isinstance(frames := fields.get("frames"), range):
            if not frames or frames.step != 1:
                raise UsageError(f"frames={frames} is empty or skips frames: give the first and last, as (1001, 1048)")
            fields["frames"] = frames[0], frames[-1]
        for name in ("passes", "changed", "interleave"):
            if isinstance(fields.get(name), str):
                fields[name] = [part.strip() for part in fields[name].split(",")]
        options = {name: fields.pop(name) for name in ("priority", "request_id", "transfer") if name in fields}
        return self.submit(JobSpec.create(**fields), **options)


def _key_fields(keys: Keys) -> list[Any]:
    if not isinstance(keys, Mapping):
        listed = list(keys) if isinstance(keys, Iterable) else [keys]
        if not all(isinstance(key, Key | Mapping) for key in listed):
            raise UsageError(f'keys need their frame numbers: give them as {{1001: "key.png"}} (got {keys!r})')
        return listed
    looks = {frame: dict(look) if isinstance(look, Mapping) else {"picture": look} for frame, look in keys.items()}
    return [{"frame": frame, "picture": look.pop("picture", None), "passes": look} for frame, look in looks.items()]
