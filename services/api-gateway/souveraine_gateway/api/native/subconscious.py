"""Routes that show an agent's inbox and Aster's ledgers."""

from pathlib import PurePosixPath

from souveraine.domain.times import parse_zone
from souveraine_gateway.http.dependencies import Context, ListPaging, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.subconscious import inbox_item_json, ledger_json
from souveraine_gateway.usecases import subconscious

router = new_router("subconscious")


@router.get("/agents/{agent_id}/inbox")
async def read_inbox(context: Context, agent: OwnedAgent) -> Json:
    items, problems = await subconscious.read_inbox(context, agent)
    shown = {PurePosixPath(path).stem: list(map(inbox_item_json, each)) for path, each in items.items()}
    return {**shown, "problems": problems}


@router.delete("/agents/{agent_id}/inbox/{thought_id}")
async def dismiss_thought(context: Context, agent: OwnedAgent, thought_id: str) -> Json:
    await subconscious.dismiss(context, agent, thought_id)
    return {"id": thought_id, "deleted": True}


@router.get("/agents/{agent_id}/ledgers")
async def list_ledgers(context: Context, agent: OwnedAgent, paging: ListPaging) -> list[Json]:
    ledgers = await subconscious.read_ledgers(context, agent)
    zone = parse_zone(agent.config.timezone)
    return paging.of([ledger_json(file, zone) for file in ledgers.files])
