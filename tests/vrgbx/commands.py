"""Run `replate` in this process, which saves importing diffusers each time."""

from typer.testing import CliRunner

from replate.cli import app
from replate.errors import ReplateError


def replate(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def refused(*arguments):
    error = CliRunner().invoke(app, list(map(str, arguments))).exception
    assert isinstance(error, ReplateError), repr(error)
    assert "\n" not in str(error)
    return str(error)
