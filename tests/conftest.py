import pytest


@pytest.fixture(scope="session", autouse=True)
def private_settings(tmp_path_factory):
    """No test reads or writes the user's own state."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REPLATE_HOME", str(tmp_path_factory.mktemp("home")))
        patch.delenv("OCIO", raising=False)
        yield
