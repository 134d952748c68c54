"""Routes that import and export Letta's agent files (`.af`)."""

import asyncio
import json

from fastapi import Request, Response
from starlette.datastructures import UploadFile

from souveraine.domain.text import clean
from souveraine.errors import Invalid
from souveraine_gateway.http.dependencies import Context
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.http.uploads import size_limited
from souveraine_gateway.schemas.agent_file import MAX_FILE_BYTES, ImportFields, read_agent_file
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.usecases.transfer.file_export import export_agent_file
from souveraine_gateway.usecases.transfer.file_import import import_agent_file
from souveraine_gateway.usecases.transfer.planner import ImportOptions

router = new_router("agents")


@router.post("/agents/import")
async def import_agents(context: Context, request: Request) -> Json:
    """Takes a multipart form with an agent file in `file`. `notes` says what was changed or left behind."""
    async with size_limited(request, MAX_FILE_BYTES).form(max_files=1) as form:
        if not isinstance(upload := form.get("file"), UploadFile):
            raise Invalid("send the agent file as the `file` part of a multipart form")
        fields = ImportFields.model_validate(
            {k: clean(v) for k, v in form.items() if v and isinstance(v, str)}
        )
        file = await asyncio.to_thread(read_agent_file, await upload.read())
    context.in_project(fields).apply_to(file)

    model = fields.model or fields.override_model_handle
    options = ImportOptions(model, fields.override_existing_tools, secrets=fields.secrets or {})
    plan = await import_agent_file(context, file, options)
    return {"agent_ids": plan.agent_ids, "notes": plan.notes}


@router.get("/agents/{agent_id}/export")
async def export_agent(
    context: Context,
    agent_id: str,
    conversation_id: str = "default",
    scrub_messages: bool = False,
    use_legacy_format: bool = False,
) -> Response:
    if use_legacy_format:
        raise Invalid("Letta's legacy format is not written here; leave use_legacy_format out")
    agent, conversation = await context.agent_conversation(agent_id, conversation_id)
    file = await export_agent_file(context, agent, None if scrub_messages else conversation)
    return Response(
        await asyncio.to_thread(json.dumps, file, ensure_ascii=False), media_type="application/json"
    )
