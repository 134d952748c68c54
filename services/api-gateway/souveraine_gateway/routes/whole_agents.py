import asyncio
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO

from fastapi.responses import StreamingResponse

from souveraine.domain import whole_agent
from souveraine.errors import Forbidden
from souveraine_gateway.context import OwnedAgent, Visiting, new_router
from souveraine_gateway.moving.packing import pack
from souveraine_gateway.moving.planning import Choices
from souveraine_gateway.moving.unpacking import restore
from souveraine_gateway.moving.uploads import limited
from souveraine_gateway.wire.common import Json, Name

router = new_router("agents")

_CHUNK_BYTES = 2**20


@router.get("/agents/{agent_id}/export/whole")
async def export_whole_agent(visit: Visiting, agent: OwnedAgent, with_key: bool = False) -> StreamingResponse:
    """A tar. It is finished on disk first, so that a failure is an error and not a short download."""
    if with_key and not visit.caller.operator:
        raise Forbidden("only an operator can export an agent's private key")
    with ExitStack() as on_failure:
        file = on_failure.enter_context(tempfile.TemporaryFile())
        await pack(visit, agent, file, with_key=with_key)
        on_failure.pop_all()
    headers = {"Content-Length": str(file.tell())}
    return StreamingResponse(_chunks(file), headers=headers, media_type="application/x-tar")


@router.post("/agents/import/whole")
async def import_whole_agent(
    visit: Visiting,
    name: Name | None = None,
    model: Name | None = None,
    override_existing_tools: bool = False,
) -> Json:
    """The body is a tar as the export gives it."""
    with tempfile.TemporaryFile() as file:
        async for chunk in limited(visit.request, whole_agent.MAX_BYTES).stream():
            await asyncio.to_thread(file.write, chunk)
        file.seek(0)
        shipment = await restore(visit, file, name, Choices(model, override_existing_tools))
    return {"agent_ids": [arrival.agent.id for arrival in shipment.arrivals], "notes": shipment.notes}


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk
