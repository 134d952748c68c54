"""The steps that docker-compose.yml runs ahead of the services. Each is safe to repeat at every start."""

import secrets
import sys
from pathlib import Path

from sqlalchemy import Connection

from souveraine.errors import SouveraineError
from souveraine.programs import announce
from souveraine.settings import load_settings
from souveraine.store import open_store, users
from souveraine_cli.files import write_private
from souveraine_cli.output import print_error
from souveraine_cli.supervisor import brokers
from souveraine_cli.supervisor.folder import ensure_secret

KEY_FILE = "first-key"


def write_secrets(folder: str, nats_store: str) -> None:
    """What NATS, Redis and PostgreSQL need to know, in a folder of its own: they do not see the data."""
    settings = load_settings()
    ensure_secret(settings.data_dir)
    secret = settings.cluster.read_secret()
    write_private(Path(folder, "nats.conf"), brokers.nats_config("0.0.0.0", 4222, secret, Path(nats_store)))
    write_private(Path(folder, "redis.conf"), brokers.redis_config("0.0.0.0", 6379, secret, Path("/tmp")))
    # PostgreSQL reads its password only once, so it cannot follow a secret that a restore replaces.
    password = Path(folder, "postgres-password")
    if not password.exists():
        write_private(password, secrets.token_hex(32))
    write_private(Path(folder, "pgpass"), f"*:*:*:*:{password.read_text()}\n")


def make_first_key() -> None:
    settings = load_settings()
    file = settings.data_dir / KEY_FILE

    def make(connection: Connection) -> None:
        if not users.any_key_created(connection):
            # Before the commit, so that a crash cannot leave a key that nobody has.
            write_private(file, users.create_key(connection, users.OWNER, operator=True) + "\n")

    with open_store(settings) as store:
        store.write_now(make)
    if file.exists():
        announce(f"To read the operator's key: docker compose exec gateway cat {file}")


if __name__ == "__main__":
    try:
        if sys.argv[1] == "secrets":
            write_secrets(*sys.argv[2:])
        else:
            make_first_key()
    except SouveraineError as error:
        print_error(error)
        sys.exit(1)
