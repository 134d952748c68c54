"""NATS JetStream: wake-ups for workers, and the frames of runs.

Publishing never fails and never waits for an acknowledgement. The store says what is due and holds every
message, so a lost wake-up costs a sweep's delay and a lost frame a read of the store.
"""

import asyncio
import contextlib
import logging
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import TypeVar

from google.protobuf.message import Message as Payload

from souveraine.errors import Unavailable
from souveraine.runtime.logs import current_run_id
from souveraine.runtime.optional_imports import without
from souveraine.runtime.service import TaskSet, cancellable, run_periodically
from souveraine.runtime.telemetry.tracing import traceparent
from souveraine.settings.cluster import ClusterSettings
from souveraine.v1.events_pb2 import Changed, Frame, RunRequested, StopRun, TasksQueued

with without("aiohttp", until_used=True):  # Only a ws:// address needs it.
    import nats.errors
    from nats.aio.client import Client
    from nats.aio.msg import Msg
    from nats.aio.subscription import Subscription
    from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy, StreamConfig
    from nats.js.errors import APIError, NotFoundError

log = logging.getLogger(__name__)
P = TypeVar("P", bound=Payload)

FRAMES_PER_ATTEMPT = 10**6

_WORK = StreamConfig(name="SOUVERAINE_WORK", subjects=["souveraine.work.>"], max_age=600, max_bytes=16 << 20)
_FRAMES = StreamConfig(
    name="SOUVERAINE_FRAMES",
    subjects=["souveraine.frames.>"],
    max_age=3 * 3600,
    max_bytes=256 << 20,
    allow_direct=True,
)
_STOP = "souveraine.stop"
_PING = "souveraine.ping."
_STOP_SECONDS = 0.5
_CHANGES = "souveraine.changes"
_GATHER_SECONDS = 0.2


