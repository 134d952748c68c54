"""`chat`, in a terminal or in a pipe."""

import contextlib
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from souveraine.errors import Invalid
from souveraine_cli.commands.options import Conversation, DataDir, Key, Url, User
from souveraine_cli.common.api import connect

app = typer.Typer()


@app.command()
def chat(
    agent: Annotated[
        str | None, typer.Argument(help="A name or id. Default: the oldest agent.", metavar="[AGENT]")
    ] = None,
    message: Annotated[
        str | None, typer.Option("--message", "-m", help="Print one answer and exit.", metavar="TEXT")
    ] = None,
    attach: Annotated[
        list[Path] | None,
        typer.Option("--attach", help="Send a file with the first message.", metavar="PATH"),
    ] = None,
    conversation: Conversation = "default",
    start: Annotated[
        bool, typer.Option("--start", help="If no server runs, start one for the length of the chat.")
    ] = False,
    data_dir: DataDir = None,
    url: Url = None,
    key: Key = None,
    user: User = None,
) -> None:
    """Talk to an agent. If there is none, a first one is made."""
    from souveraine_cli.chat import pipe
    from souveraine_cli.chat.attachments import file_part
    from souveraine_cli.chat.client import open_chat

    if start and url:
        raise Invalid("--start runs a server on this machine, so it does not go with --url")
    files = [file_part(path) for path in attach or ()]
    with contextlib.ExitStack() as cleanup:
        if start:
            from souveraine_cli.supervisor.background import server_running

            cleanup.enter_context(server_running(data_dir))
        client = open_chat(connect(data_dir, url, key, user), agent, conversation)
        if message is not None:
            pipe.answer(client, message, files)
        elif sys.stdin.isatty() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb":
            from souveraine_cli.chat.session import Session

            Session(client, files).run()
        else:
            for line in filter(None, map(str.strip, sys.stdin)):
                pipe.answer(client, line, files)
                files = []
