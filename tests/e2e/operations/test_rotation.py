"""One secret for each purpose, and replacing each."""

import re
import subprocess
from contextlib import closing
from types import SimpleNamespace

import pytest

from souveraine.errors import Unavailable
from souveraine.runtime.secrets import seal, unseal
from souveraine.settings.cluster import DATA_KEYS, HOLDERS, derived_data_key
from souveraine.store import open_store
from souveraine.store.account import providers
from souveraine_cli.installation.secret_files import new_secret, with_own_secret
from tests.support.channels import Bot
from tests.support.commands import done, refusal
from tests.support.git import Clone
from tests.support.git_hosts import HttpsHost
from tests.support.model import Call, Say
from tests.support.paths import ROOT
from tests.support.route_samples import quick_mcp_server
from tests.support.soul import ANYTHING
from tests.support.telegram import TelegramServer
from tests.support.waiting import wait_until

TOOL = 'def token():\n    """Says."""\n    import os\n    return os.environ["TOKEN"].upper()'


def secrets_of(stack):
    cluster = stack.settings().cluster
    return {purpose: cluster.read_secret(purpose) for purpose in HOLDERS}


def test_what_the_brokers_are_told_is_no_key_and_no_two_secrets_are_alike(stack):
    secrets = secrets_of(stack)
    assert len(set(secrets.values())) == len(HOLDERS)
    for config in (stack.data_dir / "server").glob("*.conf"):
        assert [purpose for purpose, secret in secrets.items() if secret in config.read_text()] == [
            config.stem
        ]
    for purpose, secret in secrets.items():
        assert stack.http(secret).get("/v1/keys").is_success == (purpose == "operator")
    listing = done(stack.cli("secrets", "list")).stdout
    assert all(purpose in listing and secret not in listing for purpose, secret in secrets.items())
    assert done(stack.cli("secrets", "show", "git")).stdout.strip() == secrets["git"]
    with pytest.raises(Unavailable, match="does not hold"):
        stack.settings().cluster.for_service("memfs").read_secret("signing")


@pytest.fixture
def host(tmp_path):
    with closing(HttpsHost(tmp_path, {"sam:token"})) as host:
        yield host


@pytest.fixture
def telegram():
    with TelegramServer() as server:
        yield server


def furnish(stack, script, host, telegram, tmp_path):
    """Stores something under each data key. Returns a check that a running server can use it all."""
    http = stack.http(stack.settings().cluster.read_secret())

    def ask(method, path, **body):
        return http.request(method, path, json=body).raise_for_status().json()

    tool = ask("POST", "/v1/tools/", source_code=TOOL)
    agent_id = ask(
        "POST", "/v1/agents", model=script.handle, tool_ids=[tool["id"]], secrets={"TOKEN": "kept"}
    )["id"]
    agent = f"/v1/agents/{agent_id}"
    Clone(tmp_path / "remote.git").git("init", "--bare", "--initial-branch=main")
    ask("PATCH", agent, memory={"remote_template": f"https://sam:token@127.0.0.1:{host.port}/remote.git"})
    ask("PUT", f"{agent}/constitution", constraints=[ANYTHING])
    ask("PUT", "/v1/server/constitution", constraints=[ANYTHING | {"name": "Saved for all"}])
    server = ask("POST", "/v1/mcp-servers", server_name="echo", config=quick_mcp_server("Echoes."))
    bot = Bot(http, agent_id, telegram).pair()
    with open_store(settings := stack.settings()) as store:
        row = providers.StoredProvider(
            "paid",
            {"base_url": stack.env["SOUVERAINE_BIFROST__BASE_URL"]},
            seal(settings, "provider key", "providers"),
        )
        store.write_now(providers.save_provider, row)

    def check(stack):
        http = stack.http(stack.settings().cluster.read_secret())
        script.then(Call("token"), Say("Done."))
        assert "KEPT" in http.post(f"{agent}/messages", json={"input": "Go"}).text
        assert http.get(f"{agent}/audit/verify").json()["valid"]
        assert http.get("/v1/server/constitution").json()["constraints"][0]["name"] == "Saved for all"
        assert http.get(f"/v1/mcp-servers/{server['id']}").json()["command"] == "sed"
        wait_until(lambda: http.post(f"{agent}/git/push").is_success)
        [(state,)] = stack.sql("SELECT sealed_state FROM channels")
        assert unseal(stack.settings(), state, "tools")
        assert bot.ask("Hello").text == "OK."
        [(sealed,)] = stack.sql("SELECT sealed_key FROM providers")
        assert unseal(stack.settings(), sealed, "providers") == "provider key"

    check(stack)
    return check


