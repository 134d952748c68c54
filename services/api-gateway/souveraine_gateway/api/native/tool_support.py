"""The route that says which kinds of tool this server can run."""

from souveraine_gateway.http.dependencies import Context
from souveraine_gateway.http.routing import new_router
from souveraine_gateway.schemas.common import Json
from souveraine_gateway.usecases import tools

router = new_router("tools")


@router.get("/tool-support")
async def retrieve_tool_support(context: Context) -> Json:
    """Whether a sandbox starts, and whether web search is set up."""
    problem = await tools.sandbox_problem(context)
    searches = context.settings.tools.searxng_url is not None
    return {"sandbox": problem is None, "sandbox_problem": problem, "web_search": searches}
