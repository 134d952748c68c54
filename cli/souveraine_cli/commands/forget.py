"""`forget`: makes an agent forget something, or erases it."""

from typing import Annotated, Any

import typer

from souveraine_cli.commands.options import AgentOption, AsJson, with_api
from souveraine_cli.common.api import Api
from souveraine_cli.common.output import plain_line, print_json, print_table

app = typer.Typer()


@app.command()
@with_api
def forget(
    api: Api,
    text: Annotated[str | None, typer.Argument(help="The words, in any case.", metavar="[TEXT]")] = None,
    message_id: Annotated[list[str] | None, typer.Option(help="A message's id.", metavar="ID")] = None,
    fact_id: Annotated[list[str] | None, typer.Option(help="A fact's id.", metavar="ID")] = None,
    passage_id: Annotated[list[str] | None, typer.Option(help="A passage's id.", metavar="ID")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what it would touch.")] = False,
    erase: Annotated[bool, typer.Option("--erase", help="Also from git's history, for good.")] = False,
    force: Annotated[bool, typer.Option("--force", help="However often the text is repeated.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before erasing.")] = False,
    agent: AgentOption = None,
    as_json: AsJson = False,
) -> None:
    """Make an agent forget a text, or messages, facts and passages."""
    path = f"{api.chosen_agent_path(agent)}/forget"
    if erase and not (dry_run or yes):
        typer.confirm("Erase it from the memory and all its history, for good?", abort=True, err=True)
    selection = {"text": text, "message_ids": message_id, "fact_ids": fact_id, "passage_ids": passage_id}
    body = selection | {"dry_run": dry_run, "erase": erase, "force": force}
    report = api.request("POST", path, json=body, timeout=None)
    if as_json:
        print_json(report)
    else:
        _print_report(report)


def _print_report(report: dict[str, Any]) -> None:
    rows = [
        *(["fact", each, "removed"] for each in report["fact_ids"]),
        *(["message", each, "changed"] for each in report["message_ids"]),
        *(
            [file["repository"], file["path"], ": ".join(filter(None, (file["outcome"], file["reason"])))]
            for file in report["files"]
        ),
        *(["store", table, f"{count} changed"] for table, count in report["records"].items()),
    ]
    if not (rows or report["rewritten_commits"]):
        print("Nothing holds it. A text is matched by its words, not by its meaning.")
        return
    print_table(["WHERE", "WHAT", "OUTCOME"], rows)
    if report["dry_run"]:
        print("\nThis was a dry run: nothing has changed.")
        return
    print(f"\n{'Erased' if report['erase'] else 'Forgotten'}. It may still be in:")
    for copy in report["remaining_copies"]:
        print(f"- {plain_line(copy)}")
