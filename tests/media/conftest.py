import pytest


@pytest.fixture(autouse=True)
def no_studio_config(monkeypatch):
    monkeypatch.delenv("OCIO", raising=False)
