"""Every metric. No label holds text that a client chose, so the number of series is bounded."""

from collections.abc import Awaitable, Callable

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)

BEFORE_SCRAPE: list[Callable[[], Awaitable[None]]] = []
"""Functions that run before each scrape, to set the gauges that need a read of the store."""


def _timer(name: str, meaning: str, *labels: str) -> Histogram:
    return Histogram(f"souveraine_{name}_seconds", meaning, labels, buckets=_SECONDS)


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(f"souveraine_{name}_total", meaning, labels)


def _gauge(name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(f"souveraine_{name}", meaning, labels)


LOG_LINES = _counter("log_lines", "Lines logged", "level")
HTTP_RESPONSES = _counter("http_responses", "Responses begun", "route", "status")
HTTP_SECONDS = _timer("http", "From a request to its response's headers", "route")
RPC_SECONDS = _timer("rpc", "gRPC calls served", "method")
RPC_ERRORS = _counter("rpc_errors", "gRPC calls that ended in an error", "method", "code")
TURN_SECONDS = _timer("turn", "From a stored message to its run's end", "stop_reason")
WAIT_SECONDS = _timer("queue_wait", "From being queued to being taken up", "queue")
QUEUED = _gauge(
    "queued", "Runs that no worker holds, a pass's unfinished tasks, or unsent deliveries", "queue"
)
QUEUE_LAG = _gauge("queue_lag_seconds", "The age of the oldest in the queue", "queue")
TOOL_CALLS = _counter("tool_calls", "Tool calls run on the server", "outcome")
PASS_SECONDS = _timer("pass", "Jobs of a background pass", "queue", "outcome")
MODEL_CALLS = _counter("model_calls", "Attempts at a chat call", "provider", "outcome")
MODEL_FIRST_TOKEN = _timer("model_first_token", "From a chat call to its first token", "provider")
TOKENS = _counter("tokens", "Tokens used", "provider", "kind", "purpose")
DELIVERIES = _counter("deliveries", "Deliveries sent, and attempts that failed", "queue", "outcome")
FAILED_DELIVERIES = _gauge("failed_deliveries", "Deliveries that were given up and are still kept", "queue")
DISK_FREE = _gauge("disk_free_bytes", "Free space", "volume")
