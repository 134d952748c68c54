"""`facts`: list, accept and reject."""

from typing import Annotated

import typer

from souveraine_cli.commands.options import AgentOption, AsJson, with_api
from souveraine_cli.common.api import Api, segment
from souveraine_cli.common.output import plain_line, print_json, print_table

app = typer.Typer(help="List what an agent knows, and settle its suggestions.", no_args_is_help=True)

FactIds = Annotated[list[str], typer.Argument(help="As `facts list` shows them.", metavar="ID...")]


@app.command("list")
@with_api
def list_facts(
    api: Api,
    status: Annotated[
        str | None, typer.Option(help="Only those that are active, archived, retired or suggested.")
    ] = None,
    agent: AgentOption = None,
    as_json: AsJson = False,
) -> None:
    """List an agent's facts."""
    wanted = {"status": status} if status else {}
    found = list(api.pages(f"{api.chosen_agent_path(agent)}/facts", **wanted))
    if as_json:
        print_json(found)
        return
    rows = (
        [f["id"], f["status"], f["importance"], f["stated_at"] and f["stated_at"][:10], f["text"]]
        for f in found
    )
    print_table(["ID", "STATUS", "IMPORTANCE", "STATED", "FACT"], rows)


@app.command()
@with_api
def accept(api: Api, ids: FactIds, agent: AgentOption = None) -> None:
    """Make suggestions facts."""
    base = api.chosen_agent_path(agent)
    for fact_id in ids:
        fact = api.request("POST", f"{base}/facts/{segment(fact_id)}/accept")
        print(plain_line(f"Saved to {fact['path']}: {fact['text']}"))


@app.command()
@with_api
def reject(api: Api, ids: FactIds, agent: AgentOption = None) -> None:
    """Remove suggestions."""
    base = api.chosen_agent_path(agent)
    for fact_id in ids:
        api.request("POST", f"{base}/facts/{segment(fact_id)}/reject")
        print(plain_line(f"Rejected {fact_id}"))
