"""`keys create`, `list` and `revoke`. They work on the store directly, so they need no running server."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from souveraine_cli.commands.options import AsJson, DataDir
from souveraine_cli.common.output import plain, print_json, print_remark, print_table

app = typer.Typer(help="Manage API keys.", no_args_is_help=True)


@app.command()
def create(
    user: Annotated[
        str | None,
        typer.Option(help="Whose key it is, if not the server's first user's. A new name makes a new user."),
    ] = None,
    operator: Annotated[
        bool, typer.Option("--operator", help="Let it change constitutions and protected files.")
    ] = False,
    agent: Annotated[
        str | None, typer.Option(help="Limit it to this agent of its user's, by name or id.")
    ] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Limit it to reading.")] = False,
    data_dir: DataDir = None,
) -> None:
    """Make a key and print it, once. From then on every client needs a key."""
    from souveraine.settings import load_settings
    from souveraine.store import open_store
    from souveraine.store.account import users

    with open_store(load_settings(data_dir)) as store:
        store.write_now(users.ensure_owner)
        before = store.read_now(users.name_of, users.OWNER_ID)
        name = before if user is None else user
        print(store.write_now(users.create_key, name, operator=operator, agent=agent, read_only=read_only))
        if name == before or not store.read_now(users.owns_anything, users.OWNER_ID):
            return
        owner = store.read_now(users.name_of, users.OWNER_ID)
        if owner != before:
            print_remark(f"What was made without a key now belongs to {owner}, for whom commands act.")
        elif owner == users.OWNER:
            print_remark(
                f"What was made without a key belongs to {owner}, and this key does not reach it. "
                f"For one that does: souveraine keys create --user {owner}"
            )


@app.command("list")
def list_keys(data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Show every key's id, user, limits and state. The keys themselves are not kept."""
    from souveraine.settings import load_settings
    from souveraine.store import open_store
    from souveraine.store.account import users

    with open_store(load_settings(data_dir)) as store:
        keys = store.read_now(users.list_keys)
    if as_json:
        return print_json(
            [vars(k) | {"created_at": _date(k.created_at), "revoked_at": _date(k.revoked_at)} for k in keys]
        )
    return print_table(
        ["ID", "USER", "KIND", "AGENT", "CREATED", "REVOKED"],
        (
            [
                k.id,
                k.user,
                "operator" if k.operator else "read-only" if k.read_only else "ordinary",
                k.agent_id or "all",
                _date(k.created_at),
                _date(k.revoked_at),
            ]
            for k in keys
        ),
    )


@app.command()
def revoke(
    key: Annotated[str, typer.Argument(help="The key's id, or the key itself.", metavar="KEY")],
    data_dir: DataDir = None,
) -> None:
    """Stop a key from working, for good. Its user's agents stay."""
    from souveraine.settings import load_settings
    from souveraine.store import open_store
    from souveraine.store.account import users

    with open_store(load_settings(data_dir)) as store:
        revoked = store.write_now(users.revoke_key, plain(key).strip())
    print(f"Revoked {revoked.id}, a key of {plain(revoked.user)}.")


def _date(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
