"""`doctor`: prints the findings of every check."""

from typing import Annotated

import typer

from souveraine_cli.commands.options import AsJson, DataDir
from souveraine_cli.common.output import plain_line, print_json

app = typer.Typer()


@app.command()
def doctor(
    repair: Annotated[
        bool, typer.Option("--repair", help="First repair damaged repositories and keys.")
    ] = False,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Check the disk, the store, the memory, each service, the model and the sandbox, and say what to do."""
    import asyncio
    import dataclasses
    import logging

    from souveraine.settings import load_settings
    from souveraine_cli.doctor.checks import run_checks
    from souveraine_cli.doctor.memory import repair_memory

    logging.disable()  # The clients would log what the findings say.
    settings = load_settings(data_dir)
    if repair:
        asyncio.run(repair_memory(settings))
    findings = asyncio.run(run_checks(settings))
    if as_json:
        print_json([dataclasses.asdict(finding) for finding in findings])
    else:
        for finding in findings:
            print(f"{finding.status:9}{finding.name:11}{plain_line(finding.detail)}")
            if finding.remedy:
                print(f"{'':20}{finding.remedy}")
    if any(finding.status == "failed" for finding in findings):
        raise typer.Exit(1)
