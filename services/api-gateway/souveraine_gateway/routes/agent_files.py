import asyncio
import json

from fastapi import Response
from starlette.datastructures import UploadFile

from souveraine.domain.ids import new_id
from souveraine.domain.text import clean
from souveraine.errors import Invalid, NotFound
from souveraine_gateway.context import Visiting, new_router
from souveraine_gateway.moving.agent_file import MAX_FILE_BYTES, AgentFile, read_agent_file
from souveraine_gateway.moving.exporting import agent_file
from souveraine_gateway.moving.planning import Choices, plan_import
from souveraine_gateway.moving.shipment import install
from souveraine_gateway.moving.uploads import limited
from souveraine_gateway.wire.common import Body, Json, Name

router = new_router("agents")


class ImportFields(Body):
    name: Name | None = None
    override_name: Name | None = None
    append_copy_suffix: bool = False
    model: Name | None = None
    override_model_handle: Name | None = None
    override_existing_tools: bool = False
    strip_messages: bool = False
    secrets: str | None = None
    env_vars_json: str | None = None

    def apply_to(self, file: AgentFile) -> None:
        for agent in file.agents:
            agent.name = f"{agent.name}_copy" if agent.name and self.append_copy_suffix else agent.name
            agent.messages = [] if self.strip_messages else agent.messages
        first = file.agents[0]
        first.name = self.name or self.override_name or first.name
        first.secrets = self.secrets or self.env_vars_json or first.secrets


@router.post("/agents/import")
async def import_agents(visit: Visiting) -> Json:
    """Takes a multipart form with an agent file in `file`. `notes` says what was changed or left behind."""
    async with limited(visit.request, MAX_FILE_BYTES).form(max_files=1) as form:
        if not isinstance(upload := form.get("file"), UploadFile):
            raise Invalid("send the agent file as the `file` part of a multipart form")
        fields = ImportFields.model_validate(
            {k: clean(v) for k, v in form.items() if v and isinstance(v, str)}
        )
        file = await asyncio.to_thread(read_agent_file, await upload.read())
    fields.apply_to(file)
    agent_ids = [new_id("agent") for _ in file.agents]
    choices = Choices(fields.model or fields.override_model_handle, fields.override_existing_tools)
    shipment = await plan_import(visit, file, agent_ids, choices)
    await install(visit, shipment)
    return {"agent_ids": agent_ids, "notes": shipment.notes}


@router.get("/agents/{agent_id}/export")
async def export_agent(
    visit: Visiting,
    agent_id: str,
    conversation_id: str = "default",
    scrub_messages: bool = False,
    use_legacy_format: bool = False,
) -> Response:
    if use_legacy_format:
        raise Invalid("Letta's legacy format is not written here; leave use_legacy_format out")
    agent, conversation = await visit.conversation(conversation_id, agent_id)
    if agent.id != agent_id:
        raise NotFound(f"Conversation {conversation_id} not found for agent {agent_id}")
    file = await agent_file(visit, agent, None if scrub_messages else conversation)
    return Response(
        await asyncio.to_thread(json.dumps, file, ensure_ascii=False), media_type="application/json"
    )
