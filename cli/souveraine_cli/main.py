"""The `souveraine` command: registers every module of `commands` and runs the one that was asked for."""

import atexit
import gc

import typer

from souveraine_cli.commands import (
    agents,
    backup,
    beliefs,
    channels,
    chat,
    doctor,
    documents,
    facts,
    forget,
    identity,
    imports,
    init,
    keys,
    mcp,
    memory,
    migrate,
    passes,
    reindex,
    secrets,
    server,
    soul,
    store,
    workspace,
)
from souveraine_cli.common.output import exit_on_error

app = typer.Typer(
    help="A self-hosted, Letta-compatible server for AI agents that persist.",
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.add_typer(server.app)
app.add_typer(init.app)
app.add_typer(chat.app)
app.add_typer(imports.app)
app.add_typer(migrate.app)
app.add_typer(reindex.app)
app.add_typer(beliefs.app)
app.add_typer(passes.app)
app.add_typer(forget.app)
app.add_typer(mcp.app)
app.add_typer(doctor.app)
app.add_typer(backup.app)
app.add_typer(agents.app, name="agents")
app.add_typer(channels.app, name="channels")
app.add_typer(memory.app, name="memory")
app.add_typer(workspace.app, name="workspace")
app.add_typer(documents.app, name="documents")
app.add_typer(facts.app, name="facts")
app.add_typer(identity.app, name="identity")
app.add_typer(keys.app, name="keys")
app.add_typer(secrets.app, name="secrets")
app.add_typer(soul.app, name="soul")
app.add_typer(store.app, name="store")


def _shorten_exit() -> None:
    """Finalizes what the command left behind, and spares Python taking the libraries apart, which is slow."""
    gc.collect()
    gc.freeze()


def main() -> None:
    atexit.register(_shorten_exit)
    with exit_on_error():
        app(prog_name="souveraine")
