"""A run as OpenAI's chat completion, whole or streamed."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Iterator, Sequence

from fastapi import Response
from pydantic_core import to_json

from souveraine.domain.ids import new_id
from souveraine.store.conversation.runs import Run
from souveraine.v1.bifrost_pb2 import Completion
from souveraine.v1.events_pb2 import Frame, RunEnd
from souveraine.v1.messages_pb2 import Message
from souveraine_gateway.http.errors import error_response, failure_status
from souveraine_gateway.http.openai_errors import error_json
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.openai import ChatBody, StreamOptions
from souveraine_gateway.schemas.usage import usage_json
from souveraine_gateway.streams import openai_encoder
from souveraine_gateway.streams.openai_progress import Progress

_PROGRESS_SECONDS = 1.0
_DONE = b"data: [DONE]\n\n"
_BROKEN_RULES = ("no_tool_call", "invalid_tool_call")
_RESTARTED = "this reply was begun anew, since the server restarted or its start was reasoning; send it again"


def _head(answer_id: str, created_at: float, model: str, kind: str) -> Json:
    return {"id": f"chatcmpl-{answer_id}", "object": kind, "created": int(created_at), "model": model}


async def completion(run: Run, model: str, batches: AsyncIterator[list[Frame]]) -> Response:
    frames = [frame async for batch in batches for frame in batch if not frame.HasField("delta")]
    end = frames[-1].end
    if failure := _failure_of(run, end):
        return error_response(*failure)
    return _whole(
        _head(run.id, run.created_at, model, "chat.completion"), openai_encoder.replies_in(frames), end
    )


def reply_without_run(body: ChatBody, answer: Completion) -> Response:
    """A model's finished answer. A stream has its text in one chunk."""
    end = RunEnd(
        stop_reason="max_tokens_exceeded" if answer.cut_short else "end_turn", usage=answer.reply.usage
    )
    kind = "chat.completion.chunk" if body.stream else "chat.completion"
    head = _head(new_id("task"), time.time(), body.model, kind)
    if not body.stream:
        return _whole(head, [answer.reply], end)
    events = [
        _chunk(head, openai_encoder.message_json([answer.reply], end)),
        _chunk(head, {}, openai_encoder.finish_reason(end)),
    ]
    if body.stream_options and body.stream_options.include_usage:
        events.append(_usage_chunk(head, end))
    return Response(b"".join(events) + _DONE, media_type="text/event-stream")


def _whole(head: Json, replies: Sequence[Message], end: RunEnd) -> Response:
    message = openai_encoder.message_json(replies, end)
    choice = {
        "index": 0,
        "message": message,
        "logprobs": None,
        "finish_reason": openai_encoder.finish_reason(end),
    }
    body = head | {"choices": [choice], "usage": usage_json(end.usage)}
    return Response(to_json(body), media_type="application/json")


class ChunkStream:
    """Encodes a run as the server-sent events of a streamed completion."""

    def __init__(self, run: Run, model: str, options: StreamOptions) -> None:
        self._run = run
        self._options = options
        self._head = _head(run.id, run.created_at, model, "chat.completion.chunk")
        self._encoder = openai_encoder.OpenAIEncoder()
        self._progress = Progress()

    async def of(self, batches: AsyncIterator[list[Frame]]) -> AsyncGenerator[bytes, None]:
        opening = {
            "type": "context_build",
            "run_id": self._run.id,
            "conversation_id": self._run.conversation_id,
        }
        yield self._chunk({"role": "assistant", "content": ""}) + self._events([opening])
        async for batch in _with_pauses(batches) if self._options.include_progress else batches:
            try:
                chunk = b"".join(self._encode(batch))
            except openai_encoder.Diverged:
                yield _data(error_json(503, _RESTARTED)) + _DONE
                return
            if chunk:
                yield chunk

    def _encode(self, batch: list[Frame]) -> Iterator[bytes]:
        if not batch:
            yield self._events(self._progress.still_running(time.monotonic()))
            return
        for frame in openai_encoder.without_dead_attempts(batch):
            yield self._events(self._progress.encode(frame, time.monotonic()))
            yield from map(self._chunk, self._encoder.encode(frame))
            if frame.HasField("end"):
                yield from self._ending(frame.end)

    def _ending(self, end: RunEnd) -> Iterator[bytes]:
        if failure := _failure_of(self._run, end):
            yield _data(error_json(*failure))
        else:
            calls = openai_encoder.client_calls(list(self._encoder.replies.values()), end.stop_reason)
            for index, call in enumerate(calls):
                yield self._chunk({"tool_calls": [{"index": index, **openai_encoder.call_json(call)}]})
            yield self._chunk({}, openai_encoder.finish_reason(end))
            if self._options.include_usage:
                yield _usage_chunk(self._head, end)
        yield self._events([{"type": "done", "stop_reason": end.stop_reason}]) + _DONE

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> bytes:
        return _chunk(self._head, delta, finish_reason)

    def _events(self, events: Iterable[Json]) -> bytes:
        shown = events if self._options.include_progress else ()
        return b"".join(b"event: progress\n" + _data(event) for event in shown)


def _chunk(head: Json, delta: Json, finish_reason: str | None = None) -> bytes:
    return _data(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})


def _usage_chunk(head: Json, end: RunEnd) -> bytes:
    return _data(head | {"choices": [], "usage": usage_json(end.usage)})


def _data(value: Json) -> bytes:
    return b"data: " + to_json(value) + b"\n\n"


async def _with_pauses(batches: AsyncIterator[list[Frame]]) -> AsyncIterator[list[Frame]]:
    """Adds an empty batch for each second of silence."""
    while True:
        coming = asyncio.ensure_future(anext(batches, None))
        try:
            while not (await asyncio.wait([coming], timeout=_PROGRESS_SECONDS))[0]:
                yield []
        finally:
            coming.cancel()
        if (batch := coming.result()) is None:
            return
        yield batch


def _failure_of(run: Run, end: RunEnd) -> tuple[int, str] | None:
    if end.stop_reason == "cancelled":
        return 409, "the run was cancelled"
    if end.error:
        return failure_status(end.stop_reason), end.error
    if run.request.chosen_tools and end.stop_reason != "requires_approval":
        return 502, f"the turn ended ({end.stop_reason}) without the call that tool_choice asks for"
    if end.stop_reason in _BROKEN_RULES:
        return 502, f"the model did not keep to the agent's tool rules ({end.stop_reason})"
    if run.request.options.wants_json and end.stop_reason == "tool_rule":
        return 502, "a tool rule ended the turn without the answer that response_format asks for"
    return None
