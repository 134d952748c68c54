"""The route that hints at changes, so that a client can keep its views current without polling."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from fastapi import Request, Response
from pydantic_core import to_json

from souveraine_gateway.http.dependencies import Context
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.http.sse import event_stream
from souveraine_gateway.streams.changes import Hint

router = new_router("events")


@router.get("/changes")
async def watch_changes(context: Context, request: Request) -> Response:
    """Streams hints at what to load again: `agent_ids`, the whole `account`, or an operator's `server`."""
    hints = request.app.state.changes.watch(context.caller)
    return event_stream(context, _encoded(hints), pings=False, run_id=None)


async def _encoded(hints: AsyncGenerator[Hint, None]) -> AsyncGenerator[bytes, None]:
    async with aclosing(hints):
        async for hint in hints:
            yield b"data: " + to_json(hint) + b"\n\n"
