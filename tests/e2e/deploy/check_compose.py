"""The real image and compose files, as a user runs them. See scripts/check-compose."""

import contextlib
import json
import os
import shutil
import subprocess
import time

import httpx
import psutil
import pytest
from letta_client import Letta

from tests.support.chat import say, spoken, transcript
from tests.support.model import Call, ModelServer, Say
from tests.support.paths import ROOT
from tests.support.stack import clean_environment
from tests.support.waiting import wait_until

pytestmark = pytest.mark.timeout(1800)

URL = "http://127.0.0.1:8283"
LASTING = {"gateway", "turn", "n1", "n25", "n100", "memfs", "bifrost", "nats", "redis"}


class Project:
    def __init__(self, folder):
        self.folder = folder

    def configure(self, *overrides, **settings):
        """Through `.env` alone, as the docs have it."""
        files = ":".join(["docker-compose.yml", *(f"deploy/compose/{name}.yml" for name in overrides)])
        lines = {"COMPOSE_FILE": files, **settings}
        (self.folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in lines.items()))

    def run(self, *args, check=True):
        command = ["docker-compose", *args]
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=clean_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if check and done.returncode:
            logs = self.run("logs", "--tail=15", check=False).stdout
            pytest.fail(f"{' '.join(command)}:\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}\n{logs}")
        return done

    def up(self):
        began = time.monotonic()
        self.run("up", "--detach", "--wait", "--wait-timeout=400")
        print(f"\n  up to healthy: {time.monotonic() - began:.1f} s")

    def containers(self):
        listed = map(json.loads, self.run("ps", "--format=json").stdout.splitlines())
        return {each["Service"]: each for each in listed}

    def key(self):
        return self.run("exec", "gateway", "cat", "/data/first-key").stdout.strip()

    def letta(self):
        return Letta(base_url=URL, api_key=self.key(), max_retries=0, timeout=600)

    def memory_mb(self):
        """Proportional set size, so that a page that several containers map counts once."""
        ids = [each["ID"] for each in self.containers().values()]
        pids = subprocess.check_output(["podman", "inspect", "--format={{.State.Pid}}", *ids]).split()
        firsts = [psutil.Process(int(pid)) for pid in pids]
        total = 0
        for process in (each for first in firsts for each in (first, *first.children(recursive=True))):
            with contextlib.suppress(psutil.NoSuchProcess):
                total += process.memory_full_info().pss
        return round(total / 1e6)


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A copy, so that the developer's own `.env` plays no part."""
    if "HOST_GATEWAY" not in os.environ:
        pytest.fail("this deletes the project's volumes, so it runs only under scripts/with-podman")
    folder = tmp_path_factory.mktemp("checkout")
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in filter(None, subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")):
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    Project(folder).run("build")
    size = subprocess.check_output(["podman", "image", "inspect", "--format={{.Size}}", "souveraine:local"])
    print(f"\n  image: {int(size) / 1e6:.0f} MB")
    return folder


@pytest.fixture
def project(checkout):
    project = Project(checkout)

    def remove():
        project.configure("postgresql")
        project.run("down", "--volumes", "--remove-orphans", "--timeout=0")

    remove()
    yield project
    remove()


@pytest.fixture(scope="module")
def model_server():
    with ModelServer(host=os.environ["HOST_GATEWAY"]) as server:
        yield server


@pytest.fixture
def provider(model_server):
    url = httpx.URL(model_server.url).copy_with(host="host.docker.internal")
    return {"SOUVERAINE_BIFROST__BASE_URL": url, "SOUVERAINE_BIFROST__DEFAULT_MODEL": "scripted"}


def run_bash(letta, script, command):
    """What the model is told."""
    agent = letta.agents.create(model=script.handle, tools=["bash"])
    script.then(Call("bash", {"command": command}), Say("Done."))
    messages = letta.agents.messages.create(agent.id, input="Run it.").messages
    return agent, next(each for each in messages if each.message_type == "tool_return_message")


@pytest.mark.parametrize("overrides", [(), ("postgresql",)], ids=["sqlite", "postgresql"])
def test_an_agent_and_its_memory_outlast_down_and_up(project, provider, script, overrides):
    project.configure(*overrides, **provider)
    project.up()
    print(f"  at rest: {project.memory_mb()} MB")
    containers = project.containers()
    assert containers.keys() == LASTING | ({"postgres"} if overrides else set())
    publishing = [n for n, c in containers.items() if any(p["PublishedPort"] for p in c["Publishers"] or ())]
    assert publishing == ["gateway"]
    assert "cat /data/first-key" in project.run("logs", "first-key").stdout
    assert httpx.get(f"{URL}/v1/agents/").status_code == 401
    sqlite = project.run("exec", "gateway", "test", "-e", "/data/server/database.sqlite3", check=False)
    assert sqlite.returncode == len(overrides)

    key = project.key()
    with project.letta() as letta:
        agent = letta.agents.create(model=script.handle, memory_blocks=[{"label": "human", "value": "Sam."}])
        script.then(Say("Beans it is."))
        stream = letta.agents.messages.create(agent.id, input="Beans.", streaming=True, stream_tokens=True)
        assert spoken(stream) == "Beans it is."
        letta.agents.blocks.update("human", agent_id=agent.id, value="Sam grows beans.")
        letta.agents.passages.create(agent.id, text="The bicycle is in the shed.")

        def found():
            # No word in common, so only the embedder can find it.
            results = letta.agents.passages.search(agent.id, query="bike").results
            return any("bicycle" in result.content for result in results)

        wait_until(found, 180)
        print(f"  with the embedder loaded: {project.memory_mb()} MB")

        project.run("down")
        assert not project.containers()
        project.up()

        assert project.key() == key
        assert transcript(letta, agent) == [("user", "Beans."), ("assistant", "Beans it is.")]
        script.then(lambda request: Say("Beans." if "Sam grows beans." in request.system else "No idea."))
        assert say(letta, agent, "What do I grow?") == "Beans."
        wait_until(found, 60)
    project.run("exec", "gateway", "souveraine", "memory", "verify", agent.id)


def test_services_that_start_in_any_order_recover(project, provider, script):
    """As after a reboot, when the engine pays no heed to `depends_on`."""
    project.configure("postgresql", **provider, SOUVERAINE_MEMFS__EMBEDDING="none")
    project.up()
    containers = project.containers()
    with project.letta() as letta:
        agent = letta.agents.create(model=script.handle)
        project.run("kill")
        for name in ("gateway", "turn", "n1", "n25", "n100", "memfs", "bifrost", "redis", "nats", "postgres"):
            subprocess.run(["podman", "start", containers[name]["ID"]], check=True, capture_output=True)

        def healthy():
            with contextlib.suppress(httpx.TransportError):
                return httpx.get(f"{URL}/v1/health/").is_success

        wait_until(healthy, 180)
        assert say(letta, agent, "Still there?") == "OK."


def test_without_its_override_bash_is_refused(project, provider, script):
    project.configure(**provider, SOUVERAINE_MEMFS__EMBEDDING="none")
    project.up()
    with project.letta() as letta:
        _, result = run_bash(letta, script, "touch ran")
    assert result.status == "error"
    assert "sandbox" in result.tool_return
    assert not project.run("exec", "turn", "find", "/data", "/tmp", "-name", "ran").stdout


def test_with_its_override_bash_runs_in_the_sandbox(project, provider, script):
    project.configure("sandbox", **provider, SOUVERAINE_MEMFS__EMBEDDING="none")
    project.up()
    with project.letta() as letta:
        agent, result = run_bash(letta, script, "cat /proc/sys/kernel/hostname >name && test ! -e /data")
    assert result.status == "success", result.tool_return
    assert project.run("exec", "turn", "cat", f"/data/workspaces/{agent.id}/name").stdout == "sandbox\n"


def test_with_no_provider_the_starter_answers(project):
    project.configure(
        SOUVERAINE_STARTER__MODEL="HuggingFaceTB/SmolLM2-135M-Instruct",
        SOUVERAINE_CONSCIOUSNESS__N1_ENABLED="false",
    )
    project.up()
    with project.letta() as letta:
        reply = say(letta, letta.agents.create(), "Hello")
    print(f"  the starter said: {reply!r}")
    assert any(character.isalpha() for character in reply)


def test_the_gpu_override_points_bifrost_at_ollama(project):
    """Only read, since it needs a GPU and a registry."""
    project.configure("gpu")
    services = json.loads(project.run("config", "--format=json").stdout)["services"]
    bifrost = services["bifrost"]["environment"]
    assert bifrost["SOUVERAINE_BIFROST__BASE_URL"] == "http://ollama:11434/v1"
    assert bifrost["SOUVERAINE_BIFROST__DEFAULT_MODEL"] == services["ollama-pull"]["environment"]["MODEL"]
    assert "ports" not in services["ollama"]
