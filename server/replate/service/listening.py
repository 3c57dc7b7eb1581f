"""Open the server's ports, on the terms that each kind of address needs."""

import os
import socket
import ssl
from contextlib import closing

import grpc

from replate.errors import ReplateError, UsageError
from replate.service.settings import Settings
from replate.v1.local import LOOPBACK, is_loopback, split_address


def check_access(settings: Settings) -> None:
    if bool(settings.certificate) != bool(settings.key):
        raise UsageError("TLS needs both --tls-cert and --tls-key")
    if not is_loopback(settings.listen) and not (settings.certificate and settings.allowed):
        raise UsageError(
            f"other machines can reach {settings.listen}, so it needs TLS and a list of folders: "
            "give --tls-cert, --tls-key and --allow FOLDER"
        )
    for folder in settings.allowed:
        if not folder.is_dir():
            raise ReplateError(f"the allowed folder {folder} does not exist: create or mount it")


def listen(server: grpc.Server, settings: Settings) -> tuple[str, str]:
    """The address that was asked for, with its real port, and the address for clients on this machine."""
    host, port = split_address(settings.listen)
    credentials = _credentials(settings)
    try:
        _check_free(host, port)
        target = f"{host}:{port}"
        port = server.add_secure_port(target, credentials) if credentials else server.add_insecure_port(target)
    except (OSError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or "the port is in use"
        raise ReplateError(
            f"cannot listen on {settings.listen} ({reason}): stop the server that is there, or give another --listen"
        ) from None
    address = f"{host}:{port}"
    # The certificate need not name loopback, so local commands get a plain port of their own.
    return address, f"{LOOPBACK}:{server.add_insecure_port(f'{LOOPBACK}:0')}" if credentials else address


def _check_free(host: str, port: int) -> None:
    """gRPC would refuse too, but only after printing a page about it."""
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
    with closing(socket.socket(family)) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
        probe.bind((host.strip("[]"), port))


def _credentials(settings: Settings) -> grpc.ServerCredentials | None:
    if not settings.certificate or not settings.key:
        return None
    pair = settings.key.read_bytes(), settings.certificate.read_bytes()
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(settings.certificate, settings.key, password="")
    except ssl.SSLError:
        raise ReplateError(
            f"{settings.certificate} and {settings.key} are not a pair: give a PEM certificate and its unencrypted key"
        ) from None
    return grpc.ssl_server_credentials([pair])
