"""`import`: moves in from another assistant."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from souveraine.errors import Invalid
from souveraine_cli.commands.agent_files import bring_agents, holds_agents
from souveraine_cli.commands.options import AgentOption, AsJson, with_api
from souveraine_cli.common.api import Api
from souveraine_cli.common.output import plain_line, print_json

app = typer.Typer()


@app.command("import")
@with_api
def import_history(
    api: Api,
    path: Annotated[Path, typer.Argument(help="A zip, a folder or a conversations.json.")],
    agent: AgentOption = None,
    learn: Annotated[
        bool, typer.Option("--learn", help="Then show the likely cost, and have a model draw facts from it.")
    ] = False,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="With --learn: agree to the cost unasked. A script needs it.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Add a ChatGPT or Claude export, or an OpenClaw or Hermes workspace, to an agent.

    Running it again resumes, and adds only what is new. An agent file makes a new agent.
    """
    from souveraine_cli.transfer import import_client

    if holds_agents(path):
        if agent or learn:
            raise Invalid(
                f"{path} holds a whole agent, which comes in as a new one: leave out --agent and --learn"
            )
        bring_agents(api, path, {}, as_json=as_json)
        return
    agent_path = api.chosen_agent_path(agent)
    job = import_client.import_export(api, agent_path, path)
    for line in () if as_json else import_client.describe_import(job):
        print(plain_line(line), flush=True)
    if learn:
        job["learning"] = _learn(api, agent_path, agreed=yes, as_json=as_json)
    if as_json:
        print_json(job)


def _learn(api: Api, agent_path: str, *, agreed: bool, as_json: bool) -> Any:
    from souveraine_cli.transfer import import_client

    def say(text: str) -> None:
        print(plain_line(text), file=sys.stderr if as_json else sys.stdout, flush=True)

    state = api.get(f"{agent_path}/learning")
    if state["estimate"]["messages"]:
        say(import_client.describe_cost(state["estimate"]))
        if not (agreed or sys.stdin.isatty()):
            raise Invalid("the import is done, but learning was not started: add --yes to agree to its cost")
        if not agreed and not typer.confirm("Learn now?", err=True):
            return state
    elif state["status"] in ("done", "idle"):
        say("There is no imported conversation left to learn from.")
        return state
    state = import_client.learn(api, agent_path, state["estimate"]["messages"])
    say(
        "Learning is done. See `souveraine facts list`."
        if state["status"] == "done"
        else "Learning was stopped."
    )
    if state["set_aside"]:
        say(f"The model could not take {state['set_aside']} batches. See `souveraine passes`.")
    return state
