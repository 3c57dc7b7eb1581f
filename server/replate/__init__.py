"""Repaint or relight one frame of a shot, and carry the change through the rest."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from replate.client import Client
    from replate.errors import Cancelled, ReplateError
    from replate.spec import JobSpec, Key

__version__ = "0.1.0"
__all__ = ["Cancelled", "Client", "JobSpec", "Key", "ReplateError"]

_MODULES = {"Cancelled": "errors", "Client": "client", "JobSpec": "spec", "Key": "spec", "ReplateError": "errors"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the engines load on a machine that has neither gRPC nor pydantic."""
    if name not in _MODULES:
        raise AttributeError(f"module 'replate' has no attribute {name!r}")
    return getattr(import_module(f"replate.{_MODULES[name]}"), name)
