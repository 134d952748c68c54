from typing import Annotated

import typer

from souveraine_cli.options import DataDir

app = typer.Typer(help="Manage API keys.", no_args_is_help=True)


@app.command()
def create(
    user: Annotated[str, typer.Option(help="Whose key it is. A new name makes a new user.")] = "owner",
    operator: Annotated[
        bool, typer.Option("--operator", help="Let it change constitutions and protected files.")
    ] = False,
    data_dir: DataDir = None,
) -> None:
    """Make a key and print it, once. From then on every client needs a key."""
    from souveraine.settings import load_settings
    from souveraine.store import open_store, users

    with open_store(load_settings(data_dir)) as store:
        print(store.write_now(users.create_key, user, operator=operator))
