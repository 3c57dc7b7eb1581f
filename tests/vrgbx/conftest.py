import shutil

import pytest

from replate.engines.vrgbx.engine import load
from vrgbx.golden import GOLDEN, settings_for


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("REPLATE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def settings():
    return settings_for()


@pytest.fixture
def engine(settings):
    return load(settings, settings.device)


@pytest.fixture
def weights(tmp_path):
    """A copy of the golden weights, to spoil."""
    return shutil.copytree(GOLDEN, tmp_path / "weights", ignore=shutil.ignore_patterns("*_case.*", "*.tsv"))
