"""`soul`: an agent's constitution, kill switches and audit trail."""

import json
import os
import shlex
import subprocess
import tempfile
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from souveraine.errors import Conflict, Forbidden, Invalid, SouveraineError
from souveraine_cli.commands.options import AgentName, AsJson, with_api
from souveraine_cli.common.api import Api, segment
from souveraine_cli.common.output import plain_line, print_error, print_json, print_table

app = typer.Typer(help="Manage an agent's constitution and kill switches.", no_args_is_help=True)


@app.command()
@with_api
def show(api: Api, agent: AgentName, as_json: AsJson = False) -> None:
    """Show the agent's constitution, and whether a kill switch has stopped it."""
    base = api.agent_path(agent)
    constitution = api.get(f"{base}/constitution")
    if as_json:
        print_json(constitution)
        return
    _print_rules(constitution)
    for where, route in (
        ("saved for the server", "constitution"),
        ("in the server's file", "constitution/file"),
    ):
        if (shared := api.get(f"/v1/server/{route}")) and _restricts(shared):
            print(f"\nThe rules {where} bind it too:")
            _print_rules(shared)
    _print_unbound(api, base)
    print(f"\n{plain_line(api.get(f'{base}/kill-switches')['reason'] or 'The agent is running.')}")


@app.command()
@with_api
def edit(
    api: Api,
    agent: AgentName,
    file: Annotated[Path | None, typer.Option(help="Save this JSON file, and open no editor.")] = None,
    if_version: Annotated[
        str | None,
        typer.Option(help="Save only if this is still the constitution's signature.", metavar="SIGNATURE"),
    ] = None,
    foreign: Annotated[
        bool, typer.Option("--foreign", help="Keep scopes that name another system's actions.")
    ] = False,
) -> None:
    """Change the constitution in $EDITOR. The server checks it and signs it."""
    base = api.agent_path(agent)
    path = f"{base}/constitution"
    if (source := file) is None:
        current = _current(api, path)
        if_version = if_version or current.get("signature")
        source = _edited({k: v for k, v in current.items() if k not in ("issuedAt", "signature")})
    headers = {"Content-Type": "application/json"}
    if if_version is not None:
        headers["If-Match"] = f'"{segment(if_version)}"'
    try:
        saved = api.request(
            "PUT", path, content=source.read_bytes(), headers=headers, params={"foreign": foreign}
        )
    except OSError as error:
        raise Invalid(f"cannot read {source}: {error.strerror}") from error
    except SouveraineError as error:
        raise Invalid(f"{source} was not saved: {error}") from error
    if file is None:
        source.unlink()
    print(plain_line(f"Saved, with the signature {saved['signature']}"))
    with suppress(Conflict):  # The server's constitution may be broken, but this one is saved.
        _print_unbound(api, base)


@app.command()
@with_api
def check(
    api: Api,
    agent: AgentName,
    action: Annotated[str | None, typer.Argument(help="Such as write:memory/system/human.md")] = None,
) -> None:
    """Verify the constitution and the audit trail, or say whether ACTION is allowed. Fails if not."""
    base = api.agent_path(agent)
    if action is not None:
        evaluation = api.get(f"{base}/constitution/check", action=action)
        if not evaluation["allowed"]:
            raise Forbidden(evaluation["reason"])
        print(plain_line(evaluation["reason"]))
        return
    _print_unbound(api, base)
    trail = api.get(f"{base}/audit/verify")
    if not trail["valid"]:
        raise Conflict(f"The audit trail failed verification: {trail['problem']}")
    intact = f"The constitution and {trail['entries']} audit entries are intact."
    print(plain_line(f"{intact} Last hash: {trail['hash']}"))


@app.command()
@with_api
def audit(
    api: Api,
    agent: AgentName,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, help="How many of the newest.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List what was allowed and refused, newest last."""
    entries = list(islice(api.pages(f"{api.agent_path(agent)}/audit"), limit))[::-1]
    if as_json:
        print_json(entries)
    else:
        rows = ((e["timestamp"], e["actor"], e["action"], e["evaluation"]["reason"]) for e in entries)
        print_table(["TIME", "ACTOR", "ACTION", "DECISION"], rows)


@app.command()
@with_api
def resume(api: Api, agent: AgentName) -> None:
    """Let a halted or paused agent work again. Given by its id, it may be any user's."""
    stopped = next((one for one in api.pages("/v1/stopped-agents") if one["id"] == agent), None)
    base = f"/v1/agents/{agent}" if stopped else api.agent_path(agent)
    state = api.request("POST", f"{base}/resume")
    if state["state"] != "running":
        reasons = "; ".join(trip["reason"] for trip in state["tripped"])
        how = f": `souveraine soul edit {agent} --user {shlex.quote(stopped['user'])}`" if stopped else ""
        raise Conflict(
            f"The agent is {state['state']} again: {reasons}. Change the metric or the switch first{how}."
        )
    print("The agent is running.")


def _print_unbound(api: Api, base: str) -> None:
    """Prints the rules that bind nothing. Raises `Conflict` if a constitution fails verification."""
    for rule in api.get(f"{base}/constitution/unbound"):
        named = f"The {rule['constitution']}'s rule {rule['action']} {rule['scope']}"
        print(plain_line(f"{named} binds nothing here: {rule['reason']}"))


def _current(api: Api, path: str) -> Any:
    try:
        return api.get(path)
    except Conflict as error:
        print_error(error)
        return {"constraints": [], "killSwitches": []}


def _edited(document: Any) -> Path:
    """Opens the document in an editor. The file is kept until it is saved, so a mistake loses no work."""
    with tempfile.NamedTemporaryFile(
        "w", encoding="utf-8", prefix="constitution-", suffix=".json", delete=False
    ) as draft:
        json.dump(document, draft, indent=2, ensure_ascii=False)
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        subprocess.run([*shlex.split(editor), draft.name], check=True)
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        raise Invalid(f"the editor {editor} failed, so {draft.name} was not saved") from error
    return Path(draft.name)


def _print_rules(constitution: dict[str, Any]) -> None:
    rules = ((c["action"], c["enforcementLevel"], c["scope"], c["name"]) for c in constitution["constraints"])
    print_table(["RULE", "LEVEL", "SCOPE", "NAME"], rules)
    if switches := constitution["killSwitches"]:
        print()
        print_table(
            ["SWITCH", "WHEN", "NAME"], ((s["action"], s["triggerCondition"], s["name"]) for s in switches)
        )


def _restricts(constitution: dict[str, Any]) -> bool:
    rules = [(rule["action"], rule["scope"]) for rule in constitution["constraints"]]
    return bool(constitution["killSwitches"]) or rules != [("allow", "*")]
