"""Repositories and keys with files that are missing, emptied or garbled."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pygit2

from tests.e2e.operations.damaged_memory import assert_whole, memory_findings, prepared, removed
from tests.support.commands import done
from tests.support.load import send
from tests.support.sqlite_damage import zero_root_page

MAIN = "memory.git/refs/heads/main"


def emptied(name):
    def damage(folder):
        (folder / name).unlink()
        (folder / name).touch()

    return damage


def overwritten(name, content):
    return lambda folder: (folder / name).write_bytes(content)


def to_object(revision, change):
    def damage(folder):
        oid = str(pygit2.Repository(folder / "memory.git").revparse_single(revision).id)
        change(f"memory.git/objects/{oid[:2]}/{oid[2:]}")(folder)

    return damage


def to_aster(damage):
    return lambda folder: damage(folder.parents[1] / f"subconscious-agents/{folder.name}-sub")


UNUSABLE = {
    "main emptied": emptied(MAIN),
    "main deleted": removed(MAIN),
    "main names nothing": overwritten(MAIN, b"1" * 40 + b"\n"),
    "HEAD deleted": removed("memory.git/HEAD"),
    "config garbled": overwritten("memory.git/config", b"[\0\xff"),
    "key deleted": removed("seed/private.key"),
    "key zeroed": overwritten("seed/private.key", bytes(32)),
    "git.json emptied": emptied("git.json"),
    "last commit emptied": to_object("main", emptied),
    "a block emptied": to_object("main:system/human.md", emptied),
    "a folder lost": to_object("main:system", removed),
}
UNNOTICED = {
    "an old commit lost": to_object("main~4", removed),
    "an old version lost": to_object("main~4:notes.md", removed),
    "public key deleted": removed("seed/public.key"),
    "git.json deleted": removed("git.json"),
    "Aster's main emptied": to_aster(emptied(MAIN)),
    "Aster's folder deleted": to_aster(removed(".")),
}


def assert_works(stack, agent_id):
    send(stack.http(), agent_id, "word0x1").raise_for_status()
    assert_whole(stack, agent_id)


def test_damage_stays_with_its_agent_is_backed_up_and_is_repaired(new_stack, script, subtests, tmp_path):
    stack, damages = new_stack(), UNUSABLE | UNNOTICED
    http, sound = stack.http(), prepared(stack, script, "sound")
    with ThreadPoolExecutor(len(damages)) as threads:
        ids = dict(zip(damages, threads.map(partial(prepared, stack, script), damages), strict=True))
    stack.stop()
    for name, damage in damages.items():
        damage(stack.data_dir / "agents" / ids[name])
    stack.start()

    listed = {agent["name"]: agent for agent in http.get("/v1/agents").raise_for_status().json()}
    assert listed.keys() == {"sound", *damages}
    assert "souveraine.problem" not in listed["sound"]
    blocks = http.get("/v1/blocks", params={"limit": 1000}).raise_for_status().json()
    assert listed["sound"]["blocks"][0]["id"] in [block["id"] for block in blocks]
    found = http.post("/v1/messages/search", json={"query": "word0x0"}).raise_for_status()
    assert sound in [hit["agent_id"] for hit in found.json()]
    assert "Not everything was searched" in found.headers["X-Souveraine-Search-Notice"]
    assert_works(stack, sound)
    for name in UNUSABLE:
        with subtests.test(f"named: {name}"):
            assert "souveraine doctor" in listed[name]["souveraine.problem"]
            assert "souveraine doctor" in http.get(f"/v1/agents/{ids[name]}").json()["detail"]

    examined, backup = stack.cli("doctor", "--json"), stack.cli("backup", tmp_path / "backup.tar.gz")
    assert (examined.returncode, backup.returncode) == (1, 3), backup.stderr
    named = {each["detail"].partition(" (")[0] for each in memory_findings(examined)}
    assert named == set(damages)
    assert [name for name in damages if ids[name] not in backup.stderr] == ["git.json deleted"]
    assert sound not in backup.stderr

    # The backup has all that was left, so its copy can be repaired too, with no server running.
    copy = new_stack(start=False)
    assert "Fault: " in done(copy.cli("restore", tmp_path / "backup.tar.gz")).stderr
    for place in (copy, stack):
        repaired = place.cli("doctor", "--repair", "--json")
        assert [each["status"] for each in memory_findings(repaired)] == ["ok"], repaired.stdout
        assert "without the last change to system/human.md;" in repaired.stderr
    for name, agent_id in ids.items():
        with subtests.test(f"repaired: {name}"):
            base = f"/v1/agents/{agent_id}"
            trees = (
                pygit2.Repository(p.data_dir / "agents" / agent_id / "memory.git") for p in (copy, stack)
            )
            assert len({git.revparse_single("main").tree_id for git in trees}) == 1
            send(http, agent_id, "word0x1").raise_for_status()
            human = "Grows beans." if name in ("a block emptied", "a folder lost") else "Grows peas."
            assert http.get(f"{base}/core-memory/blocks/human").json()["value"] == human
            has_last = http.get(f"{base}/memory/files/last.md").status_code == 200
            assert has_last == (name != "last commit emptied")
            same_key = (
                http.get(f"{base}/identity").json()["public_key"] == listed[name]["_souveraine"]["public_key"]
            )
            assert same_key == (not name.startswith("key "))
    for name, agent_id in ids.items():
        with subtests.test(f"whole: {name}"):
            assert_whole(stack, agent_id)
    done(stack.cli("backup", tmp_path / "later.tar.gz"))


def test_shared_blocks_missing_folders_and_derived_files(new_stack, script, tmp_path):
    stack = new_stack()
    http, team = stack.http(), stack.letta().blocks.create(label="team", value="We ship on Monday.")
    holder, sound = prepared(stack, script, "holder", block_ids=[team.id]), prepared(stack, script, "sound")
    gone = prepared(stack, script, "gone")
    held_back = prepared(stack, script, "held back", memory={"auto_commit": False})
    stack.stop()
    [shared] = (stack.data_dir / "users").iterdir()
    emptied(MAIN)(shared)
    emptied(MAIN)(stack.data_dir / "agents" / held_back)
    shutil.move(stack.data_dir / "agents" / gone, tmp_path / "gone")
    for name in ("pushed.json", "conflict.json"):
        (stack.data_dir / "agents" / sound / name).touch()
    for file, table in (("memfs/operations.sqlite3", "cursors"), (f"agents/{sound}/index.sqlite3", "pieces")):
        zero_root_page(stack.data_dir / file, table)
    stack.start()

    def problems():
        return {
            a["id"] for a in http.get("/v1/agents").raise_for_status().json() if "souveraine.problem" in a
        }

    assert problems() == {holder, gone, held_back}
    assert http.get("/v1/blocks").raise_for_status().json()
    assert "souveraine doctor" in http.post(f"/v1/agents/{holder}/messages", json={"input": "word0x0"}).text
    assert_works(stack, sound)
    assert http.get(f"/v1/agents/{sound}/git/status").raise_for_status().json()["clean"]
    assert http.post("/v1/messages/search", json={"query": "word0x0", "agent_id": sound}).json()

    # A folder that is missing altogether may be on a volume that is not mounted.
    [left] = memory_findings(stack.cli("doctor", "--repair", "--json"))
    assert left["detail"] == f"gone ({gone}): the folder agents/{gone} is missing"
    assert problems() == {gone}
    assert http.get(f"/v1/blocks/{team.id}").json()["value"] == "We ship on Monday."
    assert not http.get(f"/v1/agents/{held_back}/git/status").json()["clean"]
    assert_works(stack, held_back)

    stack.stop()
    shutil.move(tmp_path / "gone", stack.data_dir / "agents" / gone)
    shutil.rmtree(shared)
    backup = stack.cli("backup", tmp_path / "backup.tar.gz")
    assert backup.returncode == 3 and shared.name in backup.stderr
    stack.start()
    assert problems() == {holder}
    [left] = memory_findings(stack.cli("doctor", "--json"))
    assert f"users/{shared.name} is missing" in left["detail"]


def test_a_repair_keeps_what_was_pushed_and_a_lost_folder_is_never_read_as_empty(new_stack, script, tmp_path):
    stack = new_stack()
    http, agent_id, clone = stack.http(), prepared(stack, script, "pushed to"), tmp_path / "clone"
    base, folder = f"/v1/agents/{agent_id}", stack.data_dir / "agents" / agent_id
    git = ["git", "-c", "user.name=Me", "-c", "user.email=me@example.invalid", "-C", clone]
    subprocess.run(["git", "clone", "-q", f"{stack.url}/v1/git/{agent_id}/state.git", clone], check=True)
    (clone / "last.md").write_text("Pushed")
    for command in (["commit", "-qam", "Mine"], ["push", "-q"]):
        subprocess.run([*git, *command], check=True)
    receipt = pygit2.Repository(folder / "memory.git").revparse_single("main").id
    http.put(f"{base}/memory/files/garden/beds/peas.md", json={"content": "Peas"}).raise_for_status()

    to_object("main:garden/beds", removed)(folder)
    stack.kill("memfs")
    assert "souveraine doctor" in http.get(f"{base}/memory/files/garden/beds/peas.md").text
    emptied(MAIN)(folder)  # Under a memfs that has the repository open.
    assert stack.cli("backup", tmp_path / "backup.tar.gz").returncode == 3
    assert "without the last change to garden/beds/;" in stack.cli("doctor", "--repair").stderr
    assert pygit2.Repository(folder / "memory.git").revparse_single("main~1").id == receipt
    assert_works(stack, agent_id)
