"""NATS, Redis and PostgreSQL from a container engine, when SOUVERAINE_TEST_CONTAINERS=1 asks for that.

They serve the stack that the session shares, and every shared database. A test that starts a stack or a
PostgreSQL of its own gets local programs, since it may kill or freeze them.
"""

import atexit
import contextlib
import os
import secrets

import psycopg

from tests.support.waiting import wait_until

IMAGES = {
    "NATS_IMAGE": "docker.io/library/nats:2.15-alpine",
    "REDIS_IMAGE": "docker.io/library/redis:8-alpine",
    "POSTGRES_IMAGE": "docker.io/library/postgres:17-bookworm",
}
"""By the variables that replace them, as in the compose files."""


def containers_wanted():
    return os.environ.get("SOUVERAINE_TEST_CONTAINERS") == "1"


@contextlib.contextmanager
def _running(name, port, command, ready, **env):
    """Gives HOST:PORT once the log says `ready`."""
    from testcontainers.core.container import DockerContainer
    from testcontainers.core.wait_strategies import LogMessageWaitStrategy

    variable = f"{name.upper()}_IMAGE"
    container = DockerContainer(os.environ.get(variable) or IMAGES[variable], command=command, env=env)
    with container.with_exposed_ports(port).waiting_for(LogMessageWaitStrategy(ready)):
        yield f"{container.get_container_host_ip()}:{container.get_exposed_port(port)}"


@contextlib.contextmanager
def brokers_for_shared_stack():
    """The variables that keep `up` from starting a NATS and a Redis. None unless wanted."""
    if not containers_wanted():
        yield {}
        return
    token, password = secrets.token_hex(16), secrets.token_hex(16)
    with (
        _running("nats", 4222, ["--jetstream", "--auth", token], "Server is ready") as nats,
        _running("redis", 6379, ["redis-server", "--requirepass", password], "Ready to accept") as redis,
    ):
        yield {
            "SOUVERAINE_CLUSTER__NATS_URL": f"nats://{nats}",
            "SOUVERAINE_CLUSTER__REDIS_URL": f"redis://{redis}",
            "SOUVERAINE_CLUSTER__NATS_SECRET": token,
            "SOUVERAINE_CLUSTER__REDIS_SECRET": password,
        }


class PostgresContainer:
    def __init__(self, address, password):
        self._server = f"postgresql://souveraine:{password}@{address}"

    def url(self, database="postgres"):
        return f"{self._server}/{database}"

    def new_database(self):
        name = f"store_{secrets.token_hex(4)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def answers(self):
        with contextlib.suppress(psycopg.OperationalError), psycopg.connect(self.url()):
            return True


def postgres_container():
    """It ends with this process."""
    running = contextlib.ExitStack()
    atexit.register(running.close)
    password = secrets.token_hex(16)
    command = ["postgres", "-c", "max_connections=300"]
    account = {"POSTGRES_USER": "souveraine", "POSTGRES_PASSWORD": password}
    address = running.enter_context(_running("postgres", 5432, command, "ready to accept", **account))
    server = PostgresContainer(address, password)
    wait_until(server.answers, 60)  # The first to say so is the server that only fills the new volume.
    return server
