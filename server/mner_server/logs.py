"""Writes the server's log to standard error, as text or as one JSON object on each line."""

import json
import logging
import traceback
from datetime import UTC, datetime
from typing import Any

# The fields that a log call may pass in `extra`.
_FIELDS = ("event", "address", "models")


class _TextFormatter(logging.Formatter):
    def formatException(self, ei: Any) -> str:  # noqa: N802
        """Gives the traceback and the type, but not the message, which may quote a record."""
        return "".join(traceback.format_tb(ei[2])) + getattr(ei[0], "__name__", "")


class _JsonFormatter(_TextFormatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "pid": record.process,
            "message": record.getMessage(),
        }
        line |= {name: getattr(record, name) for name in _FIELDS if hasattr(record, name)}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        elif line.get("event") == "record_failed" and "\n" in record.getMessage():
            # The extractor also logs through others' formatters, so it formats its own traceback.
            line["message"], line["traceback"] = record.getMessage().split("\n", 1)
        return json.dumps(line)


def configure(as_json: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter() if as_json else _TextFormatter("mner: %(message)s"))
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("mner_server").setLevel(logging.INFO)
