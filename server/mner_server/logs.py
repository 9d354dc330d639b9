"""The server's log on standard error, as text or as a JSON object a line."""

import json
import logging
import traceback
from datetime import UTC, datetime
from typing import Any

# What a call may pass in `extra`.
_FIELDS = ("event", "address", "models")


class _Text(logging.Formatter):
    def formatException(self, ei: Any) -> str:  # noqa: N802
        """The place and the type, but not the exception's message, which may quote a record."""
        return "".join(traceback.format_tb(ei[2])) + getattr(ei[0], "__name__", "")


class _Json(_Text):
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
        return json.dumps(line)


def configure(as_json: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if as_json else _Text("mner: %(message)s"))
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("mner_server").setLevel(logging.INFO)
