"""A store that is missing, empty or damaged."""

import json
import shutil

import pytest

from tests.e2e.operations.format_1 import unpacked
from tests.support.commands import done, files_of, refusal
from tests.support.postgres import shared_postgres
from tests.support.sqlite_damage import zero_root_page
from tests.support.stack import STORE_URL

DATABASE = "server/database.sqlite3"


def store_finding(stack):
    [finding] = [f for f in json.loads(stack.cli("doctor", "--json").stdout) if f["name"] == "store"]
    return finding["status"], finding["detail"]


def assert_names_the_remedies(line):
    assert all(remedy in line for remedy in ("store.url", "souveraine restore", "begin anew")), line


@pytest.mark.parametrize("state", ["missing", "empty"])
def test_a_lost_file_is_not_taken_for_a_new_installation(new_stack, state):
    stack = new_stack(start=False, store="sqlite")
    file = unpacked(stack.data_dir) / DATABASE
    saved = file.read_bytes()
    file.unlink() if state == "missing" else file.write_bytes(b"")
    before = files_of(file.parent)
    for command in (["up", "--port", stack.port], ["keys", "create"], ["backup", "-"]):
        line = refusal(stack.cli(*command, timeout=60))
        assert f"database.sqlite3 is {state}" in line
        assert_names_the_remedies(line)
    assert store_finding(stack)[0] == "failed"
    # The journal beside it may be all that is left, and putting the file back is a remedy.
    database_files = {path: data for path, data in files_of(file.parent).items() if "database" in path.name}
    assert database_files == {path: data for path, data in before.items() if "database" in path.name}
    file.write_bytes(saved)
    assert "second" in done(stack.cli("keys", "list")).stdout


def test_an_empty_postgresql_is_refused_and_left_empty(new_stack):
    stack = new_stack(start=False, store="postgresql")
    unpacked(stack.data_dir)
    assert_names_the_remedies(refusal(stack.cli("up", "--port", stack.port, timeout=60)))
    assert not stack.sql("SELECT 1 FROM pg_tables WHERE schemaname = 'public'")

    for name in ("agents", "subconscious-agents", "users"):
        shutil.move(stack.data_dir / name, stack.data_dir.with_name(name))
    done(stack.cli("keys", "create"))
    # Now it has tables and a key, and still knows nothing of these agents.
    shutil.move(stack.data_dir.with_name("agents"), stack.data_dir)
    assert_names_the_remedies(refusal(stack.cli("keys", "list")))


def test_a_gateway_that_cannot_see_the_folders_asks_memfs(new_stack, script):
    stack = new_stack(store="sqlite")
    stack.letta().agents.create(model=script.handle)
    apart = new_stack(start=False, **{STORE_URL: shared_postgres().new_database()})
    (apart.data_dir / "server").mkdir(parents=True)
    shutil.copy(stack.data_dir / "server/runtime.toml", apart.data_dir / "server")
    result = apart.cli("serve", "gateway", "--port", apart.port, timeout=60)
    assert result.returncode == 1
    assert "the store is empty, but memfs shard 0 holds" in result.stderr


@pytest.mark.parametrize("name", ["messages", "messages_in_order"])
def test_doctor_finds_a_zeroed_page(new_stack, name):
    stack = new_stack(start=False, store="sqlite")
    zero_root_page(unpacked(stack.data_dir) / DATABASE, name)
    status, detail = store_finding(stack)
    assert status == "failed" and "damaged" in detail


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
def test_doctor_finds_a_lost_table(new_stack, store):
    stack = new_stack(start=False, store=store)
    done(stack.cli("keys", "create"))
    assert store_finding(stack)[0] == "ok"
    stack.sql("DROP TABLE tasks")
    assert store_finding(stack) == ("failed", "the store is damaged (it lacks the table tasks)")


def test_doctor_names_what_a_replaced_secret_no_longer_opens(new_stack):
    def unfit():
        findings = json.loads(stack.cli("doctor", "--json").stdout)
        return [each["detail"] for each in findings if each["name"] == "secrets"]

    stack = new_stack(start=False)
    unpacked(stack.data_dir, stack.env.get(STORE_URL))
    assert unfit() == []
    (stack.data_dir / "server/secret").write_text("another\n")
    tools, signing = unfit()
    assert "TOKEN of" in tools and "the MCP server echoes" in tools
    assert "the rules and audit of" in signing
