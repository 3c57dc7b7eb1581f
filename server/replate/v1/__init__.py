"""The gRPC contract as the client and the server share it. `make proto` generates the replate_pb2 modules."""

import os

os.environ.setdefault("GRPC_VERBOSITY", "ERROR")  # or gRPC prints its own lines among our messages and logs

API_VERSION = 1
VERSION_HEADER = "replate-api-version"
MAX_MESSAGE_BYTES = 128 * 2**20  # a result names the digest of every frame that it read
KEEPALIVE_MS = 20_000

TRANSPORT_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.keepalive_time_ms", KEEPALIVE_MS),  # notices a laptop that was closed during a call
    ("grpc.http2.max_pings_without_data", 0),
]
