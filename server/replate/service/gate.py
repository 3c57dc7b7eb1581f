"""What every call passes through: the token, the version, and the turning of errors into status codes."""

import hmac
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import grpc

from replate import __version__
from replate.errors import ReplateError
from replate.service.logs import log, warn
from replate.service.process import one_line
from replate.v1 import API_VERSION, VERSION_HEADER
from replate.v1.refusals import Incompatible, Unauthenticated, code_for

MAX_MESSAGE_BYTES = 2000  # a status travels in a header, which has a small limit


class Gate(grpc.ServerInterceptor):
    def __init__(self, token: str, open_services: Sequence[str]) -> None:
        self._authorization = f"Bearer {token}".encode()
        self._open = tuple(f"/{name}" for name in open_services)

    def intercept_service(self, continuation: Callable[[Any], Any], details: Any) -> Any:
        handler = continuation(details)
        if handler is None or details.method.startswith(self._open):
            return handler
        try:
            self._admit(details.method, dict(details.invocation_metadata))
        except ReplateError as error:
            # As a stream, so that the refusal is sent without waiting for a request, or reading it.
            return grpc.stream_stream_rpc_method_handler(_guarded(_raising(error), details.method))
        name = "_".join(
            "stream" if side else "unary" for side in (handler.request_streaming, handler.response_streaming)
        )
        guard = _guarded_stream if handler.response_streaming else _guarded
        return handler._replace(**{name: guard(getattr(handler, name), details.method)})

    def _admit(self, method: str, metadata: dict[str, str]) -> None:
        if not hmac.compare_digest(metadata.get("authorization", "").encode(), self._authorization):
            raise Unauthenticated(
                "the token is missing or wrong: set REPLATE_TOKEN to the contents of the file `token` in the "
                "server's REPLATE_HOME (in gRPC, send `authorization: Bearer TOKEN`)"
            )
        asked = metadata.get(VERSION_HEADER, str(API_VERSION))
        if asked != str(API_VERSION) and not method.endswith("/GetCapabilities"):
            raise Incompatible(
                f"the client speaks API version {asked} and this server, replate {__version__}, speaks {API_VERSION}: "
                "upgrade the older one"
            )


def _raising(error: Exception) -> Callable[[Any, Any], None]:
    def behaviour(request: Any, context: Any) -> None:
        raise error

    return behaviour


def _guarded(behaviour: Callable[[Any, Any], Any], method: str) -> Callable[[Any, Any], Any]:
    def guarded(request: Any, context: grpc.ServicerContext) -> Any:
        with _errors_as_status(context, method):
            return behaviour(request, context)

    return guarded


def _guarded_stream(behaviour: Callable[[Any, Any], Any], method: str) -> Callable[[Any, Any], Any]:
    def guarded(request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
        with _errors_as_status(context, method):
            yield from behaviour(request, context)

    return guarded


@contextmanager
def _errors_as_status(context: grpc.ServicerContext, method: str) -> Iterator[None]:
    try:
        yield
        return
    except grpc.RpcError:
        raise  # the caller has gone
    except (ReplateError, OSError) as error:
        code, message = code_for(error), one_line(error)
        log("call refused", method=method, peer=context.peer(), code=code.name, error=message)
    except Exception as error:
        code, message = grpc.StatusCode.INTERNAL, f"unexpected {type(error).__name__}: the server's log has the cause"
        warn("call failed", method=method, traceback=traceback.format_exc())
    context.abort(code, message.encode(errors="replace")[:MAX_MESSAGE_BYTES].decode(errors="ignore"))
