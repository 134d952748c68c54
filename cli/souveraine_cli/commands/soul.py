import json
import os
import shlex
import subprocess
import tempfile
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from souveraine.errors import Conflict, Forbidden, Invalid, SouveraineError
from souveraine_cli.options import AgentName, AsJson, with_api
from souveraine_cli.output import one_line, print_error, print_json, print_table

if TYPE_CHECKING:
    from souveraine_cli.api import Api

app = typer.Typer(help="Manage an agent's constitution and kill switches.", no_args_is_help=True)


@app.command()
@with_api
def show(api: "Api", agent: AgentName, as_json: AsJson = False) -> None:
    """Show the agent's constitution, and whether a kill switch has stopped it."""
    base = _base(api, agent)
    constitution = api.get(f"{base}/constitution")
    if as_json:
        print_json(constitution)
        return
    rules = ((c["action"], c["enforcementLevel"], c["scope"], c["name"]) for c in constitution["constraints"])
    print_table(["RULE", "LEVEL", "SCOPE", "NAME"], rules)
    if switches := constitution["killSwitches"]:
        print()
        print_table(
            ["SWITCH", "WHEN", "NAME"], ((s["action"], s["triggerCondition"], s["name"]) for s in switches)
        )
    print(f"\n{one_line(api.get(f'{base}/kill-switches')['reason'] or 'The agent is running.')}")


@app.command()
@with_api
def edit(
    api: "Api",
    agent: AgentName,
    file: Annotated[Path | None, typer.Option(help="Save this JSON file, and open no editor.")] = None,
) -> None:
    """Change the constitution in $EDITOR. The server checks it and signs it."""
    path = f"{_base(api, agent)}/constitution"
    source = file or _edited(_current(api, path))
    try:
        saved = api.request(
            "PUT", path, content=source.read_bytes(), headers={"Content-Type": "application/json"}
        )
    except OSError as error:
        raise Invalid(f"cannot read {source}: {error.strerror}") from error
    except SouveraineError as error:
        raise Invalid(f"{source} was not saved: {error}") from error
    if file is None:
        source.unlink()
    print(one_line(f"Saved, with the signature {saved['signature']}"))


@app.command()
@with_api
def check(
    api: "Api",
    agent: AgentName,
    action: Annotated[str | None, typer.Argument(help="Such as write:memory/system/human.md")] = None,
) -> None:
    """Verify the constitution and the audit trail, or say whether ACTION is allowed. Fails if not."""
    base = _base(api, agent)
    if action is not None:
        evaluation = api.get(f"{base}/constitution/check", action=action)
        if not evaluation["allowed"]:
            raise Forbidden(evaluation["reason"])
        print(one_line(evaluation["reason"]))
        return
    api.get(f"{base}/constitution")
    trail = api.get(f"{base}/audit/verify")
    if not trail["valid"]:
        raise Conflict(f"The audit trail failed verification: {trail['problem']}")
    print(
        one_line(
            f"The constitution and {trail['entries']} audit entries are intact. Last hash: {trail['hash']}"
        )
    )


@app.command()
@with_api
def audit(
    api: "Api",
    agent: AgentName,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, help="How many of the newest.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List what was allowed and refused, newest last."""
    entries = list(islice(api.pages(f"{_base(api, agent)}/audit"), limit))[::-1]
    if as_json:
        print_json(entries)
    else:
        rows = ((e["timestamp"], e["actor"], e["action"], e["evaluation"]["reason"]) for e in entries)
        print_table(["TIME", "ACTOR", "ACTION", "DECISION"], rows)


@app.command()
@with_api
def resume(api: "Api", agent: AgentName) -> None:
    """Let a halted or paused agent work again."""
    state = api.request("POST", f"{_base(api, agent)}/resume")
    if state["state"] != "running":
        reasons = "; ".join(trip["reason"] for trip in state["tripped"])
        raise Conflict(
            f"The agent is {state['state']} again: {reasons}. Change the metric or the switch first."
        )
    print("The agent is running.")


def _base(api: "Api", agent: str) -> str:
    return f"/v1/agents/{api.agent(agent)['id']}"


def _current(api: "Api", path: str) -> Any:
    try:
        constitution = api.get(path)
    except Conflict as error:
        print_error(error)
        return {"constraints": [], "killSwitches": []}
    return {name: value for name, value in constitution.items() if name not in ("issuedAt", "signature")}


def _edited(document: Any) -> Path:
    """The file stays until it is saved, so that a mistake in it loses no work."""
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