def test_every_secret_is_rotated_and_restored_with_nothing_lost(new_stack, script, host, telegram, tmp_path):
    stack = new_stack(SOUVERAINE_GIT__CA_FILE=host.ca_file)
    check, old = furnish(stack, script, host, telegram, tmp_path), secrets_of(stack)
    forged = stack.letta().agents.create().id
    stack.operator().put(f"/v1/agents/{forged}/constitution", json={"constraints": []}).raise_for_status()
    stack.sql(
        "UPDATE audit_entries SET entry = replace(entry, 'amend:', 'other:') WHERE agent_id = ?", forged
    )
    assert "locked" in refusal(stack.cli("secrets", "rotate"))
    stack.stop()

    # Cut short after the store has changed, and before the file has.
    signing = stack.data_dir / "secrets/signing"
    done(stack.cli("secrets", "rotate", "signing"))
    signing.rename(signing.with_suffix(".next"))
    signing.write_text(old["signing"])
    assert "secrets rotate signing" in stack.cli("up", "--port", stack.port).stderr.splitlines()[-1]

    done(stack.cli("secrets", "rotate"))
    stack.start()
    assert not set(old.values()) & set(secrets_of(stack).values())
    assert stack.http(old["operator"]).get("/v1/keys").status_code == 403
    check(stack)
    assert not stack.operator().get(f"/v1/agents/{forged}/audit/verify").json()["valid"]

    # Into an installation whose secret is given from outside, and is another.
    done(stack.cli("backup", tmp_path / "backup"))
    stack.stop()
    other = new_stack(start=False, SOUVERAINE_GIT__CA_FILE=host.ca_file, SOUVERAINE_CLUSTER__SECRET="another")
    done(other.cli("restore", tmp_path / "backup"))
    assert "--stdin" in refusal(other.cli("secrets", "rotate", "git"))
    assert "cluster.git_secret" in refusal(other.cli("secrets", "rotate", "operator"))
    assert "64 hex" in refusal(other.cli("secrets", "rotate", "git", "--stdin", input="short\n"))
    done(other.cli("secrets", "rotate", "git", "--stdin", input=(key := new_secret())))
    other.env["SOUVERAINE_CLUSTER__GIT_SECRET"] = key
    given = other.settings(cluster={"secret": "another", "git_secret": key})
    check(SimpleNamespace(http=other.start().http, sql=other.sql, settings=lambda: given))


def test_a_backup_says_when_it_lacks_the_providers_secret(new_stack, tmp_path):
    stack = new_stack()
    stack.stop()
    with open_store(settings := with_own_secret(stack.settings())) as store:
        store.write_now(
            providers.save_provider, providers.StoredProvider("paid", {}, seal(settings, "key", "providers"))
        )
    (stack.data_dir / "secrets/providers").unlink()  # As in a gateway's container.
    result = stack.cli("backup", tmp_path / "backup")
    assert result.returncode and "left out the providers secret" in result.stderr


def test_the_upgrade_step_for_kubernetes_gives_the_keys_that_stored_data_needs():
    changelog = (ROOT / "CHANGELOG.md").read_text()
    [derive] = re.findall(r"derive\(\) \{.*\}", changelog)
    labels = dict(re.findall(r"(\w+)=\$\(derive (\w+)\)", changelog))
    assert labels.keys() == DATA_KEYS.keys()
    for purpose, label in labels.items():
        printed = subprocess.check_output(["sh", "-c", f"old=word; {derive}; derive {label}"], text=True)
        assert printed.strip() == derived_data_key("word", purpose)
