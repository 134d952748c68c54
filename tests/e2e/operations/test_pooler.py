"""The store behind a real PgBouncer."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from sqlalchemy import make_url, text

from souveraine.settings import Settings
from souveraine.store import open_store
from souveraine.store.account import users
from souveraine_cli.common.addresses import free_port, listening
from tests.support.chat import say
from tests.support.commands import refusal
from tests.support.postgres import shared_postgres
from tests.support.stack import STORE_URL
from tests.support.waiting import wait_until


@contextlib.contextmanager
def pooled_database(mode):
    if not (program := shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")):
        pytest.skip("needs PgBouncer: apt-get install pgbouncer")
    direct, port = make_url(shared_postgres().new_database()), free_port()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "users").write_text(f'"{direct.username}" "{direct.password}"\n')
        (folder / "pooler.ini").write_text(
            f"[databases]\n* = host={direct.host} port={direct.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = {folder}/users\npool_mode = {mode}\n"
        )
        not_root = ["--user", "nobody"] if os.geteuid() == 0 else []
        with subprocess.Popen([program, "--quiet", *not_root, folder / "pooler.ini"]) as pooler:
            try:
                wait_until(lambda: listening(port))
                yield direct.set(host="127.0.0.1", port=port).render_as_string(hide_password=False)
            finally:
                pooler.kill()


@pytest.mark.parametrize("mode", [None, "session", "transaction"])
def test_every_transaction_of_a_frozen_worker_has_its_limit(tmp_path, mode):
    database = pooled_database(mode) if mode else contextlib.nullcontext(shared_postgres().new_database())
    with database as url:
        settings = Settings(server={"data_dir": tmp_path}, store={"url": url})
        with open_store(settings) as one, open_store(settings) as other:
            # Often enough for the driver to prepare the statement, on a connection that the two share.
            for store in (one, other) * 8:
                assert not store.read_now(users.any_key_created)
                limit = store.read_now(lambda c: c.scalar(text("SHOW idle_in_transaction_session_timeout")))
                assert limit == "15s"


def test_a_server_runs_and_is_backed_up_through_transaction_pooling(new_stack, script, tmp_path):
    with pooled_database("transaction") as url:
        stack = new_stack(**{STORE_URL: url})
        letta = stack.letta()
        agent = letta.agents.create(model=script.handle)
        assert [say(letta, agent, "Hello") for _ in range(7)] == ["OK."] * 7
        assert stack.cli("backup", tmp_path / "backup").returncode == 0
        stack.stop()
        # A pooler hides who else uses the store.
        assert "itself" in refusal(stack.cli("restore", tmp_path / "backup", "--overwrite"))
