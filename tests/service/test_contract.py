import subprocess
import sys

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from replate import JobSpec, Key, ReplateError
from replate.client import Capabilities, JobStatus, NotFound
from replate.errors import UsageError
from replate.spec import Estimate, Progress, Result
from replate.v1 import VERSION_HEADER
from replate.v1 import replate_pb2 as pb
from replate.v1.convert import relocated, to_message, to_record, to_spec
from replate.v1.local import own_token
from replate.v1.records import Limits, WorkerStatus
from service.servers import edit_spec, replate

EDIT = JobSpec.create(
    kind="edit",
    output="/o ü",
    plate="/p.####.exr",
    keys=[{"frame": 0, "picture": "/k.png", "passes": {"albedo": "/a.exr"}}, {"frame": -3, "picture": "/j.png"}],
    frames=(-5, 0),
    passes=["residual", "albedo"],
    matte="/m",
    holdout="/h",
    region="matte",
    passes_from="/from",
    base="/base",
    engine="vrgbx",
    weights="/w",
    seed=2**63 - 1,
    steps=7,
    quality="draft",
    work_size=(64, 32),
    interleave=["normal", "albedo", "normal"],
    changed=["albedo"],
    ref_guidance=0,
    colorspace="ACEScg",
    key_colorspace="",
    layer="left",
    compression="piz",
    multipart=True,
    movie="mov",
    overwrite=True,
)
RENDER = JobSpec.create(kind="render", output="/o", sources={"normal": "/n", "albedo": "/a"}, finish="raw", seed=0)


@pytest.fixture
def call(server):
    """A call as another language's client would make it."""
    with grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel:

        def call(method, request, metadata=None):
            stub = channel.unary_unary(f"/replate.v1.Replate/{method}", type(request).SerializeToString)
            return stub(
                request, metadata=[("authorization", f"Bearer {own_token()}")] if metadata is None else metadata
            )

        call.channel = channel
        yield call


def status_of(call, *arguments):
    with pytest.raises(grpc.RpcError) as raised:
        call(*arguments)
    assert "\n" not in raised.value.details()
    return raised.value.code().name, raised.value.details()


@pytest.mark.parametrize(
    "record", [JobSpec, Key, Progress, Result, Estimate, JobStatus, Capabilities, Limits, WorkerStatus]
)
def test_every_field_of_a_record_is_in_its_message(record):
    assert set(record.model_fields) == set(getattr(pb, record.__name__).DESCRIPTOR.fields_by_name)


@pytest.mark.parametrize("spec", [EDIT, RENDER])
def test_a_spec_survives_the_wire(spec):
    assert to_spec(pb.JobSpec.FromString(to_message(spec, pb.JobSpec).SerializeToString())) == spec


def test_unset_fields_take_the_defaults():
    message = pb.JobSpec(kind=pb.KIND_DECOMPOSE, plate="/p", output="/o")
    assert to_spec(message) == JobSpec.create(kind="decompose", plate="/p", output="/o")


def test_a_result_survives_the_wire():
    result = Result(
        **{"version": "1", "folder": "/o", "job": EDIT, "frames": (0, 0), "size": (4, 2), "colorspace": "x"},
        **{"sequences": {"edit": "e"}, "inputs": {}, "timings": {"key": 0.5}, "confidence": {-1: 0.25}, "next_key": 0},
        engine={"name": "lite", "weights": None, "work_size": [4, 2], "redraws": False},
    )
    assert to_record(to_message(result, pb.Result), Result).model_dump_json(
        exclude={"engine"}
    ) == result.model_dump_json(exclude={"engine"})
    assert to_record(to_message(result, pb.Result), Result) == result


@pytest.mark.parametrize("spec", [EDIT, RENDER])
def test_relocating_moves_every_path(spec):
    moved = to_spec(relocated(to_message(spec, pb.JobSpec), lambda path: "/moved" + path))
    paths = [moved.output, *moved.pictures(), *moved.folders()]
    assert sorted(paths) == sorted("/moved" + path for path in (spec.output, *spec.pictures(), *spec.folders()))


