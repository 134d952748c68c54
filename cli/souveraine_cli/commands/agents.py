"""`agents`: list, create, show, rename and delete agents, and set their time zones."""

from pathlib import Path
from typing import Annotated

import typer

from souveraine_cli.commands import agent_files
from souveraine_cli.commands.options import AgentName, AsJson, with_api
from souveraine_cli.common.api import Api
from souveraine_cli.common.output import plain, plain_line, print_json, print_remark, print_table

app = typer.Typer(help="Manage agents.", no_args_is_help=True)
app.add_typer(agent_files.app)


@app.command("list")
@with_api
def list_agents(api: Api, as_json: AsJson = False) -> None:
    """List the agents, oldest first."""
    agents = list(api.pages("/v1/agents/", order="asc", show_hidden_agents=True))
    if as_json:
        print_json(agents)
    else:
        print_table(["NAME", "ID", "MODEL"], ((a["name"], a["id"], a.get("model")) for a in agents))
        for problem in filter(None, (agent.get("souveraine.problem") for agent in agents)):
            print_remark(problem)


@app.command()
@with_api
def create(
    api: Api,
    name: Annotated[str | None, typer.Argument(help="The agent's name.")] = None,
    model: Annotated[str | None, typer.Option(help="Without one, it follows the server's default.")] = None,
    timezone: Annotated[
        str | None, typer.Option(help="Such as Asia/Tokyo. By default this machine's.")
    ] = None,
    file: Annotated[
        Path | None, typer.Option(help="An agent.yaml. NAME and the options override it.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make an agent and print its id."""
    from souveraine.domain.times import parse_zone
    from souveraine_cli.common.terminal_zone import terminal_zone
    from souveraine_cli.transfer.agent_yaml import read_agent_yaml

    body = read_agent_yaml(file) if file else {}
    body |= {field: value for field, value in (("name", name), ("model", model)) if value is not None}
    named = timezone or body.get("timezone")
    body["timezone"] = str(parse_zone(named)) if named else terminal_zone()
    api.allow_new_user()
    agent = api.request("POST", "/v1/agents/", json=body)
    if as_json:
        print_json(agent)
    else:
        print(plain_line(agent["id"]))


@app.command()
@with_api
def show(api: Api, agent: AgentName, as_json: AsJson = False) -> None:
    """Show an agent and its memory blocks."""
    state = api.get(api.agent_path(agent))
    if as_json:
        print_json(state)
        return
    facts = {field: state.get(field) for field in ("name", "id", "model", "timezone", "created_at")}
    facts["tags"] = ", ".join(state["tags"])
    facts["tools"] = ", ".join(tool["name"] for tool in state["tools"])
    for field, value in facts.items():
        print(f"{field + ':':<12}{plain_line(value or '')}".rstrip())
    for block in state["blocks"]:
        print(f"\n[{plain_line(block['label'])}]\n{plain(block['value']).rstrip()}")


@app.command()
@with_api
def rename(api: Api, agent: AgentName, new_name: str) -> None:
    """Give an agent another name. Its id and memory stay."""
    renamed = api.request("PATCH", api.agent_path(agent), json={"name": new_name})
    print(plain_line(f"{renamed['id']} is now named {renamed['name']}"))


@app.command("timezone")
@with_api
def set_timezone(
    api: Api, agent: AgentName, zone: Annotated[str, typer.Argument(help="Such as Asia/Tokyo.")]
) -> None:
    """Move an agent to another time zone. Schedules that name none of their own follow it."""
    from souveraine.domain.times import parse_zone

    body = {"timezone": str(parse_zone(zone))}
    moved = api.request("PATCH", api.agent_path(agent), json=body)
    print(plain_line(f"{moved['name']} is now in {moved['timezone']}"))


@app.command()
@with_api
def delete(
    api: Api,
    agent: AgentName,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Delete an agent with all its memory and conversations."""
    state = api.agent(agent)
    label = plain_line(f"{state['name']} ({state['id']})")
    if not yes:
        typer.confirm(f"Delete {label} and all its memory, for good?", abort=True, err=True)
    api.request("DELETE", f"/v1/agents/{state['id']}")
    print(f"Deleted {label}")
