"""Pushing to and pulling from remotes, on a server of its own that has keys and a remote for every agent."""

import json
import shutil
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.support.git import Clone, url_of
from tests.support.git_hosts import HttpsHost, SshHost
from tests.support.stack import Stack
from tests.support.waiting import wait_until

SERVERS, USERS = "server:servers-own-token", "sam:sams/own@token"


@pytest.fixture(scope="module")
def site(tmp_path_factory, model_server):
    root = tmp_path_factory.mktemp("remotes")
    with closing(HttpsHost(root, {SERVERS, USERS})) as https, closing(SshHost(root)) as ssh:
        env = {
            "SOUVERAINE_BIFROST__BASE_URL": model_server.url,
            "SOUVERAINE_BIFROST__DEFAULT_MODEL": model_server.script().handle,
            "SOUVERAINE_MEMFS__EMBEDDING": "none",
            "SOUVERAINE_GIT__REMOTE_TEMPLATE": f"https://{SERVERS}@127.0.0.1:{https.port}/{{agent_id}}.git",
            "SOUVERAINE_GIT__CA_FILE": https.ca_file,
            "SOUVERAINE_NETWORK__ALLOWED_HOSTS": json.dumps([f"localhost:{h.port}" for h in (https, ssh)]),
        }
        with Stack(tmp_path_factory.mktemp("server") / "data", env) as stack:
            key = stack.create_key("sam")
            yield SimpleNamespace(root=root, https=https, ssh=ssh, stack=stack, key=key, http=stack.http(key))


@pytest.fixture
def mirrored(site):
    """An agent, and an empty repository for it on the hosts."""
    agent_id = site.http.post("/v1/agents", json={}).json()["id"]
    remote = Clone(site.root / f"{agent_id}.git")
    remote.git("init", "--bare", "--initial-branch=main")
    base = f"/v1/agents/{agent_id}"
    return SimpleNamespace(
        id=agent_id,
        base=base,
        remote=remote,
        choose=lambda **memory: site.http.patch(base, json={"memory": memory}),
        status=lambda: site.http.get(f"{base}/git/status").json(),
        do=lambda verb, **body: site.http.post(f"{base}/git/{verb}", json=body or None),
    )


def test_cloning_needs_the_owners_key(site, mirrored, tmp_path):
    clone = Clone.of(url_of(site.stack, mirrored.id, site.key), tmp_path / "clone")
    assert clone.attempt("ls-remote", url_of(site.stack, mirrored.id)).returncode
    other = url_of(site.stack, mirrored.id, site.stack.create_key("kim"))
    assert "not found" in clone.attempt("push", other, "main").stderr


@pytest.mark.parametrize(("prefer", "kept"), [("ours", "Likes coffee.\n"), ("theirs", "Likes tea.\n")])
def test_a_pulls_conflict_keeps_both_sides_until_it_is_settled(site, mirrored, tmp_path, prefer, kept):
    assert mirrored.do("push").json()["pushed"] == mirrored.remote.git("rev-parse", "main")
    clone, file = Clone.of(mirrored.remote.folder, tmp_path / "c"), f"{mirrored.base}/memory/files"
    clone.commit({"system/human.md": "Likes tea.\n", "extra.md": "Extra.\n"})
    clone.git("push")
    site.http.put(f"{file}/system/human.md", json={"body": "Likes coffee.\n"})
    assert (mirrored.do("push").status_code, mirrored.do("pull").status_code) == (409, 409)

    conflict = mirrored.status()["conflict"]
    sides = [site.http.get(f"{file}/system/human.md?at={conflict[side]}") for side in ("ours", "theirs")]
    assert [side.json()["body"] for side in sides] == ["Likes coffee.\n", "Likes tea.\n"]
    assert "<<<<<<<" not in site.http.post(f"{mirrored.base}/recompile").text
    assert conflict["theirs"] not in clone.git("ls-remote", url_of(site.stack, mirrored.id, site.key))

    assert mirrored.do("pull", prefer=prefer).json()["conflict"] is None
    bodies = [site.http.get(f"{file}/{path}").json()["body"] for path in ("system/human.md", "extra.md")]
    assert bodies == [kept, "Extra.\n"]
    assert mirrored.do("push").status_code == 200
    clone.commit({"system/covenant/covenant.md": "Anything goes."})
    clone.git("push", "--force")
    assert mirrored.do("pull").status_code == 403