def test_a_number_too_large_for_the_wire_is_wrong_usage():
    with pytest.raises(UsageError):
        to_message(RENDER.model_copy(update={"frames": (1, 2**40)}), pb.JobSpec)


def test_the_client_loads_nothing_heavy():
    code = "from replate import Client; import sys; print({'torch', 'numpy', 'replate.pipeline'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_each_refusal_has_its_status(call, shot, tmp_path):
    def submit(**fields):
        spec = to_message(edit_spec(shot, tmp_path / "out"), pb.JobSpec)
        spec.MergeFrom(pb.JobSpec(**fields))
        return status_of(call, "SubmitJob", pb.SubmitJobRequest(spec=spec))

    assert status_of(call, "SubmitJob", pb.SubmitJobRequest())[0] == "INVALID_ARGUMENT"
    assert status_of(call, "GetJob", pb.GetJobRequest(id="x" * 100_000))[0] == "NOT_FOUND"
    assert status_of(call, "SubmitJob", pb.SubmitJobRequest(request_id="x" * 257))[0] == "INVALID_ARGUMENT"
    assert status_of(call, "SubmitJob", pb.SubmitJobRequest(priority=9))[0] == "INVALID_ARGUMENT"
    assert submit(kind=9)[0] == submit(steps=0)[0] == submit(passes=["depth"])[0] == "INVALID_ARGUMENT"
    assert submit(plate="plate")[1].startswith("'plate' is not an absolute path")
    code, message = submit(plate=str(tmp_path / "gone.mov"))
    assert (code, "gone.mov" in message) == ("FAILED_PRECONDITION", True)
    assert not list(tmp_path.iterdir())


def test_versions_are_negotiated(call, shot, tmp_path):
    newer = [("authorization", f"Bearer {own_token()}"), (VERSION_HEADER, "2")]
    assert pb.Capabilities.FromString(call("GetCapabilities", pb.GetCapabilitiesRequest(), newer)).max_api_version == 1
    code, message = status_of(call, "ListJobs", pb.ListJobsRequest(), newer)
    assert (code, "upgrade" in message) == ("UNIMPLEMENTED", True)

    spec = to_message(edit_spec(shot, tmp_path / "out"), pb.JobSpec)
    spec.MergeFromString(b"\xc0\x3e\x01")  # field 1000, from a later contract
    assert status_of(call, "SubmitJob", pb.SubmitJobRequest(spec=spec))[0] == "UNIMPLEMENTED"


@pytest.mark.parametrize("metadata", [[], [("authorization", "Bearer wrong")], [("authorization", "Bearer ")]])
def test_every_call_needs_the_token(call, metadata):
    for method in pb.DESCRIPTOR.services_by_name["Replate"].methods:
        assert status_of(call, method.name, pb.GetCapabilitiesRequest(), metadata)[0] == "UNAUTHENTICATED"


def test_health_needs_no_token(call):
    for service in ("", "replate.v1.Replate"):
        reply = health_pb2_grpc.HealthStub(call.channel).Check(health_pb2.HealthCheckRequest(service=service))
        assert reply.status == reply.SERVING


def test_limits_are_stated_above_real_use(client):
    limits = client.capabilities().limits
    assert limits.frame_side >= 8192
    assert limits.frame_pixels >= 8192 * 4320
    assert limits.frames >= 100_000


def test_the_client_raises_the_servers_line(client, server):
    with pytest.raises(NotFound, match="no job 'nothing'"):
        client.attach("nothing")
    with pytest.raises(UsageError, match="batch, normal, preview"):
        client.decompose("plate", "out", priority="urgent")
    with pytest.raises(ReplateError, match="REPLATE_TOKEN"), server.client(token="wrong") as stranger:
        stranger.capabilities()
    failed = replate("jobs", "show", "nothing", "--server", server.address)
    assert (failed.returncode, failed.stderr.count("\n")) == (1, 1)
