import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import PyOpenColorIO as ocio
import pytest

from replate import Client, ReplateError
from replate.client import Denied, OverLimit, Unavailable
from replate.errors import UsageError
from replate.service.listening import check_access
from replate.service.settings import Settings
from replate.v1.local import is_loopback, own_token, running_server, token_file
from service.servers import (
    Server,
    closed_address,
    command,
    edit_spec,
    paused,
    pixels,
    reach,
    replate,
    run_alone,
    write_shot,
)


@pytest.fixture(scope="module")
def studio(tmp_path_factory, shot):
    """A server set up as for a network, but on loopback."""
    if not shutil.which("openssl"):
        pytest.skip("openssl makes the certificate")
    root = tmp_path_factory.mktemp("studio")
    shutil.copytree(shot, root / "shows" / "shot")
    certify(root)
    (root / "show.ocio").write_text(show_config())
    options = ["--tls-cert", root / "cert.pem", "--tls-key", root / "key.pem", "--allow", root / "shows"]
    limits = ["--max-queue", 2, "--max-upload-gb", 0.001, "--allow-ocio", root / "show.ocio"]
    with Server(root, *options, *limits) as server:
        yield server


@pytest.fixture
def artist(studio):
    with studio.client(ca=studio.folder / "cert.pem", token=own_token()) as client:
        yield client


@pytest.fixture
def inside(studio, tmp_path):
    return shutil.copytree(studio.folder / "shows" / "shot", studio.folder / "shows" / tmp_path.name)


def certify(folder):
    request = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    files = ["-keyout", folder / "key.pem", "-out", folder / "cert.pem"]
    subprocess.run(["openssl", *request.split(), *files], check=True, capture_output=True)
    return folder / "cert.pem"


def show_config(gamma=2.0):
    config = ocio.Config.CreateFromFile("ocio://cg-config-latest")
    config.addColorSpace(ocio.ColorSpace(name="show", toReference=ocio.ExponentTransform([gamma] * 3 + [1.0])))
    return config.serialize()


def test_only_the_owner_can_read_the_token(tmp_path, monkeypatch):
    monkeypatch.setenv("REPLATE_HOME", str(tmp_path))
    assert own_token() == own_token()
    assert token_file().stat().st_mode & 0o777 == 0o600
    token_file().chmod(0o644)
    with pytest.raises(ReplateError, match="other users can read"):
        own_token()
    assert "other users can read" in command("doctor").stdout


def test_the_token_goes_only_to_this_users_own_servers(server, monkeypatch):
    received = []

    def record(request, context):
        received.append(dict(context.invocation_metadata())["authorization"])
        return b""

    calls = {"ListJobs": grpc.unary_unary_rpc_method_handler(record)}
    stranger = grpc.server(ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("replate.v1.Replate", calls)])
    address = f"127.0.0.1:{stranger.add_insecure_port('127.0.0.1:0')}"
    stranger.start()
    try:
        with Client(address) as client:
            list(client.jobs())
            monkeypatch.setenv("REPLATE_TOKEN", "theirs")
            list(client.jobs())
    finally:
        stranger.stop(0)
    assert [value.split() for value in received] == [["Bearer"], ["Bearer", "theirs"]]

    monkeypatch.setenv("REPLATE_CA", "theirs.pem")
    with Client(server.address.replace("127.0.0.1", "localhost")) as own:
        assert own.capabilities().workers
    with pytest.raises(ReplateError, match=r"theirs\.pem cannot be read"):
        Client(address).capabilities()
    assert own_token() not in server.log.read_text()


@pytest.mark.parametrize("address", ["0.0.0.0:1", "[::]:1", "192.0.2.1:1", "gpu.example:1", "127.0.0.1.example:1"])
def test_any_other_address_needs_tls_and_folders(address, tmp_path):
    """Only the rule is checked: nothing is bound or called."""
    tls = {"certificate": Path("cert.pem"), "key": Path("key.pem")}
    for partial in ({}, tls, {"allowed": (tmp_path,)}):
        with pytest.raises(UsageError, match="needs TLS and a list of folders"):
            check_access(Settings(address, tmp_path, **partial))
    check_access(Settings(address, tmp_path, allowed=(tmp_path,), **tls))
    assert Client(address)._connection.uses_tls


def test_loopback_is_known_by_every_name():
    assert all(map(is_loopback, ["127.0.0.1:1", "localhost:1", "[::1]:1"]))
    for wrong in ("localhost", ":1", "host:port", "host:65536", "http://host:1"):
        with pytest.raises(UsageError, match="HOST:PORT"):
            Client(wrong)


def test_tls_needs_the_right_certificate(studio, artist, inside, shot_pixels, tmp_path, monkeypatch):
    assert pixels(artist.submit(edit_spec(inside, inside / "out")).wait().folder) == shot_pixels
    with pytest.raises(Unavailable), studio.client() as plain:
        plain.capabilities()
    with Client(running_server(studio.folder / "queue").address) as local:
        assert local.capabilities().allowed_folders == [str(studio.folder / "shows")]

    monkeypatch.setenv("REPLATE_CA", str(certify(tmp_path)))
    refused = replate("jobs", "--server", studio.address)
    assert (refused.returncode, refused.stderr.count("\n"), "REPLATE_CA" in refused.stderr) == (1, 1, True), refused


