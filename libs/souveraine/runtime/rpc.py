"""gRPC between services: the shared secret, deadlines, and errors that keep their kind."""

import asyncio
import hmac
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from typing import Any, Literal, TypeVar, cast

import grpc

from souveraine import errors
from souveraine.runtime.logs import current_run_id, set_log_fields
from souveraine.runtime.telemetry import metrics, tracing
from souveraine.runtime.telemetry.readiness import READINESS
from souveraine.settings.cluster import ClusterSettings

log = logging.getLogger(__name__)
Stub = TypeVar("Stub")

MAX_MESSAGE_BYTES = 128 * 1024 * 1024
CALL_SECONDS = 30.0
"""How long a unary call waits for its service to come back and answer, unless it says otherwise."""

_CODES: dict[type[errors.SouveraineError], grpc.StatusCode] = {
    errors.Invalid: grpc.StatusCode.INVALID_ARGUMENT,
    errors.Forbidden: grpc.StatusCode.PERMISSION_DENIED,
    errors.NotFound: grpc.StatusCode.NOT_FOUND,
    errors.Conflict: grpc.StatusCode.ABORTED,
    errors.TooLarge: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.Damaged: grpc.StatusCode.DATA_LOSS,
    errors.SouveraineError: grpc.StatusCode.FAILED_PRECONDITION,
}
_KINDS = {code: kind for kind, code in _CODES.items()} | {
    grpc.StatusCode.FAILED_PRECONDITION: errors.Unavailable
}
_CONNECTION_BROKE = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)
_SECRET_HEADER = "souveraine-secret"
_ORIGIN_HEADER = "souveraine-origin"
_DRAIN_SECONDS = 2
_MAX_DETAIL = 600  # Details travel in a header, which gRPC caps at 8 KB once percent-encoded.
_BOTH_ENDS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
]
_CLIENT = [
    *_BOTH_ENDS,
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),  # A restarted container has a new address.
    ("grpc.enable_http_proxy", 0),
]
_SERVER = [
    *_BOTH_ENDS,
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
    ("grpc.so_reuseport", 0),
    # A client looks its service up again, and so finds new replicas, only when a connection ends.
    ("grpc.max_connection_age_ms", 60_000),
    ("grpc.max_connection_age_grace_ms", 2**31 - 1),  # No limit: calls in flight keep the old connection.
]


class Peer:
    """A channel to one service. A stub built on `channel` raises our errors and outlasts a restart."""

    def __init__(self, name: Literal["memfs", "bifrost"], address: str, cluster: ClusterSettings) -> None:
        self._name = name
        self._channel = grpc.aio.insecure_channel(address, options=_CLIENT)
        self._secret = cluster.read_secret(name)
        self._stubs: dict[object, Any] = {}

    def stub(self, kind: Callable[[grpc.aio.Channel], Stub]) -> Stub:
        """A generated client of one of the service's APIs, built once."""
        if kind not in self._stubs:
            self._stubs[kind] = kind(self.channel)
        return cast(Stub, self._stubs[kind])

    @property
    def channel(self) -> grpc.aio.Channel:
        # Stubs ask a channel only for callables, and wrapping those is far cheaper than an interceptor.
        return cast(grpc.aio.Channel, self)

    async def reachable(self, timeout: float) -> bool:
        try:
            await asyncio.wait_for(self._channel.channel_ready(), timeout)
        except TimeoutError:
            return False
        return True

    async def close(self) -> None:
        await self._channel.close(None)

    def unary_unary(self, *args: Any, **kwargs: Any) -> Callable[..., Awaitable[Any]]:
        method = self._channel.unary_unary(*args, **kwargs)

        async def call(request: Any, timeout: float = CALL_SECONDS) -> Any:
            # Every unary call is safe to repeat: writes carry an operation id.
            deadline, pause = time.monotonic() + timeout, 0.05
            while True:
                try:
                    return await method(
                        request, timeout=timeout, metadata=self._metadata(), wait_for_ready=True
                    )
                except grpc.aio.AioRpcError as error:
                    if error.code() not in _CONNECTION_BROKE or time.monotonic() >= deadline:
                        raise self._translated(error) from error
                await asyncio.sleep(pause)
                pause = min(2 * pause, 1)

        return call

    def unary_stream(self, *args: Any, **kwargs: Any) -> Callable[..., AsyncIterator[Any]]:
        return self._streaming(self._channel.unary_stream(*args, **kwargs))

    def stream_stream(self, *args: Any, **kwargs: Any) -> Callable[..., AsyncIterator[Any]]:
        return self._streaming(self._channel.stream_stream(*args, **kwargs))

    def _streaming(self, method: Any) -> Callable[..., AsyncIterator[Any]]:
        async def call(request: Any, timeout: float | None = None) -> AsyncIterator[Any]:
            ready = self._channel.get_state() == grpc.ChannelConnectivity.READY
            if not ready and not await self.reachable(CALL_SECONDS):
                raise errors.Unavailable(f"{self._name} cannot be reached")
            stream = method(request, timeout=timeout, metadata=self._metadata())
            try:
                async for item in stream:
                    yield item
            except grpc.aio.AioRpcError as error:
                raise self._translated(error) from error
            finally:
                stream.cancel()

        return call

    def _metadata(self) -> tuple[tuple[str, str], ...]:
        origin = f"{current_run_id()}/{tracing.traceparent()}"
        return (_SECRET_HEADER, self._secret), (_ORIGIN_HEADER, origin)

    def _translated(self, error: grpc.aio.AioRpcError) -> errors.SouveraineError:
        if kind := _KINDS.get(error.code()):
            return kind(error.details())
        return errors.Unavailable(f"{self._name} did not answer: {error.details()}")


