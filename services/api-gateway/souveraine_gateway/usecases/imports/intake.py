"""Takes an export in: has it read, stores its items, and hands them to the `import` pass."""

import asyncio
import contextlib
import hashlib
import tempfile
from collections.abc import AsyncIterable
from typing import IO

from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.domain.ids import new_id
from souveraine.domain.imports.items import BATCH_WEIGHT, Report
from souveraine.domain.passes import IMPORT
from souveraine.domain.text import parse_json
from souveraine.errors import Invalid, SouveraineError, TooLarge
from souveraine.runtime.reader_process import reader_process
from souveraine.store.agent import tasks
from souveraine.store.agent.agents import Agent
from souveraine.store.db.paging import Page
from souveraine.store.imports import jobs
from souveraine.store.imports.jobs import Import
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.imports import import_json
from souveraine_gateway.usecases.context import RequestContext

_MAX_LINE_BYTES = 32 << 20
_SIGN_OF_LIFE_SECONDS = 5


async def start_import(
    context: RequestContext, agent: Agent, name: str, content: AsyncIterable[bytes]
) -> Json:
    """Returns once the whole export is known to be sound and is stored. A refused one adds nothing."""
    backend, digest = context.gateway, hashlib.sha256()
    with tempfile.TemporaryFile() as file:
        async for chunk in content:
            digest.update(chunk)
            await asyncio.to_thread(file.write, chunk)
        file.seek(0)
        job = Import(new_id("import"), agent.id, name, digest.hexdigest())
        await backend.store.write(jobs.begin, agent, job)
        try:
            await backend.bus.wake(agent.id, await _read(backend, job, file))
        except BaseException as error:
            reason = str(error) if isinstance(error, SouveraineError) else "reading it was interrupted"
            with contextlib.suppress(SouveraineError):  # The sweep ends it then, and drops its items anyway.
                await backend.store.write(jobs.fail, job.id, reason)
            backend.bus.note_change(agent.id)
            raise
    return await get_import(context, agent, job.id)


async def get_import(context: RequestContext, agent: Agent, import_id: str) -> Json:
    def read(connection: Connection) -> Json:
        return import_json(jobs.get_import(connection, agent.id, import_id), _hindrance(connection, agent))

    return await context.gateway.store.read(read)


async def stop_import(context: RequestContext, agent: Agent, import_id: str) -> Json:
    """What has been added stays, and another import of the same export adds the rest."""
    await context.gateway.store.write(jobs.stop, agent.id, import_id)
    return await get_import(context, agent, import_id)


async def list_imports(context: RequestContext, agent: Agent, page: Page) -> list[Json]:
    def read(connection: Connection) -> list[Json]:
        hindrance = _hindrance(connection, agent)
        return [import_json(job, hindrance) for job in jobs.list_imports(connection, agent.id, page)]

    return await context.gateway.store.read(read)


def _hindrance(connection: Connection, agent: Agent) -> str | None:
    return tasks.pass_states(connection, agent.id, [IMPORT.name])[0].last_error


async def _read(backend: Backend, job: Import, file: IO[bytes]) -> list[str]:
    """Returns the passes to wake."""
    module = f"{__package__}.reader_main"
    async with reader_process(module, file=file, max_line_bytes=_MAX_LINE_BYTES) as process:
        assert process.stdout
        count, outcome = await _stage(backend, job, process.stdout)
    if "error" in outcome:
        raise (TooLarge if outcome["too_large"] else Invalid)(
            f"{job.name} was not imported: {outcome['error']}"
        )
    report = Report.model_validate(outcome["report"])
    return await backend.store.write(jobs.accept, job, outcome["format"], count, report)


async def _stage(backend: Backend, job: Import, lines: asyncio.StreamReader) -> tuple[int, Json]:
    """Stores the reader's items. Returns their number, and its last word."""
    count, size, share, bodies = 0, 0, 0.0, list[str]()
    while True:
        try:
            async with asyncio.timeout(_SIGN_OF_LIFE_SECONDS):
                line = await lines.readuntil()
        except TimeoutError:
            line = b""
        except (asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            raise Invalid(f"{job.name} was not imported: it is damaged, or too much to read") from None
        head, _, body = line.decode().partition(" ")
        if is_item := head not in ("", "end"):
            share, size = float(head), size + len(line)
            bodies.append(body)
        if size >= BATCH_WEIGHT or not is_item:
            await backend.store.write_bulk(jobs.stage, job.id, count, bodies, share)
            backend.bus.note_change(job.agent_id)
            count, size, bodies = count + len(bodies), 0, []
        if head == "end":
            return count, parse_json(body)