class Bus:
    def __init__(self, cluster: ClusterSettings) -> None:
        self.process_id = uuid.uuid4().hex
        """Addresses a request to this process alone."""
        self._cluster = cluster
        self._nats = Client()
        self._jetstream = self._nats.jetstream()
        self._consumers: list[tuple[StreamConfig, ConsumerConfig]] = []
        self._tasks = TaskSet()
        self._changed: set[str] = set()

    async def __aenter__(self) -> "Bus":
        await self._nats.connect(
            self._cluster.nats_url,
            token=self._cluster.read_secret("nats"),
            max_reconnect_attempts=-1,
            reconnect_time_wait=0.2,  # type: ignore[arg-type]
            ping_interval=10,
            error_cb=self._log_error,
            reconnected_cb=self._declare,
        )
        # Also on a timer, because streams can be deleted while the connection stands.
        self._tasks.start(run_periodically(30, self._declare))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._tasks.__aexit__()
        with contextlib.suppress(nats.errors.Error, OSError):
            await self._nats.close()

    async def request_run(self, run_id: str) -> None:
        await self._publish("souveraine.work.turn", RunRequested(run_id=run_id, traceparent=traceparent()))
        # It leaves before the caller goes on: one round of the loop is for NATS's client, one for the socket.
        await asyncio.sleep(0)
        await asyncio.sleep(0)

    async def on_run_requested(self, handle: Callable[[RunRequested], Awaitable[None]]) -> Subscription:
        return await self._consume(_WORK, "turn", "souveraine.work.turn", RunRequested, handle)

    async def wake(self, agent_id: str, names: list[str]) -> None:
        """Tells the workers of these passes, or these senders of the outbox, that the agent has new work."""
        self.note_change(agent_id)
        for name in names:
            event = TasksQueued(
                agent_id=agent_id, pass_name=name, run_id=current_run_id(), traceparent=traceparent()
            )
            await self._publish(f"souveraine.work.{name}", event)

    async def on_tasks_queued(self, name: str, handle: Callable[[TasksQueued], Awaitable[None]]) -> None:
        await self._consume(_WORK, name, f"souveraine.work.{name}", TasksQueued, handle)

    @contextlib.asynccontextmanager
    async def wake_ups(self, name: str) -> AsyncIterator[asyncio.Event]:
        """An event that each wake-up for this name sets, in every process that listens."""
        woken = asyncio.Event()

        async def note(_: Msg) -> None:
            woken.set()

        subscription = await self._nats.subscribe(f"souveraine.work.{name}", cb=note)
        try:
            yield woken
        finally:
            with contextlib.suppress(nats.errors.Error):
                await subscription.unsubscribe()

    def note_change(self, id_: str) -> None:
        """Has the open views of this agent, or of this user, load again. Notes are gathered for a moment."""
        if not self._changed:
            self._tasks.start(self._publish_changes())
        self._changed.add(id_)

    async def _publish_changes(self) -> None:
        await asyncio.sleep(_GATHER_SECONDS)
        ids, self._changed = self._changed, set()
        await self._publish(_CHANGES, Changed(ids=ids))

    async def on_changes(self, handle: Callable[[list[str]], Awaitable[None]]) -> Subscription:
        async def deliver(message: Msg) -> None:
            await handle(list(Changed.FromString(message.data).ids))

        return await self._nats.subscribe(_CHANGES, cb=deliver)

    async def publish_frame(self, frame: Frame) -> None:
        if not frame.HasField("delta"):
            self.note_change(frame.agent_id)
        await self._publish(f"souveraine.frames.{frame.run_id or frame.agent_id}", frame)

    async def announce_change(self, agent_id: str, conversation_id: str, run_id: str) -> None:
        """Tells a run's followers to look at the store, where someone other than its worker has ended it."""
        await self.publish_frame(Frame(agent_id=agent_id, conversation_id=conversation_id, run_id=run_id))

    async def on_frame(self, handle: Callable[[Frame], Awaitable[None]]) -> None:
        """Subscribes to all frames. Each goes to one of the processes that call this."""
        await self._consume(_FRAMES, "relay", "souveraine.frames.>", Frame, handle)

    async def stored_frames(self, run_id: str, after: int = 0) -> AsyncIterator[Frame]:
        """Reads a run's frames after a position in the stream, as far as JetStream still has them."""
        while self._nats.is_connected:
            try:
                with cancellable():
                    kept = await self._jetstream.get_msg(
                        str(_FRAMES.name), after + 1, f"souveraine.frames.{run_id}", direct=True, next=True
                    )
            except nats.errors.Error:
                return
            frame = Frame.FromString(kept.data or b"")
            after = frame.position = kept.seq or after + 1
            yield frame

    async def drop_frames(self, ids: Iterable[str]) -> None:
        """Makes the frames of these runs and agents unreadable. Their bytes stay in JetStream's files."""
        for each in ids:
            await self._purge_frames(f"souveraine.frames.{each}")

    async def erase_frames(self) -> None:
        """Removes every agent's frames from JetStream's files.

        Only a purge of the whole stream does. Frames that were purged by subject or have expired stay in
        their block's file, where a secure delete cannot name them any more.
        """
        await self._purge_frames(None)

    async def _purge_frames(self, subject: str | None) -> None:
        try:
            with cancellable(), contextlib.suppress(NotFoundError):
                await self._jetstream.purge_stream(str(_FRAMES.name), subject=subject)
        except (TimeoutError, nats.errors.Error) as error:
            raise Unavailable(f"NATS did not purge the frames: {error}") from error

    async def stop_run(self, run_id: str) -> None:
        """Asks the run's worker to stop. Returns when it has, or soon if no live worker holds the run."""
        with contextlib.suppress(nats.errors.Error):
            await self.request(_STOP, StopRun(run_id=run_id).SerializeToString(), _STOP_SECONDS)

    async def on_stop_run(self, stop: Callable[[str], Awaitable[bool]]) -> None:
        async def answer(message: Msg) -> None:
            if await stop(StopRun.FromString(message.data).run_id):
                await message.respond(b"")

        await self._nats.subscribe(_STOP, cb=answer)

    async def ping_worker(self, name: str, timeout: float) -> bool:
        try:
            await self.request(_PING + name, b"", timeout)
        except nats.errors.Error:
            return False
        return True

    async def answer_pings(self, name: str) -> Subscription:
        async def answer(message: Msg) -> None:
            await message.respond(b"")

        return await self._nats.subscribe(_PING + name, cb=answer)

    async def request(self, subject: str, data: bytes, timeout: float) -> Msg:
        with cancellable():
            return await self._nats.request(subject, data, timeout)

    async def on_request(self, subject: str, handle: Callable[[Msg], Awaitable[None]]) -> None:
        """Subscribes to requests. Each goes to one of the processes that call this."""
        await self._nats.subscribe(subject, queue="workers", cb=handle)

    async def _publish(self, subject: str, payload: Payload) -> None:
        try:
            with cancellable():
                await self._nats.publish(subject, payload.SerializeToString())
        except nats.errors.Error as error:
            log.warning("not published", extra={"subject": subject, "reason": str(error)})

    async def _consume(
        self,
        stream: StreamConfig,
        name: str,
        subject: str,
        kind: type[P],
        handle: Callable[[P], Awaitable[None]],
    ) -> Subscription:
        async def deliver(message: Msg) -> None:
            payload = kind.FromString(message.data)
            if isinstance(payload, Frame):
                payload.position = message.metadata.sequence.stream
            await handle(payload)

        consumer = ConsumerConfig(
            durable_name=name,
            filter_subject=subject,
            deliver_subject=f"souveraine.deliver.{name}",
            deliver_group=name,
            deliver_policy=DeliverPolicy.NEW,
            ack_policy=AckPolicy.NONE,
            # Writing its place to a file after each message was most of NATS's work.
            mem_storage=True,
        )
        subscription = await self._nats.subscribe(f"souveraine.deliver.{name}", queue=name, cb=deliver)
        self._consumers.append((stream, consumer))
        await self._declare()
        return subscription

    async def _declare(self) -> None:
        """Makes whichever streams and consumers are missing."""
        try:
            with cancellable():
                for stream in (_WORK, _FRAMES):
                    await self._jetstream.add_stream(stream)
                for stream, consumer in self._consumers:
                    await self._add_consumer(str(stream.name), consumer)
        except (TimeoutError, nats.errors.Error) as error:
            log.warning("JetStream is not ready", extra={"reason": str(error)})

    async def _add_consumer(self, stream: str, consumer: ConsumerConfig) -> None:
        try:
            await self._jetstream.add_consumer(stream, consumer)
        except APIError as error:
            if "storage type" not in (error.description or ""):
                raise
            # The bus's data has one that is kept in a file.
            with contextlib.suppress(NotFoundError):
                await self._jetstream.delete_consumer(stream, str(consumer.durable_name))
            await self._jetstream.add_consumer(stream, consumer)

    async def _log_error(self, error: Exception) -> None:
        log.warning("NATS connection", extra={"reason": str(error) or type(error).__name__})
