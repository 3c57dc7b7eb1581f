import pytest

from service.servers import Server, edit_spec, pixels, run_alone, write_shot


@pytest.fixture(scope="session")
def server(tmp_path_factory, private_settings):
    """Its working folder is deleted under it, which must not keep it from replacing a worker."""
    with Server(tmp_path_factory.mktemp("server"), cwd=tmp_path_factory.mktemp("gone")) as server:
        server.cwd.rmdir()
        yield server


@pytest.fixture(autouse=True)
def nothing_left_to_copy(tmp_path):
    """A repeated job copies an earlier result, too quickly for a test to catch it at work."""
    yield
    for path in tmp_path.rglob("*.exr"):
        path.unlink()


@pytest.fixture
def client(server):
    with server.client() as client:
        yield client


@pytest.fixture(scope="session")
def shot(tmp_path_factory):
    return write_shot(tmp_path_factory.mktemp("shot"))


@pytest.fixture(scope="session")
def long_shot(tmp_path_factory):
    """Three tasks each of tracking and finishing."""
    return write_shot(tmp_path_factory.mktemp("long"), frames=40, size=(96, 64), seed=1)


@pytest.fixture(scope="session")
def shot_pixels(shot, tmp_path_factory, private_settings):
    return pixels(run_alone(edit_spec(shot, tmp_path_factory.mktemp("alone") / "out")).folder)


@pytest.fixture(scope="session")
def long_pixels(long_shot, tmp_path_factory, private_settings):
    return pixels(run_alone(edit_spec(long_shot, tmp_path_factory.mktemp("alone") / "out")).folder)