async def _drain_requests(requests: AsyncIterator[Any]) -> None:
    """Reads the rest of a request stream. A grpc.aio client refused in mid-write would lose the reason."""
    with suppress(Exception):
        async with asyncio.timeout(_DRAIN_SECONDS):
            async for _ in requests:
                pass


class _Interceptor(grpc.aio.ServerInterceptor):
    """Checks the secret before a handler runs, observes it, and turns its errors into status codes."""

    def __init__(self, secret: str) -> None:
        self._secret = secret.encode()

    async def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        handler = await continuation(handler_call_details)
        if handler is None:
            return None
        method, headers = handler_call_details.method, dict(handler_call_details.invocation_metadata)

        async def unary(request: Any, context: Any) -> Any:
            async with self._guarded(method, headers, context):
                return await handler.unary_unary(request, context)

        async def stream(request: Any, context: Any) -> AsyncIterator[Any]:
            async with self._guarded(method, headers, context):
                try:
                    async for item in (handler.unary_stream or handler.stream_stream)(request, context):
                        yield item
                except errors.SouveraineError:
                    if handler.request_streaming:
                        await _drain_requests(request)
                    raise

        if not handler.response_streaming:
            return handler._replace(unary_unary=unary)
        return handler._replace(**{"stream_stream" if handler.request_streaming else "unary_stream": stream})

    @asynccontextmanager
    async def _guarded(self, method: str, headers: dict[str, str], context: Any) -> AsyncIterator[None]:
        began, method = time.monotonic(), method.rpartition(".")[2]

        async def fail(code: grpc.StatusCode, detail: str) -> None:
            metrics.RPC_ERRORS.labels(method, code.name.lower()).inc()
            await context.abort(code, detail[:_MAX_DETAIL])

        if not hmac.compare_digest(headers.get(_SECRET_HEADER, "").encode(), self._secret):
            await fail(
                grpc.StatusCode.UNAUTHENTICATED,
                "the secret differs between services: compare `souveraine secrets list`",
            )
        run_id, _, parent = headers.get(_ORIGIN_HEADER, "").partition("/")
        set_log_fields(run_id=run_id)
        try:
            # The sweeps' calls have no parent, and would bury the traces that matter.
            with tracing.span(method, parent) if parent else nullcontext():
                yield
        except errors.SouveraineError as error:
            await fail(next(code for kind, code in _CODES.items() if isinstance(error, kind)), str(error))
        except Exception as error:
            log.exception("call failed")
            await fail(grpc.StatusCode.INTERNAL, repr(error))
        finally:
            metrics.RPC_SECONDS.labels(method).observe(time.monotonic() - began)


async def serve_grpc(
    listen: str, cluster: ClusterSettings, add_services: Callable[[grpc.aio.Server], None]
) -> None:
    """Serves until cancelled, then lets calls in flight finish."""
    server = grpc.aio.server(interceptors=[_Interceptor(cluster.callers_secret())], options=_SERVER)
    add_services(server)
    try:
        server.add_insecure_port(listen)
    except RuntimeError as error:
        raise errors.Unavailable(f"cannot listen on {listen}: the port is taken or not allowed") from error
    await server.start()
    READINESS.started()
    log.info("listening", extra={"address": listen})
    try:
        await asyncio.Future()
    finally:
        await server.stop(cluster.drain_seconds)
