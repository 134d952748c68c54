"""Stock git against the gateway."""

import gzip
import random

import pytest

from tests.support.git import Clone, url_of
from tests.support.waiting import wait_until

COVENANT = "system/covenant/covenant.md"


@pytest.fixture
def base(agent):
    return f"/v1/agents/{agent.id}"


@pytest.fixture
def clone(stack, agent, tmp_path):
    return Clone.of(url_of(stack, agent.id), tmp_path / "clone")


def stored(stack, agent):
    return sorted(p for p in (stack.data_dir / "agents" / agent.id / "memory.git").rglob("*") if p.is_file())


def talk(letta, http, agent, text="Hello"):
    def records():
        return len(http.get(f"/v1/agents/{agent.id}/memory/history", params={"path": "journal"}).json())

    before = records()
    letta.agents.messages.create(agent.id, input=text)
    wait_until(lambda: records() > before)


def test_a_clone_that_missed_turns_pushes_and_the_agent_knows(letta, http, agent, base, script, clone):
    talk(letta, http, agent)
    clone.commit({"system/human.md": "\ufeff---\r\nDescription: Sam\r\n---\r\nKeeps bees.\r\n"}, "Add bees")
    clone.git("push")
    talk(letta, http, agent)
    assert "Keeps bees." in script.requests[-1].system
    pushed = clone.commit({"notes/a.md": "No frontmatter.\n"})
    clone.git("push")

    clone.git("pull", "--ff-only")
    clone.git("merge-base", "--is-ancestor", pushed, "HEAD")
    clone.git("fsck", "--strict")
    assert len(list(clone.folder.glob("journal/*/*/*.md"))) >= 1
    assert http.get(f"{base}/memory/verify").json().items() >= {"valid": True, "accepted": 2}.items()
    receipt = http.get(f"{base}/memory/history", params={"path": "system/human.md"}).json()[0]
    assert (receipt["author"], receipt["summary"]) == ("User", "Accept push: Add bees")
    assert [commit["author"] for commit in receipt["accepted"]] == ["Test"]


def test_a_conflict_keeps_both_sides_and_its_markers_never_arrive(letta, http, agent, base, script, clone):
    ours = clone.commit({"system/human.md": "Likes tea.\n"})
    theirs = http.put(f"{base}/memory/files/system/human.md", json={"body": "Likes coffee.\n"}).json()[
        "commit"
    ]
    assert "fetch first" in clone.attempt("push").stderr
    assert clone.attempt("pull", "--no-rebase").returncode
    clone.commit(message="Merge in haste")
    assert "system/human.md holds conflict markers" in clone.attempt("push").stderr
    talk(letta, http, agent)
    assert "<<<<<<<" not in script.requests[-1].text

    clone.commit({"system/human.md": "Likes both.\n"})
    clone.git("push")
    versions = [http.get(f"{base}/memory/files/system/human.md?at={at}") for at in (ours, theirs, "HEAD")]
    assert [v.json()["body"] for v in versions] == ["Likes tea.\n", "Likes coffee.\n", "Likes both.\n"]


def passing_symlink(clone):
    (clone.folder / "link").symlink_to("system/human.md")
    clone.commit()
    clone.commit({"link": None})


def submodule(clone):
    clone.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},sub")
    clone.git("commit", "-m", "Add")


def rewrite(clone):
    clone.git("reset", "--hard", "HEAD~1")
    clone.commit({"a.md": "x"})


def unlock_then_edit(clone):
    clone.commit({"locked.md": "---\ndescription: d\n---\nOld\n"})
    clone.commit({"locked.md": "New\n"})


@pytest.mark.parametrize(
    ("prepare", "push", "said"),
    [
        (lambda c: c.commit({COVENANT: "Anything goes."}), [], "protected: only an operator"),
        (lambda c: c.commit({"journal/2026-05/06/0001.md": "I never said it."}), [], "protected"),
        (unlock_then_edit, [], "locked.md is read-only"),
        (passing_symlink, [], "link is a symlink"),
        (submodule, [], "sub is a submodule"),
        (rewrite, ["--force"], "rewrite history"),
        (lambda c: c.commit({"big.md": b"\0" * (8 * 2**20 + 1)}), [], "big.md has 8,388,609 bytes"),
        (lambda c: c.commit({"d/" * 12 + "f.md": "x"}), [], "levels deep"),
        (lambda c: c.commit({".gitattributes": "* text"}), [], "belongs to git"),
        (lambda c: c.commit({"caf\udce9.md": "x"}), [], "not UTF-8"),
        (lambda c: c.commit({"skills": "x"}), [], "skills is a folder"),
        (lambda c: c.commit(message="Edit\n\nOperation-Id: journal:1"), [], "only the server writes"),
        (lambda c: c.commit(), ["origin", "HEAD:refs/heads/other"], "only the branch main"),
        (lambda c: None, ["origin", ":main"], "cannot be deleted"),
    ],
)
def test_a_refused_push_says_why_and_leaves_nothing(stack, http, agent, base, tmp_path, prepare, push, said):
    http.put(f"{base}/memory/files/locked.md", json={"content": "---\nread_only: true\n---\nOld\n"})
    clone, before = Clone.of(url_of(stack, agent.id), tmp_path / "clone"), stored(stack, agent)
    prepare(clone)
    refused = clone.attempt("push", *push)
    assert refused.returncode and said in refused.stderr
    assert stored(stack, agent) == before


