"""The route that makes an agent forget."""

from souveraine_gateway.http.dependencies import Context, OwnedAgent
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.schemas.forgetting import ForgetBody, preview_json, report_json
from souveraine_gateway.usecases import forgetting

router = new_router("memory")


@router.post("/agents/{agent_id}/forget")
async def forget(context: Context, agent: OwnedAgent, body: ForgetBody) -> Json:
    """Forgets or erases a text, or messages, facts and passages, and lists what that touched."""
    report = await forgetting.forget(
        context, agent, body.selection(), erase=body.erase, dry_run=body.dry_run, force=body.force
    )
    answer = report_json(report, erase=body.erase, dry_run=body.dry_run)
    if body.dry_run:
        answer["preview"] = preview_json(*await forgetting.preview(context, agent, report))
    return answer
