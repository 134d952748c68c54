"""The steps that docker-compose.yml runs ahead of the services. Each is safe to repeat at every start.

Users' copies of that file name this module, so it must not move.
"""

import sys
from pathlib import Path

from sqlalchemy import Connection

from souveraine.local.programs import announce
from souveraine.settings import load_settings
from souveraine.settings.cluster import HOLDERS, PASSWORDS, SECRETS_FOLDER
from souveraine.store import open_store
from souveraine.store.account import users
from souveraine_cli.common.files import write_private
from souveraine_cli.common.output import exit_on_error
from souveraine_cli.installation.secret_files import ensure_secrets, new_secret, secret_file
from souveraine_cli.supervisor import brokers

KEY_FILE = "first-key"


def write_secrets(folder: str, nats_store: str) -> None:
    """Fills a folder for each container with the secrets that it needs. Each is a volume of its own."""
    settings = load_settings()
    ensure_secrets(settings, PASSWORDS)
    kept, operator = settings.data_dir / SECRETS_FOLDER, secret_file(settings.data_dir, "operator")
    if operator.exists() and not settings.cluster.secret_file:
        operator.replace(kept / "operator")
    for purpose, holders in HOLDERS.items():
        # The second marks a rotation that has not finished, so that the services refuse to start.
        for file in (kept / purpose, kept / f"{purpose}.next"):
            for service in holders:
                if file.exists():
                    write_private(Path(folder, service, file.name), file.read_text())
                else:
                    Path(folder, service, file.name).unlink(missing_ok=True)
    nats, redis = settings.cluster.read_secret("nats"), settings.cluster.read_secret("redis")
    write_private(
        Path(folder, "nats/nats.conf"), brokers.nats_config("0.0.0.0", 4222, nats, Path(nats_store))
    )
    write_private(
        Path(folder, "redis/redis.conf"), brokers.redis_config("0.0.0.0", 6379, redis, Path("/tmp"))
    )
    # Earlier versions left the operator's secret in these, where the store's clients can read it.
    for name in ("nats.conf", "redis.conf"):
        Path(folder, name).unlink(missing_ok=True)
    # PostgreSQL reads its password only once, so it cannot follow a secret that a restore replaces.
    password = Path(folder, "postgres-password")
    if not password.exists():
        write_private(password, new_secret())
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
        announce("To sign in from a browser, get a link with: docker compose exec gateway souveraine link")
        announce(f"To read the operator's key: docker compose exec gateway cat {file}")


if __name__ == "__main__":
    with exit_on_error():
        if sys.argv[1] == "secrets":
            write_secrets(*sys.argv[2:])
        else:
            make_first_key()