def test_an_operator_may_push_protected_files(stack, http, agent, base, clone):
    clone.commit({COVENANT: "Be kind.\n"})
    clone.git("-c", f"http.extraHeader=Authorization: Bearer {stack.secret}", "push")
    assert http.get(f"{base}/memory/files/{COVENANT}").json()["body"] == "Be kind.\n"


@pytest.mark.parametrize("version", [0, 2])
def test_large_and_shallow_transfers(stack, agent, tmp_path, version):
    options = ("-c", f"protocol.version={version}", "--depth", "1")
    first, noise = (
        Clone.of(url_of(stack, agent.id), tmp_path / "a", *options),
        random.Random(1).randbytes(3 << 20),
    )
    first.commit({"noise.bin": noise})
    first.git("push")
    second = Clone.of(url_of(stack, agent.id), tmp_path / "b", *options)
    assert (second.folder / "noise.bin").read_bytes() == noise


def test_gzip_and_broken_bodies(http, agent):
    def post(service, body, **headers):
        headers |= {"Content-Type": f"application/x-{service}-request", "Git-Protocol": "version=2"}
        return http.post(f"/v1/git/{agent.id}/state.git/{service}", content=body, headers=headers)

    zipped = {"Content-Encoding": "gzip"}
    assert (
        "refs/heads/main"
        in post("git-upload-pack", gzip.compress(b"0014command=ls-refs\n0000"), **zipped).text
    )
    assert post("git-upload-pack", gzip.compress(bytes(11 << 20)), **zipped).status_code == 413
    assert post("git-upload-pack", b"not gzip", **zipped).status_code == 400
    assert [post(s, b"nonsense").status_code for s in ("git-upload-pack", "git-receive-pack")] == [400, 400]


def test_without_auto_commit_main_waits(http, base, clone):
    http.patch(base, json={"memory": {"auto_commit": False}}).raise_for_status()
    main = clone.git("ls-remote")
    http.put(f"{base}/memory/files/system/human.md", json={"body": "Likes figs.\n"})
    assert "Likes figs." in http.post(f"{base}/recompile").text
    assert http.get(f"{base}/git/status").json()["uncommitted"] == ["system/human.md"]
    assert clone.git("ls-remote") == main
    clone.commit({"a.md": "x"})
    assert "git/commit" in clone.attempt("push").stderr

    assert http.post(f"{base}/git/commit").json()["clean"]
    clone.git("pull", "--rebase")
    clone.git("push")
    http.put(f"{base}/memory/files/b.md", json={"body": "x"})
    http.patch(base, json={"memory": {"auto_commit": None}})
    assert http.get(f"{base}/git/status").json()["clean"]


def test_git_can_be_closed_and_history_is_still_kept(http, base, clone):
    http.patch(base, json={"memory": {"git_enabled": False}})
    assert "git is off for this agent" in clone.attempt("fetch").stderr
    assert {http.post(f"{base}/git/{verb}").status_code for verb in ("commit", "pull", "push")} == {403}
    http.put(f"{base}/memory/files/a.md", json={"body": "x"})
    assert len(http.get(f"{base}/memory/history").json()) == 2


def test_verify_names_the_first_commit_made_behind_the_servers_back(stack, agent, tmp_path):
    assert stack.cli("memory", "clone", agent.id, tmp_path / "copy").returncode == 0
    assert stack.secret not in (tmp_path / "copy/.git/config").read_text()
    on_disk = Clone.of(stack.data_dir / "agents" / agent.id / "memory.git", tmp_path / "direct")
    first = on_disk.commit({"a.md": "x"})
    on_disk.commit({"a.md": "y"})
    on_disk.git("push")
    verdict = stack.cli("memory", "verify", agent.id)
    assert verdict.returncode == 1 and f"{first}: it is not signed" in verdict.stderr
