"""The add-ons' way to a server: `python -I -m replate.client.bridge`, one JSON object a line in each direction.

Requests have an `op`: status (start), submit (folder, spec, priority), attach (folder) or cancel (folder).
Replies have an `event`, server or job, and fields of the classes in hostlink/status.py. Jobs are known by their folder.
"""

import argparse
import json
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from replate.client.bridge_job import Follower
from replate.client.bridge_server import ServerLink
from replate.hostlink.process import PROTOCOL, REINSTALL


class Bridge:
    def __init__(self, address: str, shared_storage: bool, replies: BinaryIO) -> None:
        self._replies, self._lock = replies, threading.Lock()
        self._server = ServerLink(address, shared_storage, self._reply)
        self._followers: dict[str, Follower] = {}

    def handle(self, request: dict[str, Any]) -> None:
        op = request["op"]
        if op == "status":
            _in_background(self._server.report, request["start"])
            return
        follower = self._followers.get(request["folder"])
        is_new = follower is None or follower.has_ended
        if is_new or follower is None:
            follower = self._followers[request["folder"]] = Follower(Path(request["folder"]), self._server, self._reply)
        if op == "cancel":
            follower.cancelled.set()
            _in_background(follower.pass_on_cancel)
        if is_new:
            _in_background(follower.run, request.get("spec"), request.get("priority"))

    def finish(self) -> None:
        """A host that quits right after submitting or cancelling still has its way."""
        for follower in self._followers.values():
            follower.handed_over.wait()
            follower.pass_on_cancel()

    def _reply(self, event: str, **fields: Any) -> None:
        with self._lock, suppress(OSError):
            self._replies.write(json.dumps({"event": event, **fields}).encode() + b"\n")
            self._replies.flush()


def _in_background(function: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--protocol", type=int, default=PROTOCOL)
    parser.add_argument("--server", default="")
    parser.add_argument("--shared-storage", action="store_true")
    options, _ = parser.parse_known_args()
    if options.protocol != PROTOCOL:
        sys.exit(f"the add-on is from another version of replate; {REINSTALL}")
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints stays out of the replies
    bridge = Bridge(options.server, options.shared_storage, replies)
    for line in sys.stdin.buffer:
        bridge.handle(json.loads(line))
    bridge.finish()
    os._exit(0)  # threads are still blocked in gRPC streams


if __name__ == "__main__":
    main()
