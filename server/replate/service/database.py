"""The queue on disk. Every change is committed before it is reported, so a crash loses only the running tasks."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from replate import __version__
from replate.errors import ReplateError
from replate.v1 import replate_pb2 as pb

SCHEMA_VERSION = 1
UNFINISHED = (pb.STATE_QUEUED, pb.STATE_RUNNING)

_SCHEMA = f"""
BEGIN;
CREATE TABLE jobs (
    place INTEGER PRIMARY KEY AUTOINCREMENT,  -- the order of submission
    id TEXT NOT NULL UNIQUE,
    request_id TEXT UNIQUE,
    state INTEGER NOT NULL,
    changed REAL NOT NULL,
    destination TEXT NOT NULL,  -- the real path of the output
    version TEXT NOT NULL,  -- of the replate that settled the job
    status BLOB NOT NULL,  -- a JobStatus message, without its result
    transfer BLOB,  -- a Transfer message
    job TEXT NOT NULL,  -- the settled job, as JSON
    result BLOB  -- a Result message
);
CREATE INDEX jobs_by_state ON jobs (state, place);
CREATE TABLE finished_tasks (
    job TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    task TEXT NOT NULL,
    PRIMARY KEY (job, task)
) WITHOUT ROWID;
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""


class DatabaseError(ReplateError):
    """The queue cannot be read or written."""


@dataclass(frozen=True)
class Settled:
    job: str
    version: str
    finished_tasks: frozenset[str]


class Database:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        try:
            self._db = sqlite3.connect(path, check_same_thread=False)
        except sqlite3.Error:
            raise DatabaseError(f"{path} cannot be opened: check its owner, or give another --queue folder") from None
        with self._transaction() as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version > SCHEMA_VERSION:
                raise DatabaseError(f"{path} was written by a newer replate: upgrade, or give another --queue folder")
            # One server owns the file, and in exclusive mode the write-ahead log also works on a network disk.
            db.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON;")
            if not version:
                db.executescript(_SCHEMA)

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def put(self, status: pb.JobStatus, job: str, destination: str, transfer: pb.Transfer | None) -> None:
        """Add a job at the back of the queue, in place of any earlier attempt with its id."""
        with self._transaction() as db:
            db.execute("DELETE FROM jobs WHERE id = ?", [status.id])
            db.execute(
                "INSERT INTO jobs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)",
                [
                    *(status.id, status.request_id or None, status.state, time.time(), destination, __version__),
                    *(status.SerializeToString(), transfer and transfer.SerializeToString(), job),
                ],
            )

    def update(self, status: pb.JobStatus) -> None:
        bare = pb.JobStatus()
        bare.CopyFrom(status)
        bare.ClearField("result")
        result = status.result.SerializeToString() if status.HasField("result") else None
        with self._transaction() as db:
            db.execute(
                "UPDATE jobs SET state = ?, changed = ?, status = ?, result = ? WHERE id = ?",
                [status.state, time.time(), bare.SerializeToString(), result, status.id],
            )
            if status.state not in UNFINISHED:
                db.execute("DELETE FROM finished_tasks WHERE job = ?", [status.id])

    def finish_task(self, job_id: str, task: str) -> None:
        self._query("INSERT OR IGNORE INTO finished_tasks VALUES (?, ?)", job_id, task)

    def status(self, job_id: str) -> pb.JobStatus | None:
        for status, result in self._query("SELECT status, result FROM jobs WHERE id = ?", job_id):
            message = pb.JobStatus.FromString(status)
            if result is not None:
                message.result.ParseFromString(result)
            return message
        return None

    def id_of_request(self, request_id: str) -> str | None:
        return next((row[0] for row in self._query("SELECT id FROM jobs WHERE request_id = ?", request_id)), None)

    def settled(self, job_id: str) -> Settled:
        [(job, version)] = self._query("SELECT job, version FROM jobs WHERE id = ?", job_id)
        tasks = self._query("SELECT task FROM finished_tasks WHERE job = ?", job_id)
        return Settled(job, version, frozenset(task for (task,) in tasks))

    def transfer(self, job_id: str) -> pb.Transfer | None:
        [(stored,)] = self._query("SELECT transfer FROM jobs WHERE id = ?", job_id)
        return None if stored is None else pb.Transfer.FromString(stored)

    def unfinished(self) -> list[tuple[pb.JobStatus, str]]:
        """Each job's status and destination, oldest first."""
        rows = self._query("SELECT status, destination FROM jobs WHERE state IN (?, ?) ORDER BY place", *UNFINISHED)
        return [(pb.JobStatus.FromString(status), destination) for status, destination in rows]

    def page(self, states: Sequence[int], before: int, size: int) -> list[tuple[int, pb.JobStatus]]:
        """Each job's place and status, newest first."""
        marks = ", ".join("?" * len(states))
        query = f"SELECT place, status FROM jobs WHERE state IN ({marks}) AND place < ? ORDER BY place DESC LIMIT ?"
        return [(place, pb.JobStatus.FromString(status)) for place, status in self._query(query, *states, before, size)]

    def forget(self, finished_before: float) -> None:
        self._query("DELETE FROM jobs WHERE state NOT IN (?, ?) AND changed < ?", *UNFINISHED, finished_before)

    def _query(self, statement: str, *values: object) -> list[Any]:
        with self._transaction() as db:
            return db.execute(statement, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._db:
                yield self._db
        except sqlite3.Error as error:
            raise DatabaseError(
                f"the job queue {self._path} cannot be used ({error}): free some space, or move a damaged file away"
            ) from None
