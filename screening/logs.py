"""Structured logs that hold no patient identifiers.

Our own lines name studies and photographs by row number. Other libraries' lines, warnings and the text of an
unexpected exception may quote a header, so only their origin is logged.
"""

import json
import logging
import sys
import threading
import traceback
from datetime import UTC, datetime
from types import TracebackType

from screening.settings import Settings

# These never see a header: the queue carries lane names, and the server's errors are about sockets.
TRUSTED = ("screening", "celery", "kombu", "uvicorn.error")
# These remark on every irregular file.
SILENCED = ("pydicom", "pynetdicom", "httpx2", "PIL", "fontTools", "uvicorn.access", "py.warnings")

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}

log = logging.getLogger(__name__)


class Formatter(logging.Formatter):
    """One JSON object a line, or the same fields as text. Fields are what a call passes as `extra`."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self.as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC)
        trusted = record.name.startswith(TRUSTED)
        message = record.getMessage() if trusted else f"{record.name} logged at {record.module}:{record.lineno}"
        ours = record.name.startswith("screening")
        fields = {name: value for name, value in vars(record).items() if ours and name not in _STANDARD}
        if record.exc_info and record.exc_info[1]:
            fields["exception"] = trace_of(record.exc_info[1])
        if self.as_json:
            line = {"time": moment.isoformat(timespec="milliseconds"), "level": record.levelname.lower()}
            return json.dumps(line | {"logger": record.name, "message": message} | fields, default=str)
        pairs = "".join(f"  {name}={value}" for name, value in fields.items())
        return f"{moment.astimezone():%H:%M:%S} {record.levelname:<7} {message}{pairs}"


def trace_of(error: BaseException) -> str:
    """An exception's type and where it was raised, innermost first, without its text."""
    frames = reversed(traceback.extract_tb(error.__traceback__))
    places = " < ".join(f"{'/'.join(frame.filename.split('/')[-2:])}:{frame.lineno}" for frame in frames)
    cause = f", from {trace_of(error.__cause__)}" if error.__cause__ else ""
    return f"{type(error).__name__} at {places}{cause}"


def configure_logging(settings: Settings) -> None:
    """Send this process's logs to standard error: as text on a terminal, and as JSON elsewhere."""
    as_json = settings.log_format == "json" or (settings.log_format == "auto" and not sys.stderr.isatty())
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(as_json))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("screening").setLevel(settings.log_level.upper())
    logging.captureWarnings(True)
    for name in SILENCED:
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    sys.excepthook = _log_uncaught
    threading.excepthook = lambda raised: log.critical("A thread ended unexpectedly", exc_info=raised.exc_value)


def _log_uncaught(_: type[BaseException], error: BaseException, __: TracebackType | None) -> None:
    log.critical("The process ended unexpectedly", exc_info=error)
