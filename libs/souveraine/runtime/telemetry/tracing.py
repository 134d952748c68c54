"""Traces that follow a turn from one service to the next. OpenTelemetry is loaded only if they are wanted."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opentelemetry.trace import Span, Tracer

_EXPORT_SECONDS = 3

_tracer: "Tracer | None" = None
_traceparent = ContextVar("traceparent", default="")


@contextmanager
def exporting(service: str, endpoint: str) -> Iterator[None]:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    global _tracer
    provider = TracerProvider(resource=Resource.create({"service.name": f"souveraine-{service}"}))
    url = f"{endpoint.rstrip('/').removesuffix('/v1/traces')}/v1/traces"
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(url, timeout=_EXPORT_SECONDS)))
    _tracer = provider.get_tracer("souveraine")
    try:
        yield
    finally:
        provider.shutdown()


def traceparent() -> str:
    """The current task's span as W3C Trace Context writes it, or empty."""
    return _traceparent.get()


def span(name: str, parent: str, **attributes: str) -> AbstractContextManager["Span | None"]:
    """Opens the task's span, which stays its `traceparent` until the next. No parent begins a trace."""
    return _span(_tracer, name, parent, attributes) if _tracer else nullcontext()


@contextmanager
def _span(tracer: "Tracer", name: str, parent: str, attributes: dict[str, str]) -> Iterator["Span"]:
    from opentelemetry.trace import StatusCode, set_span_in_context
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    propagator, carrier = TraceContextTextMapPropagator(), {"traceparent": parent}
    started = tracer.start_span(name, propagator.extract(carrier), attributes=attributes)
    propagator.inject(carrier, set_span_in_context(started))
    _traceparent.set(carrier["traceparent"])
    try:
        yield started
    except Exception as error:
        # Only its kind, since its text may quote a user.
        started.set_status(StatusCode.ERROR, type(error).__name__)
        raise
    finally:
        started.end()
