"""A run as an HTTP response: an event stream, or one JSON document once it has ended."""

import time
from collections.abc import AsyncGenerator, AsyncIterator
from itertools import chain

from fastapi import Response
from pydantic_core import to_json

from souveraine.domain.ids import new_id
from souveraine.store.conversation.runs import Run
from souveraine.v1.events_pb2 import Frame
from souveraine_gateway.context import Gateway
from souveraine_gateway.failures import refusal
from souveraine_gateway.streaming.event_stream import EventStream
from souveraine_gateway.streaming.narrator import Narrator, notice_messages
from souveraine_gateway.wire.common import Json, date
from souveraine_gateway.wire.inputs import Showing
from souveraine_gateway.wire.messages import end_json, message_json

_FAILURE_STATUSES = {"context_window_overflow_in_system_prompt": 400, "error": 503}


def event(message: Json, *, named: bool = True) -> bytes:
    # The SDKs drop named events, except for `error`, which makes them raise.
    name = b"event: error\n" if named and message["message_type"] == "error_message" else b""
    return name + b"data: " + to_json(message) + b"\n\n"


def event_stream(
    gateway: Gateway, events: AsyncGenerator[bytes, None], *, pings: bool, run_id: str | None
) -> Response:
    """Silence is broken by a ping message if the client asked for those, and otherwise by a comment."""
    return EventStream(
        gateway, events, lambda: event(ping_json(run_id)) if pings else b": \n\n", drains=run_id is not None
    )


def run_stream(
    gateway: Gateway,
    run: Run,
    batches: AsyncIterator[list[Frame]],
    view: Showing,
    *,
    pings: bool,
    starting_after: int = 0,
) -> Response:
    async def events() -> AsyncGenerator[bytes, None]:
        if pings:
            # Tells the client its run's id before a slow model has said anything.
            yield event(ping_json(run.id))
        narrator = Narrator(run.agent_id, view)
        async for batch in batches:
            told = [message for frame in batch for message in narrator.tell(frame)]
            chunk = b"".join(event(message) for message in told if message["seq_id"] > starting_after)
            if chunk := chunk + b"data: [DONE]\n\n" * batch[-1].HasField("end"):
                yield chunk

    return event_stream(gateway, events(), pings=pings, run_id=run.id)


async def run_result(run: Run, batches: AsyncIterator[list[Frame]], view: Showing) -> Response:
    frames = [frame async for batch in batches for frame in batch if not frame.HasField("delta")]
    end = frames[-1].end
    if end.error:
        return refusal(_FAILURE_STATUSES.get(end.stop_reason, 502), f"{end.error} (run_id={run.id})")
    messages: dict[str, list[Json]] = {}
    for frame in frames:
        if frame.HasField("stored"):
            messages[frame.stored.id] = message_json(frame.stored, view.include_return_message_types)
        elif frame.HasField("notice"):
            told = notice_messages(run.agent_id, frame.notice, view)
            messages[frame.notice.id] = [message for message in told if "souveraine" not in message]
    stop_reason, usage = end_json(run.id, end)
    result = {"messages": list(chain(*messages.values())), "stop_reason": stop_reason, "usage": usage}
    return Response(to_json(result), media_type="application/json")


def ping_json(run_id: str | None) -> Json:
    return {"message_type": "ping", "id": new_id("ping"), "date": date(time.time()), "run_id": run_id}