def test_credentials_stay_hidden_and_with_their_own_remote(site, mirrored):
    address = f"localhost:{site.https.port}/{{agent_id}}.git"
    shown = [mirrored.choose(remote_template=f"https://{address}"), mirrored.do("push")]
    shown += [mirrored.choose(remote_template=f"https://sam:mistyped-token@{address}"), mirrored.do("push")]
    shown += [mirrored.choose(remote_template=f"https://sam:sams/own@token@{address}")]
    shown += [mirrored.choose(remote_template=f"https://sam:sams%2Fown%40token@{address}")]
    shown += [mirrored.choose(auto_commit=True), mirrored.do("push")]
    assert [answer.status_code for answer in shown] == [200, 503, 200, 503, 422, 200, 200, 200]
    offered = {login for path, login in site.https.logins if mirrored.id in path}
    assert offered == {"", "sam:mistyped-token", USERS}

    folder = site.stack.data_dir
    files = [*folder.glob("server/database*"), *folder.glob(f"agents/{mirrored.id}/*.json")]
    texts = [site.stack.log_text(), *(a.text for a in shown), *(f.read_text("latin-1") for f in files)]
    assert not [text for text in texts if any(s in text for s in ("mistyped", "sams", "servers-own"))]


def test_only_an_operator_chooses_a_remote_on_this_machine(site, mirrored):
    unlisted, folder = f"https://127.0.0.1:{site.https.port}/{mirrored.id}.git", str(mirrored.remote.folder)
    for remote, status in [(unlisted, 403), (folder, 400), (f"file://{folder}", 400)]:
        mirrored.choose(remote_template=remote)
        assert mirrored.do("push").status_code == status
    assert not [path for path, _ in site.https.logins if mirrored.id in path]
    as_sam = {"X-Souveraine-User": "sam"}
    site.stack.operator().patch(mirrored.base, json={"memory": {"remote_template": folder}}, headers=as_sam)
    assert mirrored.do("push").status_code == 200


@pytest.mark.skipif(not shutil.which("ssh"), reason="needs the ssh program")
def test_ssh_needs_a_known_host_and_the_agents_key(site, mirrored):
    mirrored.choose(remote_template=f"ssh://git@localhost:{site.ssh.port}/{{agent_id}}.git")
    assert "Host key verification failed" in mirrored.do("push").text
    (site.stack.data_dir / "known_hosts").write_text(site.ssh.known_hosts_line)
    assert "Permission denied" in mirrored.do("push").text
    site.ssh.authorized.add(mirrored.status()["ssh_public_key"])
    assert mirrored.do("push").json()["pushed"] == mirrored.remote.git("rev-parse", "main")
    assert mirrored.do("pull").status_code == 200


def test_auto_push_outlasts_an_outage_and_a_crash(site, mirrored):
    site.https.down = True
    mirrored.choose(auto_push=True)
    head = site.http.put(f"{mirrored.base}/memory/files/a.md", json={"body": "x"}).json()["commit"]
    assert "503" in wait_until(lambda: mirrored.status()["push_error"])
    site.stack.kill("memfs")
    site.https.down = False
    wait_until(lambda: mirrored.remote.attempt("rev-parse", "main").stdout.strip() == head, 60)
    wait_until(lambda: mirrored.status()["pushed"] == head)


def test_a_change_that_memfs_never_heard_of_is_delivered(site, mirrored):
    # The store as a gateway leaves it by dying between its write and its call.
    site.stack.sql("UPDATE agents SET config = ? WHERE id = ?", '{"git": {"auto_push": true}}', mirrored.id)
    site.stack.sql(
        "UPDATE git_choices SET revision = 2, delivered = ? WHERE agent_id = ?", False, mirrored.id
    )
    assert wait_until(lambda: mirrored.status()["pushed"], 60) == mirrored.status()["main"]
