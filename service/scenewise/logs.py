"""Logging is in plain lines for a terminal, or in JSON with a line for each request."""

import logging
import warnings
from contextvars import ContextVar

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
requests = logging.getLogger("scenewise.requests")


def start_logging(log_format: str) -> None:
    handler, is_json = logging.StreamHandler(), log_format == "json"
    if is_json:
        from pythonjsonlogger.json import JsonFormatter

        renamed = {"levelname": "level", "name": "logger"}
        handler.setFormatter(JsonFormatter([*renamed, "message"], rename_fields=renamed, timestamp=True))
        handler.addFilter(_add_request_id)
    else:
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    requests.setLevel(logging.INFO if is_json else logging.WARNING)
    logging.basicConfig(handlers=[handler], force=is_json)  # Every command begins with the text format.
    # Pillow warns of large pictures and odd EXIF without naming the file. Decoding deals with both.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    for package in ("scenewise", "scenewise_models"):
        logging.getLogger(package).setLevel(logging.INFO)


def _add_request_id(record: logging.LogRecord) -> bool:
    record.request_id = request_id.get()
    return True
