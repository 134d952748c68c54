"""`reindex`: rebuilds search indexes."""

import time
from typing import Annotated

import typer

from souveraine_cli.commands.options import with_api
from souveraine_cli.common.api import Api
from souveraine_cli.common.output import plain_line

app = typer.Typer()

_POLL_SECONDS = 0.3
_REPORT_SECONDS = 5


@app.command()
@with_api
def reindex(
    api: Api,
    name: Annotated[
        str | None, typer.Argument(help="An agent's name or id. Default: all of yours.", metavar="[AGENT]")
    ] = None,
) -> None:
    """Rebuild search indexes from git, and wait until they are whole."""
    for agent in (
        [api.agent(name)] if name else list(api.pages("/v1/agents/", order="asc", show_hidden_agents=True))
    ):
        path, shown = f"/v1/agents/{agent['id']}/index", plain_line(agent["name"])
        state, reported = api.request("POST", f"{path}/rebuild"), time.monotonic()
        while state["pending"]:
            if time.monotonic() - reported > _REPORT_SECONDS:
                typer.echo(f"{shown}: {state['pending']:,} to go", err=True)
                reported = time.monotonic()
            time.sleep(_POLL_SECONDS)
            state = api.get(path)
        print(f"{shown}: rebuilt. {plain_line(state['notice'] or '')}".rstrip())
