"""Logging, as one JSON object per line on standard error. Pass fields with `extra=`."""

import logging
from collections.abc import Mapping
from contextvars import ContextVar
from types import MappingProxyType

from pythonjsonlogger.json import JsonFormatter

from souveraine.runtime.telemetry import metrics

_fields: ContextVar[Mapping[str, str]] = ContextVar("log_fields", default=MappingProxyType({}))


def set_log_fields(**fields: str) -> None:
    """Replaces the fields on every line that this task, and the tasks that it starts, log from now on."""
    _fields.set({name: value for name, value in fields.items() if value})


def current_run_id() -> str:
    return _fields.get().get("run_id", "")


def _add_fields(record: logging.LogRecord) -> bool:
    record.__dict__.update(_fields.get())
    metrics.LOG_LINES.labels(record.levelname.lower()).inc()
    return True


def configure_logs(service: str, level: str) -> None:
    metrics.LOG_LINES.labels("error")  # So that the first error shows as an increase.
    handler = logging.StreamHandler()
    handler.addFilter(_add_fields)
    handler.setFormatter(
        JsonFormatter(
            ["levelname", "name", "message"],
            rename_fields={"levelname": "level", "name": "logger"},
            static_fields={"service": service},
            timestamp=True,
        )
    )
    # Libraries stay at WARNING: below it they log addresses and headers, which may hold secrets.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("", "_gateway", "_consciousness", "_memfs", "_bifrost", "_cli"):
        logging.getLogger(f"souveraine{package}").setLevel(level.upper())
