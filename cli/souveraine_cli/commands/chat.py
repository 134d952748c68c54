import contextlib
from typing import Annotated

import typer

from souveraine.errors import Invalid
from souveraine_cli.options import DataDir, Key, Url, User

app = typer.Typer()


@app.command()
def chat(
    agent: Annotated[str | None, typer.Argument(help="A name or id. Default: the oldest agent.")] = None,
    message: Annotated[str | None, typer.Option("--message", "-m", help="Print one answer and exit.")] = None,
    start: Annotated[
        bool, typer.Option("--start", help="If no server runs, start one for the length of the chat.")
    ] = False,
    data_dir: DataDir = None,
    url: Url = None,
    key: Key = None,
    user: User = None,
) -> None:
    """Talk to an agent. If there is none, a first one is made."""
    from souveraine_cli import conversation
    from souveraine_cli.api import connect

    if start and url:
        raise Invalid("--start runs a server on this machine, so it does not go with --url")
    with contextlib.ExitStack() as cleanup:
        if start:
            from souveraine_cli.supervisor.background import server_running

            cleanup.enter_context(server_running(data_dir))
        api = connect(data_dir, url, key, user)
        partner = api.agent(agent) if agent else conversation.first_agent(api)
        if message is None:
            conversation.converse(api, partner)
        else:
            conversation.answer(api, partner, message)
