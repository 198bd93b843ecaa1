"""Logs: one JSON object a line, on standard error. No line holds a query, a body or a key."""

import asyncio
import contextlib
import logging
import os
from datetime import UTC, datetime
from typing import Any

import orjson

_ATOMIC_BYTES = 4096  # A write up to this size is not mixed with those of other processes.
_FLUSH_SECONDS = 0.05


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["trace"] = self.formatException(record.exc_info)
        return orjson.dumps(line).decode()


def configuration(level: str) -> dict[str, Any]:
    """For `logging.config.dictConfig`."""
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"json": {"()": JsonFormatter}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {name: {"level": level.upper()} for name in ("app", "uvicorn.error")},
    }


class RequestLog:
    """A line for each request. Lines are written in batches, since `logging` costs as much as a prediction."""

    def __init__(self) -> None:
        self._verbose = logging.getLogger(__name__).isEnabledFor(logging.INFO)
        self._pending = bytearray()

    def write(self, line: dict[str, Any]) -> None:
        status = line["status"]
        if status < 500 and not self._verbose:
            return
        line["time"] = datetime.now(UTC)
        line["level"] = "info" if status < 500 else "warning" if status == 503 else "error"
        text = orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)
        if len(self._pending) + len(text) > _ATOMIC_BYTES:
            self.flush()
        if not self._pending:
            asyncio.get_running_loop().call_later(_FLUSH_SECONDS, self.flush)
        self._pending += text

    def flush(self) -> None:
        with contextlib.suppress(OSError):  # A full disk under the log must not stop predictions.
            os.write(2, self._pending)
        self._pending.clear()
