"""One JSON object per line on standard error. Pass fields with `extra=`."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import MappingProxyType

from pythonjsonlogger.json import JsonFormatter

_fields: ContextVar[Mapping[str, str]] = ContextVar("log_fields", default=MappingProxyType({}))


@contextmanager
def log_fields(**fields: str) -> Iterator[None]:
    """Adds the fields to every line logged inside, by this task and the tasks it starts."""
    token = _fields.set({**_fields.get(), **fields})
    try:
        yield
    finally:
        _fields.reset(token)


def _add_fields(record: logging.LogRecord) -> bool:
    record.__dict__.update(_fields.get())
    return True


def configure_logs(service: str, level: str) -> None:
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
