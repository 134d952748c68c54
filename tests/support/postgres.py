"""A real PostgreSQL on loopback, for tests and benchmarks."""

import atexit
import contextlib
import functools
import itertools
import os
import pwd
import secrets
import shutil
import signal
import stat
import subprocess
import tempfile
from pathlib import Path

import psycopg

from souveraine.local.programs import Program, ensure_program
from souveraine_cli.common.addresses import free_port
from souveraine_cli.supervisor.process_group import ProcessGroup
from tests.support.containers import containers_wanted, postgres_container
from tests.support.waiting import wait_until

USER = "souveraine"


def _programs():
    """Debian keeps the server's programs off the PATH."""
    installed = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    versions = {float(path.parts[-3]): path for path in installed}
    if max(versions, default=0) >= 15:
        return versions[max(versions)].parent
    return ensure_program(Program("initdb", conda="postgresql >=15")).resolve().parent


def _without_root(programs, folder):
    """PostgreSQL refuses to run as root. Gives a command's prefix and Popen's options that avoid it."""
    if os.geteuid() != 0:
        return [], {}
    nobody = pwd.getpwnam("nobody")
    if not all(parent.stat().st_mode & stat.S_IXOTH for parent in programs.parents):
        # A download lies in root's home. In a user namespace, another user stands for root's files.
        return ["unshare", f"--map-user={nobody.pw_uid}", f"--map-group={nobody.pw_gid}"], {}
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    return [], {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Postgres:
    """A server of one's own, to stop or kill. Everything else can share `shared_postgres()`."""

    def __init__(self):
        self.port = free_port()
        self.process = None
        self._password = secrets.token_hex(16)
        self._numbers = itertools.count()
        self._programs = _programs()
        self._folder = Path(tempfile.mkdtemp(prefix="souveraine-postgres-"))
        self._prefix, self._identity = _without_root(self._programs, self._folder)
        self._group = ProcessGroup()
        (self._folder / "password").write_text(self._password)
        (self._folder / "password").chmod(0o644)  # The folder is private.
        # It sorts as English does, like most installations and unlike SQLite.
        locale = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US"]
        access = [f"--username={USER}", "--pwfile=password", "--auth=scram-sha-256"]
        if self._spawn("initdb", "--no-sync", *locale, *access).wait():
            raise RuntimeError(f"initdb failed:\n{self.log_text()}")

    def start(self):
        """Also after `stop()` or `crash()`, with the same data at the same port."""
        options = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "max_connections=300"]
        self.process = self._spawn("postgres", f"--port={self.port}", *(f"--{text}" for text in options))
        wait_until(self._answers, 60)
        return self

    def stop(self, how=signal.SIGINT):
        """Ends every connection and shuts down cleanly."""
        if self.process:
            self.process.send_signal(how)
            self.process.wait(60)

    def crash(self):
        """Every process ends at once, and the next start has to recover."""
        self.stop(signal.SIGQUIT)

    def close(self):
        self.crash()
        self._group.close()
        shutil.rmtree(self._folder)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()

    def url(self, database="postgres"):
        return f"postgresql://{USER}:{self._password}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty database."""
        name = f"store_{next(self._numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def log_text(self):
        return (self._folder / "log").read_text(errors="replace")

    def _spawn(self, program, *args):
        with (self._folder / "log").open("ab") as log:
            return subprocess.Popen(
                [*self._prefix, self._programs / program, "-D", "data", *args],
                cwd=self._folder,
                env={"PATH": os.environ["PATH"]},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=self._group.id,
                **self._identity,
            )

    def _answers(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"PostgreSQL ended with code {self.process.returncode}:\n{self.log_text()}")
        with contextlib.suppress(psycopg.OperationalError), psycopg.connect(self.url()):
            return True


@functools.cache
def shared_postgres():
    """Started on first use, and ended with this process."""
    if containers_wanted():
        return postgres_container()
    server = Postgres()
    atexit.register(server.close)
    return server.start()
