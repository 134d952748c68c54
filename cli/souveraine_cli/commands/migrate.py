"""`migrate`: copies from a Letta server, and prints the report."""

from dataclasses import asdict
from typing import Annotated

import typer

from souveraine_cli.commands.options import AsJson, with_api
from souveraine_cli.common.api import Api
from souveraine_cli.common.output import plain_line, print_error, print_json, print_table
from souveraine_cli.transfer.letta_migration import Migration, Report
from souveraine_cli.transfer.letta_source import LettaSource

app = typer.Typer()


@app.command()
@with_api
def migrate(
    api: Api,
    from_letta: Annotated[str, typer.Option(help="The Letta server to copy.", metavar="URL")],
    letta_key: Annotated[
        str | None, typer.Option(help="Its API key or password.", envvar="LETTA_API_KEY", metavar="KEY")
    ] = None,
    model: Annotated[str | None, typer.Option(help="The model for every copied agent.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Report, and change nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Copy from a Letta server. Takes agents, conversations, passages and shared blocks; safe to repeat."""
    api.allow_new_user()
    api.get("/v1/agents/count")
    report = Migration(LettaSource(from_letta, letta_key), api, model, dry_run=dry_run).run()
    if as_json:
        print_json(asdict(report))
    else:
        _show(report)
    for error in report.errors:
        print_error(error)
    if report.errors:
        raise typer.Exit(1)


def _show(report: Report) -> None:
    rows = []
    for agent in report.agents:
        state = "failed" if agent.error else "new" if agent.new else "already here"
        rows.append((agent.name, agent.id, state, agent.conversations, agent.messages, agent.passages))
    print_table(["NAME", "ID", "STATE", "CONVERSATIONS", "MESSAGES", "PASSAGES"], rows)
    print(f"Shared blocks: {report.shared_blocks}")
    print(f"Shared archives: {report.shared_archives}")
    for note in report.notes:
        print(plain_line(note))
    if report.dry_run:
        print("This was a dry run: nothing was changed.")
