"""Refs that name an earlier commit than the server left them at."""

import pygit2

from tests.e2e.operations.damaged_memory import assert_whole, memory_findings, prepared, removed
from tests.support.commands import done
from tests.support.load import send

MAIN, PENDING = "refs/heads/main", "refs/souveraine/pending"


def set_back(ref):
    def damage(folder):
        earlier = pygit2.Repository(folder / "memory.git").revparse_single(f"{ref}~2").id
        (folder / "memory.git" / ref).write_text(f"{earlier}\n")

    return damage


def orphan(folder):
    """What a crash leaves between storing a commit and moving the ref."""
    git = pygit2.Repository(folder / "memory.git")
    head = git.revparse_single("main")
    git.create_commit(None, head.author, head.committer, "Never acknowledged", head.tree_id, [head.id])


def refs_of(stack):
    repositories = (pygit2.Repository(path) for path in stack.data_dir.glob("agents/*/memory.git"))
    return sorted((ref.name, str(ref.target)) for git in repositories for ref in git.references.objects)


def test_a_ref_that_was_set_back_is_named_backed_up_and_brought_forward(new_stack, script, tmp_path):
    stack = new_stack()
    http, held = stack.http(), {"memory": {"auto_commit": False}}
    cases = {
        "main": (set_back(MAIN), {}),
        "pending": (set_back(PENDING), held),
        "pending deleted": (removed(f"memory.git/{PENDING}"), held),
        "sound": (orphan, {}),
        "sound and held back": (orphan, held),
    }
    ids = {name: prepared(stack, script, name, **fields) for name, (_, fields) in cases.items()}
    damaged = {name for name in cases if not name.startswith("sound")}
    stack.stop()
    before = refs_of(stack)
    for name, (damage, _) in cases.items():
        damage(stack.data_dir / "agents" / ids[name])

    found = memory_findings(stack.cli("doctor", "--json"))
    assert {each["detail"].partition(" (")[0] for each in found} == damaged
    assert all(each["status"] == "failed" and "was set back" in each["detail"] for each in found)

    # A write on top of the old commit would part the history for good.
    stack.start()
    assert {a["name"] for a in http.get("/v1/agents").json() if "souveraine.problem" in a} == damaged
    refused = http.put(f"/v1/agents/{ids['main']}/memory/files/new.md", json={"content": "New"})
    assert refused.status_code == 503 and "was set back" in refused.text
    backup = stack.cli("backup", tmp_path / "backup.tar.gz")
    assert backup.returncode == 3 and {name for name in ids if ids[name] in backup.stderr} == damaged

    copy = new_stack(start=False)
    done(copy.cli("restore", tmp_path / "backup.tar.gz"))
    for place in (copy, stack):
        repaired = place.cli("doctor", "--repair", "--json")
        assert [each["status"] for each in memory_findings(repaired)] == ["ok"], repaired.stdout
        assert refs_of(place) == before
    for name in damaged:
        assert http.get(f"/v1/agents/{ids[name]}/core-memory/blocks/human").json()["value"] == "Grows peas."
        send(http, ids[name], "word0x1").raise_for_status()
        assert_whole(stack, ids[name])
