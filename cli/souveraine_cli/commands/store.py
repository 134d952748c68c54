"""`store copy`."""

from contextlib import closing
from typing import Annotated

import typer

from souveraine.errors import Conflict, Invalid, NotFound
from souveraine_cli.commands.options import DataDir

app = typer.Typer(help="Manage the SQL store.", no_args_is_help=True)


@app.command()
def copy(
    url: Annotated[
        str,
        typer.Argument(
            help="An empty database: postgresql://USER@HOST/NAME or sqlite:///PATH", metavar="URL"
        ),
    ],
    data_dir: DataDir = None,
) -> None:
    """Copy the store into another database. The server must be stopped."""
    from souveraine.settings import load_settings
    from souveraine.store import Store, open_store, translate_store_errors
    from souveraine.store.admin.copy import holds_data, replace_rows, require_unused, snapshot
    from souveraine.store.db.engine import create_store_engine, sqlite_file

    settings, moved = load_settings(data_dir), load_settings(data_dir, store={"url": url})
    if (file := sqlite_file(settings)) and not file.exists():
        raise NotFound(f"there is no store to copy: {file} does not exist")
    if not url or moved.store == settings.store:
        raise Invalid("that is the store in use: copy first, and set store.url afterwards")
    for which, name in ((settings, "the store"), (moved, "the other database")):
        with closing(Store(create_store_engine(which))) as store, translate_store_errors():
            require_unused(store.engine, name)
            if which is moved and store.read_now(holds_data):
                raise Conflict("the other database holds data already: give an empty one")
    with open_store(settings) as source, open_store(moved, to_fill=True) as target, translate_store_errors():
        with snapshot(source.engine) as rows:
            count = target.write_now(replace_rows, rows)
        print(f"Copied {count:,} rows. Set store.url to the new database, then start the server.")
