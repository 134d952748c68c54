"""`beliefs` and `ingest`."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer

from souveraine.errors import Invalid, SouveraineError
from souveraine_cli.commands.options import AgentOption, AsJson, with_api
from souveraine_cli.common.api import Api, segment
from souveraine_cli.common.output import plain_line, print_error, print_json, print_table

app = typer.Typer()

_POLL_SECONDS = 0.3


@app.command()
@with_api
def beliefs(
    api: Api,
    topic: Annotated[
        str | None, typer.Argument(help="Show this belief and its history.", metavar="[TOPIC]")
    ] = None,
    agent: AgentOption = None,
    as_json: AsJson = False,
) -> None:
    """List an agent's beliefs, or show why it holds one. The strongest come first."""
    base = api.chosen_agent_path(agent)
    found: Any = api.get(f"{base}/beliefs/{segment(topic)}") if topic else list(api.pages(f"{base}/beliefs"))
    if as_json:
        print_json(found)
    elif topic:
        print(plain_line(f"{found['topic']}: {found['text']}"))
        rows = (
            [e["date"][:16], e["effect"], *_stance(e), e["source"] and e["source"]["id"], e["reason"]]
            for e in found["history"]
        )
        print_table(["DATE", "EFFECT", "VALENCE", "CONFIDENCE", "SOURCE", "REASON"], rows)
    else:
        rows = (
            [b["topic"], *_stance(b), b["support_count"], b["contradiction_count"], b["text"]] for b in found
        )
        print_table(["TOPIC", "VALENCE", "CONFIDENCE", "FOR", "AGAINST", "BELIEF"], rows)
    for problem in api.get(f"{base}/snapshot")["problems"]:
        print_error(f"skipped {problem}")


def _stance(item: Any) -> list[str]:
    return [f"{item['valence']:+.2f}", f"{item['confidence']:.2f}"]


@app.command()
@with_api
def ingest(
    api: Api,
    files: Annotated[list[Path], typer.Argument(help="Text files, in UTF-8.", metavar="FILE...")],
    agent: AgentOption = None,
) -> None:
    """Have an agent weigh documents as evidence. Waits until it has."""
    base, failures = api.chosen_agent_path(agent), 0
    for file in files:
        try:
            print(plain_line(f"{file}: {_ingest(api, base, file)}"))
        except SouveraineError as error:
            print_error(f"{file}: {error}")
            failures += 1
    if failures:
        raise typer.Exit(1)


def _ingest(api: Api, base: str, file: Path) -> str:
    try:
        text = file.read_text("utf-8-sig")
    except OSError as error:
        raise Invalid(f"cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise Invalid("is not UTF-8 text") from error
    job = api.request("POST", f"{base}/ingest", json={"text": text, "source": plain_line(file.name)})
    shown = None
    while not job["completed_at"]:
        if job["windows_done"] != shown:
            shown = job["windows_done"]
            typer.echo(plain_line(f"{file}: {shown} of {job['windows']} windows read"), err=True)
        time.sleep(_POLL_SECONDS)
        job = api.get(f"{base}/ingest/{job['id']}")
    if job["error"]:
        raise SouveraineError(
            f"stopped after {job['windows_done']} of {job['windows']} windows: {job['error']}"
        )
    if not job["windows_accepted"]:
        return f"no evidence, since {job['refusal']}"
    changed = ", ".join(job["topics"]) or "none"
    return f"evidence in {job['windows_accepted']} of {job['windows']} windows; beliefs changed: {changed}"
