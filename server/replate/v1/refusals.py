"""Errors and the gRPC status codes that carry them. The client raises the class that the server raised."""

from grpc import StatusCode

from replate.errors import ReplateError, UsageError


class Unauthenticated(ReplateError):
    """The token is missing or wrong."""


class Denied(ReplateError):
    """A path leads outside the allowed folders."""


class NotFound(ReplateError):
    """The server has no such job or upload."""


class Conflict(ReplateError):
    """Another job has this request id or this output."""


class OverLimit(ReplateError):
    """The request is past one of the server's stated limits."""


class Corrupted(ReplateError):
    """A file's bytes do not match its digest."""


class Incompatible(ReplateError):
    """The client and the server speak different versions."""


class Unavailable(ReplateError):
    """The server cannot be reached, or is stopping."""


_CODES: dict[type[ReplateError], StatusCode] = {
    UsageError: StatusCode.INVALID_ARGUMENT,
    Unauthenticated: StatusCode.UNAUTHENTICATED,
    Denied: StatusCode.PERMISSION_DENIED,
    NotFound: StatusCode.NOT_FOUND,
    Conflict: StatusCode.ALREADY_EXISTS,
    OverLimit: StatusCode.RESOURCE_EXHAUSTED,
    Corrupted: StatusCode.DATA_LOSS,
    Incompatible: StatusCode.UNIMPLEMENTED,
    Unavailable: StatusCode.UNAVAILABLE,
}
_ERRORS = {code: error for error, code in _CODES.items()}


def code_for(error: Exception) -> StatusCode:
    return next((code for kind, code in _CODES.items() if isinstance(error, kind)), StatusCode.FAILED_PRECONDITION)


def error_for(code: StatusCode, message: str) -> ReplateError:
    return _ERRORS.get(code, ReplateError)(message)