def test_paths_outside_the_allowed_folders_are_refused(studio, artist, inside, shot, tmp_path):
    shows = studio.folder / "shows"
    (inside / "door").symlink_to(tmp_path)
    (inside / "linked.png").symlink_to(shot / "key.png")
    linked_frame = shutil.copytree(inside / "plate", inside / "linked")
    (linked_frame / "plate.1002.png").unlink()
    (linked_frame / "plate.1002.png").symlink_to(shot / "plate" / "plate.1002.png")
    (inside / "weights" / "deep").mkdir(parents=True)
    (inside / "weights" / "deep" / "file").symlink_to(shot / "key.png")
    neighbour = shutil.copytree(shot, studio.folder / "shows-2", dirs_exist_ok=True)

    earlier = Path(artist.submit(edit_spec(inside, inside / "earlier")).wait().folder)
    record = json.loads((earlier / "result.json").read_text())
    (earlier / "result.json").write_text(json.dumps(record | {"keys": [str(shot / "key.png")]}))
    (inside / "linked_output").mkdir()
    (inside / "linked_output" / "edit").symlink_to(tmp_path)

    for fields in [
        {"plate": shot / "plate"},
        {"plate": tmp_path / "does not exist"},
        {"plate": neighbour / "plate"},
        {"plate": shows / ".." / "shows-2" / "plate"},
        {"plate": linked_frame},
        {"plate": linked_frame / "plate.####.png"},
        {"keys": [{"frame": 1001, "passes": {"albedo": inside / "linked.png"}}]},
        {"matte": inside / "linked.png"},
        {"holdout": shot / "key.png"},
        {"weights": inside / "weights"},
        {"passes_from": tmp_path},
        {"base": earlier, "frames": (1001, 1001)},
        {"output": earlier, "overwrite": True},
        {"output": inside / "linked_output", "overwrite": True},
        {"output": inside / "door" / "out"},
        {"output": shows / "new" / ".." / ".." / "out"},
        {"output": shows / ".." / "new" / ".." / "shows" / "out"},
        {"output": studio.folder / "queue" / "transfers" / "out"},
    ]:
        spec = edit_spec(inside, **{"output": inside / "out"} | fields)
        for call in (artist.estimate, artist.submit):
            with pytest.raises(Denied, match="outside the server's allowed folders"):
                call(spec)
    assert not list(tmp_path.iterdir())


def test_a_link_that_is_changed_while_the_job_waits_does_not_escape(artist, inside, tmp_path):
    with paused(artist):
        reach(artist.submit(edit_spec(inside, inside / "first")), "inputs")
        job = artist.submit(edit_spec(inside, inside / "later" / "out"))
        (inside / "later").symlink_to(tmp_path)
    with pytest.raises(ReplateError, match="outside the server's allowed folders"):
        job.wait()
    assert not list(tmp_path.iterdir())


def test_a_transfer_needs_no_allowed_folder(artist, shot, shot_pixels, tmp_path):
    assert pixels(artist.submit(edit_spec(shot, tmp_path / "out"), transfer=True).wait().folder) == shot_pixels


def test_requests_past_a_limit_are_refused(artist, inside, tmp_path):
    with paused(artist):
        jobs = [artist.submit(edit_spec(inside, inside / name)) for name in "ab"]
        with pytest.raises(OverLimit, match="queue is full, at 2"):
            artist.submit(edit_spec(inside, inside / "c"))
    jobs[1].wait()
    large = write_shot(tmp_path / "large", frames=2, size=(1024, 768))
    with pytest.raises(OverLimit, match="past the limit of 1,000,000"):
        artist.submit(edit_spec(large, tmp_path / "out"), transfer=True)
    wide = write_shot(inside / "wide", frames=1, size=(16388, 8))
    with pytest.raises(ReplateError, match="limit of 16384 pixels"):
        artist.submit(edit_spec(wide, inside / "out"))
    shutil.copy(inside / "key.png", inside / "plate" / "plate.101001.png")
    with pytest.raises(ReplateError, match="limit of 100,000"):
        artist.submit(edit_spec(inside, inside / "out"))


def test_a_job_runs_under_its_clients_colour_configuration(client, artist, inside, tmp_path, monkeypatch):
    def spec(name):
        return edit_spec(inside, inside / name, colorspace="show")

    (tmp_path / "copy.ocio").write_text(show_config())
    monkeypatch.setenv("OCIO", str(tmp_path / "copy.ocio"))
    expected = pixels(run_alone(spec("alone")).folder)
    assert pixels(client.submit(spec("local")).wait().folder) == expected
    assert pixels(artist.submit(spec("remote")).wait().folder) == expected

    (tmp_path / "copy.ocio").write_text(show_config(gamma=2.5))
    with pytest.raises(ReplateError, match="--allow-ocio"):
        artist.submit(spec("other"))
    monkeypatch.delenv("OCIO")
    with pytest.raises(ReplateError, match="show"):
        client.submit(spec("none"))


def test_proxy_variables_do_not_break_loopback(server, monkeypatch):
    for name in ("http_proxy", "https_proxy", "grpc_proxy"):
        monkeypatch.setenv(name, f"http://{closed_address()}")
    for name in ("no_proxy", "no_grpc_proxy"):
        monkeypatch.delenv(name, raising=False)
    with server.client() as client:
        assert client.capabilities().workers


def test_the_doctor_names_each_cure(server, tmp_path, monkeypatch):
    def findings(address):
        result = command("doctor", "--json", "--server", address)
        return result.exit_code, {finding["check"]: finding for finding in json.loads(result.stdout)}

    _, found = findings(server.address)
    assert all(found[check]["ok"] for check in ("weights", "colour", "server")), found

    monkeypatch.setenv("OCIO", str(tmp_path / "missing.ocio"))
    monkeypatch.setenv("REPLATE_HOME", str(tmp_path))
    (tmp_path / "chosen_weights.json").write_text(json.dumps({"format": 1, "weights": str(tmp_path / "gone")}))
    status, found = findings(closed_address())
    assert status == 1
    for check, cure in {"weights": "replate models", "colour": "unset it", "server": "replate serve"}.items():
        assert (found[check]["ok"], cure in found[check]["text"]) == (False, True)
