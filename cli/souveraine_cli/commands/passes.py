from typing import TYPE_CHECKING, Annotated, Any

import typer

from souveraine_cli.commands.identity import Agent, chosen_agent
from souveraine_cli.commands.options import AsJson, with_api
from souveraine_cli.common.output import print_json, print_table

if TYPE_CHECKING:
    from souveraine_cli.common.api import Api

app = typer.Typer()


@app.command()
@with_api
def passes(
    api: "Api",
    agent: Agent = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Try the failing and paused ones again now.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show how an agent's background passes are doing."""
    path = f"{chosen_agent(api, agent)}/passes"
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
