"""The server's log: one JSON object a line."""

import json
import logging
from datetime import UTC, datetime
from logging.handlers import RotatingFileHandler
from pathlib import Path

_logger = logging.getLogger("replate.service")


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "event": record.getMessage()}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line | getattr(record, "fields", {}), default=str)


def start_logging(file: Path | None) -> None:
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
    handler = RotatingFileHandler(file, maxBytes=20 * 2**20, backupCount=3) if file else logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], force=True)
    _logger.setLevel(logging.INFO)


def log(event: str, **fields: object) -> None:
    _logger.info(event, extra={"fields": fields})


def warn(event: str, **fields: object) -> None:
    _logger.warning(event, extra={"fields": fields})
