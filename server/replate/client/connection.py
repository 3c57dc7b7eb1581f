"""A channel to one server, with its token, whose failures are one-line errors."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import grpc

from replate.errors import ReplateError
from replate.v1 import API_VERSION, TRANSPORT_OPTIONS, VERSION_HEADER
from replate.v1.local import is_loopback, is_own, own_token, running_server, split_address
from replate.v1.refusals import Unavailable, error_for
from replate.v1.replate_pb2_grpc import ReplateStub

_OPTIONS = [
    *TRANSPORT_OPTIONS,
    ("grpc.enable_http_proxy", 0),  # proxy variables would capture even loopback
    ("grpc.use_local_subchannel_pool", 1),  # a new channel must not inherit an old one's wait to reconnect
]
_GONE = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED, grpc.StatusCode.DEADLINE_EXCEEDED)


class Connection:
    def __init__(self, address: str | None, token: str | None, ca: str | Path | None) -> None:
        self._given_address = address
        if address:
            split_address(address)
        self._token, self._ca = token, ca
        self._lock = threading.Lock()
        self._channel: grpc.Channel | None = None
        self._closed = False
        self.address = address

    def call(self, method: str, request: Any, timeout: float | None = None) -> Any:
        with self._method(method) as send:
            return send(request, timeout=timeout)

    def stream(self, method: str, request: Any) -> Iterator[Any]:
        with self._method(method) as send:
            responses = send(request)
            try:
                yield from responses
            finally:
                responses.cancel()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._channel:
                self._channel.close()

    @contextmanager
    def _method(self, name: str) -> Iterator[Callable[..., Any]]:
        with self._lock:
            if self._closed:
                raise ReplateError("the client has been closed: make a new Client, and attach to the job by its id")
            channel = self._channel = self._channel or self._open()
            address = self.address or ""
        was_own = is_own(address)
        try:
            yield partial(getattr(ReplateStub(channel), name), metadata=self._metadata(was_own))
        except grpc.RpcError as error:
            has_just_started = error.code() == grpc.StatusCode.UNAUTHENTICATED and not was_own and is_own(address)
            if error.code() not in _GONE and not has_just_started:
                raise error_for(error.code(), error.details() or error.code().name) from None
            with self._lock:
                if self._channel is channel:
                    self._channel = None  # the local server may come back on another port
            raise Unavailable(self._why_unavailable(error.details() or "")) from None

    def _open(self) -> grpc.Channel:
        self.address = self._given_address or _local_address()
        target = "dns:///{}:{}".format(*split_address(self.address))
        if not self.uses_tls:
            return grpc.insecure_channel(target, _OPTIONS)
        ca = self._authority()
        try:
            roots = Path(ca).read_bytes() if ca else None
        except OSError as error:
            raise ReplateError(f"the certificate {ca} cannot be read ({error.strerror}): check REPLATE_CA") from None
        return grpc.secure_channel(target, grpc.ssl_channel_credentials(roots), _OPTIONS)

    @property
    def uses_tls(self) -> bool:
        return bool(self._authority() or (self._given_address and not is_loopback(self._given_address)))

    def _authority(self) -> str | Path | None:
        """This user's own servers stay reachable while REPLATE_CA and REPLATE_TOKEN are set for another."""
        is_foreign = self._given_address and not is_own(self._given_address)
        return self._ca or (os.environ.get("REPLATE_CA") if is_foreign else None)

    def _metadata(self, to_own_server: bool) -> list[tuple[str, str]]:
        """The user's own token goes to no other server: whoever has it can read and write as that user."""
        foreign_token = os.environ.get("REPLATE_TOKEN", "") if self._given_address else ""
        token = (self._token or (own_token() if to_own_server else foreign_token)).strip()
        if not (token.isascii() and token.isprintable()):
            raise ReplateError("the token holds characters that no token has: copy it again from the server")
        return [("authorization", f"Bearer {token}"), (VERSION_HEADER, str(API_VERSION))]

    def _why_unavailable(self, details: str) -> str:
        if self.uses_tls and "handshake" in details.lower():
            return f"TLS to {self.address} failed: set REPLATE_CA to a certificate that vouches for that host name"
        return f"no replate server answers at {self.address}: check the address, or start one with `replate serve`"


def _local_address() -> str:
    server = running_server()
    if not server:
        raise Unavailable("no replate server is running on this machine: start one with `replate serve`")
    return server.address
