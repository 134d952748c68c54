"""A run as an HTTP response: an event stream, or one JSON document once it has ended."""

from collections.abc import AsyncGenerator
from itertools import chain

from fastapi import Request, Response
from pydantic_core import to_json

from souveraine.store.conversation.runs import Run
from souveraine_gateway.http.dependencies import requested_bandwidth
from souveraine_gateway.http.errors import error_response, failure_status
from souveraine_gateway.http.sse import event, event_stream
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.inputs import ResumeBody
from souveraine_gateway.schemas.messages import end_json, message_json, ping_json
from souveraine_gateway.streams.letta_encoder import LettaEncoder, notice_messages
from souveraine_gateway.usecases import turns
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.turns import RunStream


def run_stream(
    context: RequestContext, stream: RunStream, *, pings: bool, starting_after: int = 0
) -> Response:
    run = stream.run

    async def events() -> AsyncGenerator[bytes, None]:
        if pings:
            # Tells the client its run's id before a slow model has said anything.
            yield event(ping_json(run.id))
        encoder = LettaEncoder(run.agent_id, stream.options, starting_after)
        async for batch in stream.batches:
            shown = [message for frame in batch for message in encoder.encode(frame)]
            chunk = b"".join(event(message) for message in shown)
            if chunk := chunk + b"data: [DONE]\n\n" * batch[-1].HasField("end"):
                yield chunk

    return event_stream(context, events(), pings=pings, run_id=run.id)


async def run_result(stream: RunStream) -> Response:
    run, options = stream.run, stream.options
    frames = [frame async for batch in stream.batches for frame in batch if not frame.HasField("delta")]
    end = frames[-1].end
    if end.error:
        return error_response(failure_status(end.stop_reason), f"{end.error} (run_id={run.id})")
    messages: dict[str, list[Json]] = {}
    for frame in frames:
        if frame.HasField("stored"):
            messages[frame.stored.id] = message_json(frame.stored, options.include_return_message_types)
        elif frame.HasField("notice"):
            shown = notice_messages(run.agent_id, frame.notice, options)
            messages[frame.notice.id] = [message for message in shown if "souveraine" not in message]
    stop_reason, usage = end_json(run.id, end)
    result = {"messages": list(chain(*messages.values())), "stop_reason": stop_reason, "usage": usage}
    return Response(to_json(result), media_type="application/json")


async def resumed_stream(context: RequestContext, request: Request, run: Run, body: ResumeBody) -> Response:
    """Attaches to the run, and streams what follows `starting_after`."""
    seen = body.starting_after or 0
    stream = await turns.attach_to_run(context, run, requested_bandwidth(request), seen)
    return run_stream(context, stream, pings=bool(body.include_pings), starting_after=seen)
