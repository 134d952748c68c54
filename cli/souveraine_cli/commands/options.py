"""Options that several commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from souveraine_cli.common.api import connect

DataDir = Annotated[
    Path | None, typer.Option("--data-dir", help="The data folder. Default: ~/.souveraine", metavar="DIR")
]
Url = Annotated[str | None, typer.Option("--url", help="A server elsewhere.", metavar="URL")]
Key = Annotated[str | None, typer.Option("--key", help="An API key.", envvar="SOUVERAINE_KEY", metavar="KEY")]
User = Annotated[str | None, typer.Option("--user", help="Act for another user.", metavar="NAME")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AgentName = Annotated[str, typer.Argument(help="The agent's name or id.", metavar="AGENT")]
AgentOption = Annotated[
    str | None, typer.Option("--agent", help="Its name or id, if there are several.", metavar="AGENT")
]
Conversation = Annotated[str, typer.Option("--conversation", help="A conversation's id.", metavar="ID")]


def with_api(command: Callable[..., None]) -> Callable[..., None]:
    """Replaces a command's first parameter, an `Api`, with the options that say which server to use."""

    def connected(
        *, data_dir: DataDir = None, url: Url = None, key: Key = None, user: User = None, **own: Any
    ) -> None:

        command(connect(data_dir, url, key, user), **own)

    _, *parameters = inspect.signature(command).parameters.values()
    parameters += list(inspect.signature(connected).parameters.values())[:-1]
    connected.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    connected.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    connected.__name__, connected.__doc__ = command.__name__, command.__doc__
    return connected
