"""Every test runs an installed copy of the plug-in in a fake Nuke, against one real bridge and server."""

import atexit
import os
import runpy
import shutil
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import pytest

from replate import Client
from replate.client.daemon import ensure_server, stop_server
from replate.install.nuke import write_plugin

HERE = Path(__file__).parent
PLUGIN = Path(tempfile.mkdtemp(prefix="replate plugin "))
atexit.register(shutil.rmtree, PLUGIN)
write_plugin(PLUGIN)
sys.path[:0] = [str(PLUGIN), str(HERE / "fakes"), str(HERE)]
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

import nuke_shots  # noqa: E402
import replate_nuke  # noqa: E402
from replate_nuke import session  # noqa: E402

import nuke  # noqa: E402


@pytest.fixture(scope="session")
def environment(private_settings, tmp_path_factory):
    """For the bridge and any other Nuke. The server that they start is theirs alone."""
    home = tmp_path_factory.mktemp("nuke-home")
    paths = os.pathsep.join([str(PLUGIN), str(HERE / "fakes")])
    variables = {"REPLATE_HOME": str(home), "REPLATE_SERVER": "", "PYTHONPATH": paths, "OMP_NUM_THREADS": "1"}
    variables = os.environ | variables | {"FAKE_NUKE_PYTHON": sys.executable, "REPLATE_BACKBONE": str(home / "dino")}
    session.link = replate_nuke.hostlink.Link(environment=variables)
    yield variables
    session.link.close()
    stop_server(home / "server")


@pytest.fixture(scope="session")
def model(environment):
    """An untrained backbone, so that passes need no download. They are poor, but rebuild the picture all the same."""
    import torch
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    Dinov2Model(Dinov2Config(hidden_size=384, num_attention_heads=6)).save_pretrained(environment["REPLATE_BACKBONE"])


@pytest.fixture(scope="session")
def plugin():
    return PLUGIN


@pytest.fixture(autouse=True)
def script(environment, tmp_path):
    """A new, saved script, in a folder whose name has a space."""
    folder = tmp_path / "my shot"
    folder.mkdir()
    nuke.scriptClear()
    nuke.scriptSaveAs(str(folder / "comp.nk"))
    yield folder
    assert not nuke.Undo.fake_open, "an undo group was left open"
    assert not nuke.Undo.disabled(), "undo was left disabled"
    assert nuke.thisGroup() is nuke.root()
    for job in list(session.link.jobs.values()):
        session.link.cancel(job)
        session.link.forget(job)


@pytest.fixture
def client(environment):
    """Of the bridge's server, started as the bridge would start it if no earlier test has."""
    with patch.dict(os.environ, environment), Client(ensure_server()) as connected:
        yield connected


@pytest.fixture
def resume(client):
    """Holds the server's workers still, so that jobs stay running until this is called."""
    workers = [worker.pid for worker in client.capabilities().workers]

    def send(number=signal.SIGCONT):
        for pid in workers:
            os.kill(pid, number)

    send(signal.SIGSTOP)
    yield send
    with suppress(ProcessLookupError):
        send()


@pytest.fixture(scope="session")
def footage(tmp_path_factory):
    return nuke_shots.write_shot(tmp_path_factory.mktemp("plates") / "room take 1")


@pytest.fixture
def plate(footage):
    return nuke_shots.read_node(footage)


@pytest.fixture
def node(plate):
    return nuke_shots.replate_node(plate)


@pytest.fixture(scope="session")
def application():
    from PySide6.QtWidgets import QApplication

    return QApplication.instance() or QApplication([])


@pytest.fixture
def interface(application, plugin):
    """What Nuke Studio's start-up adds. Tests poll by hand."""
    nuke.env["studio"] = True
    runpy.run_path(plugin / "menu.py")
    nuke.env["studio"] = False
    replate_nuke.menus.start_polling().stop()
