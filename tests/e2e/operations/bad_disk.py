"""A full disk and a closed one. `test_bad_starts` runs this beside a small disk of its own."""

import sys
from pathlib import Path

from tests.support import disk
from tests.support.commands import refusal
from tests.support.load import agreed_words, new_agent, send
from tests.support.model import ModelServer
from tests.support.stack import Stack


def while_running(stack, http, agent_id, folder):
    with disk.filled(folder, 0):
        notes = f"/v1/agents/{agent_id}/memory/files/other.md"
        # SQLite goes on for as long as its log has room.
        writes = (
            http.patch(f"/v1/agents/{agent_id}", json={"description": f"{n} " * 2000}) for n in range(9999)
        )
        for refused in (
            next(answer for answer in writes if not answer.is_success),
            send(http, agent_id, "word0x1"),
            http.put(notes, json={"content": "Lost"}),
        ):
            detail = refused.json()["detail"]
            assert refused.status_code == 503 and "\n" not in detail, detail
            assert "is full" in detail or "No space" in detail, detail
        assert http.get(f"/v1/agents/{agent_id}/messages").is_success
        assert "No space" in refusal(stack.cli("backup", folder / "backup"))
        assert "cannot be written: No space" in stack.cli("doctor").stdout


def while_stopped(stack, folder):
    with disk.filled(folder, 0):
        assert "No space" in refusal(stack.cli("up", "--port", stack.port))
    closed = Stack(folder / "closed", stack.env | {"SOUVERAINE_CLUSTER__SECRET": "any"}, "sqlite")
    closed.data_dir.mkdir(0o500)
    for command in (["up", "--port", closed.port], ["serve", "memfs"], ["serve", "turn"]):
        line = refusal(closed.cli(*command))
        assert "Permission denied" in line and str(closed.data_dir) in line, line


def main(folder, log):
    with ModelServer() as model:
        env = {"SOUVERAINE_BIFROST__BASE_URL": model.url, "SOUVERAINE_MEMFS__EMBEDDING": "none"}
        stack = Stack(folder / "data", env, "sqlite")
        stack.log_path = log
        with stack:
            http = stack.http()
            agent_id = new_agent(http, model.script())
            send(http, agent_id, "word0x0").raise_for_status()
            agreed_words(stack, http, agent_id)
            while_running(stack, http, agent_id, folder)
            send(http, agent_id, "word0x2").raise_for_status()
            stack.stop()
            while_stopped(stack, folder)
            stack.start()
            assert agreed_words(stack, http, agent_id) == ["word0x0", "word0x2"]
            assert stack.sql("PRAGMA integrity_check") == [("ok",)]


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
