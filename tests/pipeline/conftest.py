import pytest


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("REPLATE_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
