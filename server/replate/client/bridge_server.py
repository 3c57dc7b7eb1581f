"""The bridge's side of the server: finding it, starting it, and saying how it is."""

from collections.abc import Callable
from functools import cached_property

from replate.client.api import Client
from replate.client.daemon import ensure_server
from replate.errors import ReplateError
from replate.v1.local import is_loopback, running_server

Reply = Callable[..., None]
LOCAL_PATIENCE, REMOTE_PATIENCE = 2, 30  # seconds to wait for a server that has gone; nothing restarts the local one


class ServerLink:
    def __init__(self, address: str, shared_storage: bool, reply: Reply) -> None:
        self._address, self._reply = address, reply
        self.is_local = not address
        self.transfers = bool(address) and not shared_storage and not is_loopback(address)

    @cached_property
    def client(self) -> Client:
        return Client(self._address or None, reconnect_seconds=LOCAL_PATIENCE if self.is_local else REMOTE_PATIENCE)

    def start(self) -> None:
        if self._is_stopped():
            self._reply("server", state="starting")
            ensure_server()

    def report(self, start: bool = False) -> None:
        try:
            if start:
                self.start()
            if self._is_stopped():
                self._reply("server", state="stopped", has_model=self.has_model())
                return
            found = self.client.capabilities()
            self._reply(
                "server",
                state="ready",
                address=self.client.address,
                version=found.version,
                engine=found.automatic_engine,
                device=", ".join(dict.fromkeys(worker.device for worker in found.workers)),
                has_model=self.has_model(),
            )
        except Exception as error:
            self.report_failure(error)

    def report_failure(self, error: Exception) -> None:
        self._reply("server", state="failed", error=sentence(error))

    def has_model(self) -> bool:
        """Another server fetches its own."""
        from replate.engines.lite.weights import has_backbone

        return not self.is_local or has_backbone()

    def _is_stopped(self) -> bool:
        return self.is_local and not running_server()


def sentence(error: Exception | str) -> str:
    expected = isinstance(error, ReplateError | OSError | str)
    return " ".join((str(error) if expected else f"replate failed unexpectedly: {error!r}").splitlines())
