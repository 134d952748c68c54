"""`memory`: the files and history of an agent's memory, and compaction of its context."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from souveraine.errors import SouveraineError, Unavailable
from souveraine_cli.commands.options import AgentName, AsJson, Conversation, with_api
from souveraine_cli.common.api import Api, segment
from souveraine_cli.common.output import plain, plain_line, print_json, print_table

app = typer.Typer(help="Read, restore, clone and check an agent's memory.", no_args_is_help=True)

PathArgument = Annotated[str, typer.Argument(help="A file or folder.", metavar="[PATH]", show_default=False)]


@app.command()
@with_api
def ls(
    api: Api,
    agent: AgentName,
    folder: Annotated[str, typer.Argument(show_default=False)] = "",
    as_json: AsJson = False,
) -> None:
    """List the files, in all folders or under one."""
    files = list(api.pages(f"{api.agent_path(agent)}/memory/files", folder=folder))
    if as_json:
        print_json(files)
    else:
        print_table(["PATH", "BYTES"], ((file["path"], file["size"]) for file in files))


@app.command()
@with_api
def cat(
    api: Api,
    agent: AgentName,
    path: str,
    at: Annotated[str, typer.Option(help="As it was at this commit.", metavar="COMMIT")] = "HEAD",
) -> None:
    """Print a file, with its frontmatter."""
    content = api.get(f"{api.agent_path(agent)}/memory/files/{segment(path)}", at=at)["content"]
    sys.stdout.write(plain(content) if sys.stdout.isatty() else content)


@app.command()
@with_api
def log(
    api: Api,
    agent: AgentName,
    path: PathArgument = "",
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=1, max=1000, help="How many of the newest.")
    ] = 20,
    as_json: AsJson = False,
) -> None:
    """Show who changed what, newest first."""
    commits = api.get(f"{api.agent_path(agent)}/memory/history", path=path, limit=limit)
    if as_json:
        print_json(commits)
    else:
        rows = ((c["id"][:10], c["date"][:19], c["author"], c["summary"]) for c in commits)
        print_table(["COMMIT", "UTC", "BY", "SUMMARY"], rows)


@app.command()
@with_api
def diff(
    api: Api,
    agent: AgentName,
    path: PathArgument = "",
    start: Annotated[
        str, typer.Option("--from", help="Default: the one before --to.", metavar="COMMIT")
    ] = "",
    to: Annotated[str, typer.Option(metavar="COMMIT")] = "HEAD",
) -> None:
    """Show what changed between two commits."""
    found = api.get(f"{api.agent_path(agent)}/memory/diff", path=path, to=to, **{"from": start})
    sys.stdout.write(plain("".join(change.get("patch", "") for change in found["changes"])))
    if found["truncated"]:
        print("More has changed; name a path to see it.", file=sys.stderr)


@app.command()
@with_api
def restore(api: Api, agent: AgentName, commit: str, path: PathArgument = "") -> None:
    """Bring back a file, a folder or the whole memory as it was at a commit. History is kept."""
    done = api.request(
        "POST", f"{api.agent_path(agent)}/memory/restore", json={"commit": commit, "path": path}
    )
    for change in done["changes"]:
        print(plain_line(f"{change['change']} {change['path']}"))
    for skipped in done["skipped"]:
        print(plain_line(f"kept {skipped}, which is protected"))
    print(plain_line(f"Restored as {done['commit'][:10]}") if done["changes"] else "Nothing to restore.")


@app.command()
@with_api
def clone(api: Api, agent: AgentName, folder: Annotated[Path | None, typer.Argument()] = None) -> None:
    """Clone the memory with git. The key is not saved in the clone."""
    state = api.agent(agent)
    url = f"{api.url.rstrip('/')}/v1/git/{state['id']}/state.git"
    headers = [(k, v) for k, v in api.http.headers.items() if k in ("authorization", "x-souveraine-user")]
    # Through the environment, since any user of the machine can read a command's arguments.
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    env = os.environ | {"GIT_CONFIG_COUNT": str(first + len(headers))}
    for number, (name, value) in enumerate(headers, first):
        env[f"GIT_CONFIG_KEY_{number}"] = f"http.{url}.extraHeader"
        env[f"GIT_CONFIG_VALUE_{number}"] = f"{name}: {value}"
    target = folder or "".join(c if c.isalnum() or c in "-_" else "-" for c in state["name"])
    try:
        raise typer.Exit(subprocess.run(["git", "clone", "--", url, target], env=env).returncode)
    except FileNotFoundError as error:
        raise Unavailable("git is not installed") from error


@app.command()
@with_api
def verify(api: Api, agent: AgentName, as_json: AsJson = False) -> None:
    """Check the history's signatures, and name the first bad commit."""
    verdict = api.request("GET", f"{api.agent_path(agent)}/memory/verify", timeout=600)
    if as_json:
        print_json(verdict)
    if not verdict["valid"]:
        raise SouveraineError(f"the first bad commit is {verdict['bad_commit']}: {verdict['problem']}")
    if not as_json:
        print(
            plain_line(
                f"Good: {verdict['signed']} signed, {verdict['accepted']} covered by a signed receipt."
            )
        )
        for key in verdict["earlier_keys"]:
            print(plain_line(f"Before an import, the key was {key}"))


@app.command()
@with_api
def compact(
    api: Api,
    agent: AgentName,
    strategy: Annotated[
        str | None, typer.Option(help="summary, sliding-reflect, sliding-window, cull or microcompact.")
    ] = None,
    conversation: Conversation = "default",
) -> None:
    """Make room in a conversation's context. Its history stays whole."""
    body = {"agent_id": api.agent(agent)["id"], "strategy": strategy}
    # The server bounds the wait.
    done = api.request("POST", f"/v1/conversations/{segment(conversation)}/compact", json=body, timeout=None)
    print(plain(done["summary"]))
    print(f"Messages in the context: {done['num_messages_before']} before, {done['num_messages_after']} now.")
