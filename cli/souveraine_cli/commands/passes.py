"""`passes`: shows and resumes an agent's background passes."""

from typing import Annotated, Any

import typer

from souveraine_cli.commands.options import AgentOption, AsJson, with_api
from souveraine_cli.common.api import Api
from souveraine_cli.common.output import print_json, print_table

app = typer.Typer()


@app.command()
@with_api
def passes(
    api: Api,
    agent: AgentOption = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Try the failing and paused ones again now.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show how an agent's background passes are doing."""
    path = f"{api.chosen_agent_path(agent)}/passes"
    found = list(api.pages(path))
    if resume:
        found = [api.request("POST", f"{path}/{one['name']}/resume") for one in found]
    if as_json:
        print_json(found)
    else:
        rows = (
            [p["name"], _state(p), p["lag"], p["set_aside"], p["last_error"] or p["last_set_aside"]]
            for p in found
        )
        print_table(["PASS", "STATE", "WAITING", "SET ASIDE", "WHY"], rows)


def _state(one: dict[str, Any]) -> str:
    return (
        "off" if not one["enabled"] else "paused" if one["paused"] else "failing" if one["failures"] else "ok"
    )
