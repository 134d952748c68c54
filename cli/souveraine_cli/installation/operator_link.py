"""The one-time link that makes a browser the server's operator."""

import shlex
import sys
from pathlib import Path

from souveraine.local.programs import announce
from souveraine.settings import Settings
from souveraine_cli.common.addresses import gateway_url


def new_link(settings: Settings) -> str:
    from souveraine.store import open_store
    from souveraine.store.account import sign_in_links

    with open_store(settings) as store:
        token = store.write_now(sign_in_links.create_link)
    url = str(settings.server.public_url or gateway_url(settings.server)).rstrip("/")
    # After the `#`, it is sent to no server, so no proxy logs it.
    return f"{url}/#/link?token={token}"


def offer_link(settings: Settings) -> None:
    """Tells how to become the operator, while there is none. The link goes to a terminal, never to a log."""
    from souveraine.store import open_store
    from souveraine.store.account import users

    with open_store(settings) as store:
        if any(key.operator and not key.revoked_at for key in store.read_now(users.list_keys)):
            return
    if sys.stderr.isatty():
        link = new_link(settings)
        announce(f"To set it up in a browser, open this link. It works once, within an hour:\n  {link}")
        return
    is_usual = settings.data_dir == Path.home() / ".souveraine"
    where = "" if is_usual else f" --data-dir {shlex.quote(str(settings.data_dir))}"
    announce(f"To set it up in a browser, get a one-time link with: souveraine link{where}")
