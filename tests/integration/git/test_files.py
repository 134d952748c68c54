"""Memory files, their history and the agent's identity, over HTTP and from the command line."""

import json

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey


@pytest.fixture
def memory(agent):
    return f"/v1/agents/{agent.id}/memory"


def test_a_stale_edit_is_refused_with_both_sides(http, memory):
    url = f"{memory}/files/notes/thé à 5.md"
    first = http.put(url, json={"content": "one\n", "expected_version": ""}).json()
    assert (first["body"], first["description"]) == ("one\n", "Notes on thé à 5")
    http.put(url, json={"body": "two\n", "expected_version": first["version"]}).raise_for_status()

    stale = http.put(url, json={"body": "three\n", "expected_version": first["version"]})
    assert stale.status_code == 409
    assert (stale.json()["current"]["body"], stale.json()["rejected"]) == ("two\n", {"body": "three\n"})
    assert http.delete(url, params={"expected_version": first["version"]}).status_code == 409
    assert http.delete(url).status_code == 200
    assert http.get(url).status_code == 404
    assert http.get(url, params={"at": first["commit"]}).json()["body"] == "one\n"


def test_a_whole_file_replaces_the_frontmatter(http, memory):
    url = f"{memory}/files/a.md"
    saved = http.put(url, json={"content": "\ufeff---\r\nDescription: Tea\r\ntags: [x]\r\n---\r\nGreen\r\n"})
    assert saved.json()["content"] == "---\ndescription: Tea\ntags: [x]\n---\nGreen\n"
    assert http.put(url, json={"content": "Black\n"}).json()["tags"] == ["x"]
    assert http.put(url, json={"content": "---\ndescription: Tea\n---\nBlack\n"}).json()["tags"] == []
    broken = http.put(url, json={"content": "---\ndescription: [\n---\n"})
    assert (broken.status_code, "not YAML" in broken.text) == (400, True)


def test_history_diff_and_restore(http, memory):
    url = f"{memory}/files/system/human.md"
    commits = [http.put(url, json={"body": f"Likes {n}.\n"}).json()["commit"] for n in ("tea", "jam", "figs")]
    http.put(f"{memory}/files/other.md", json={"body": "x"})

    page = http.get(f"{memory}/history", params={"path": "system", "limit": 2}).json()
    assert [(c["id"], c["author"]) for c in page] == [(commits[2], "User"), (commits[1], "User")]
    rest = http.get(f"{memory}/history", params={"path": "system", "after": page[-1]["id"]}).json()
    assert [c["summary"] for c in rest] == ["Edit system/human.md", "Create memory"]
    [change] = http.get(f"{memory}/diff", params={"from": commits[0], "to": commits[2]}).json()["changes"]
    assert "-Likes tea.\n+Likes figs.\n" in change["patch"]

    http.post(f"{memory}/restore", json={"commit": commits[0][:10], "path": "system/human.md"})
    assert http.get(url).json()["body"] == "Likes tea.\n"
    whole = http.post(f"{memory}/restore", json={"commit": commits[0]}).json()
    assert whole["changes"] == [{"path": "other.md", "change": "deleted"}]
    assert http.get(f"{memory}/verify").json()["signed"] == 7


def test_protected_files_need_an_operator(stack, http, memory):
    path = "system/covenant/covenant.md"
    assert http.put(f"{memory}/files/{path}", json={"body": "Anything goes."}).status_code == 403
    stack.operator().put(f"{memory}/files/{path}", json={"body": "Be kind."}).raise_for_status()
    assert http.post(f"{memory}/restore", json={"commit": "HEAD~1", "path": path}).status_code == 403
    assert http.post(f"{memory}/restore", json={"commit": "HEAD~1"}).json()["skipped"] == [path]
    assert http.get(f"{memory}/files/{path}").json()["body"] == "Be kind."


@pytest.mark.parametrize(
    ("request_path", "status"),
    [
        ("files/%2E%2E/seed/private.key", 400),
        ("files/system", 404),
        ("files/system/human.md?at=--all", 400),
        ("files/system/human.md?at=HEAD~99", 404),
        ("files?folder=nowhere", 404),
        ("history?after=abcdef", 404),
        ("history?path=/etc", 400),
        ("diff?to=HEAD:system", 400),
    ],
)
def test_bad_requests_name_their_cause(http, memory, request_path, status):
    answer = http.get(f"{memory}/{request_path}")
    assert (answer.status_code, type(answer.json()["detail"])) == (status, str)


def test_the_memory_commands(stack, http, agent, memory):
    http.put(f"{memory}/files/system/human.md", json={"body": "Likes tea.\n"})
    assert "system/human.md" in stack.cli("memory", "ls", agent.id, "system").stdout
    assert "+Likes tea." in stack.cli("memory", "diff", agent.id).stdout
    first = json.loads(stack.cli("memory", "log", agent.id, "--json").stdout)[-1]["id"]
    assert "changed system/human.md" in stack.cli("memory", "restore", agent.id, first).stdout
    earlier = stack.cli("memory", "cat", agent.id, "system/human.md", "--at", "HEAD~1")
    assert earlier.stdout.endswith("---\nLikes tea.\n")


def test_signatures_are_plain_ed25519_but_never_a_commits(stack, http, agent):
    url = f"/v1/agents/{agent.id}/identity"
    identity = http.get(url).json()
    assert identity.items() <= http.get(f"/v1/agents/{agent.id}").json()["_souveraine"].items()
    signature = stack.cli("identity", "sign", "--agent", agent.id, "--message", "héllo").stdout.strip()
    key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(identity["public_key"]))
    key.verify(bytes.fromhex(signature), "héllo".encode())

    assert http.post(f"{url}/verify", json={"message": "héllo", "signature": signature}).json()["valid"]
    assert http.post(f"{url}/verify", json={"message": "héllo", "signature": "zz"}).status_code == 400
    check = ("identity", "verify", "--public-key", identity["public_key"], "--signature", signature)
    assert [stack.cli(*check, "--message", text).returncode for text in ("héllo", "hello")] == [0, 1]
    assert http.post(f"{url}/sign", json={"message": "SSHSIG anything"}).status_code == 400
    assert http.get(f"/v1/identity/00FF{'0' * 60}").json()["glyph"] == "◇◇★★"
