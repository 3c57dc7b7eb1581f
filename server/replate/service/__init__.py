"""The render server: gRPC calls, a durable queue, and worker processes."""

from replate.service.private import local_server

__all__ = ["local_server"]
