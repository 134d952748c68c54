"""The manifests' pods, installed, used, killed, restarted and upgraded. See scripts/check-pods."""

import asyncio
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.e2e.deploy.cluster import WAIT_SECONDS, documented, new_cluster
from tests.e2e.deploy.podman_node import podman
from tests.support import documents, exports
from tests.support.channels import Bot
from tests.support.chat import history, say, spoken, transcript
from tests.support.load import Load, agreed_words, new_agent, note_taker, send
from tests.support.memory_server import over_http
from tests.support.model import Call, Gate, ModelServer, Say
from tests.support.paths import ROOT
from tests.support.schedules import remind, use
from tests.support.sockets import Socket
from tests.support.telegram import TelegramServer
from tests.support.waiting import wait_until

pytestmark = pytest.mark.timeout(3600)

GUIDE = "docs/guide/kubernetes.md"
EARLIER, EARLIER_GUIDE = "209a781", "docs/kubernetes.md"
"""A commit from before each purpose had a secret of its own."""


def build(checkout, tag):
    image = f"localhost/souveraine:{tag}"
    podman(
        "build", "--pull=never", "--network=host", "--layers", "--build-arg=BASE_IMAGE", "-t", image, checkout
    )
    print(f"\n  {image}: {int(podman('image', 'inspect', '--format={{.Size}}', image)) / 1e6:.0f} MB")
    return tag


@pytest.fixture(scope="module")
def host():
    if "HOST_GATEWAY" not in os.environ:
        pytest.fail("this removes every pod, so it runs only under scripts/with-podman")
    return os.environ["HOST_GATEWAY"]


@pytest.fixture(scope="module")
def model_server(host):
    with ModelServer(host=host) as server:
        yield server


@pytest.fixture(scope="module")
def tag(host):
    return build(str(ROOT), "current")


def finds_by_meaning(letta, agent):
    """No word is in common, so only the embedder can find it."""
    results = letta.agents.passages.search(agent.id, query="bike").results
    return any("bicycle" in result.content for result in results)


class TestInstallation:
    @pytest.fixture(scope="class")
    def cluster(self, tmp_path_factory, model_server, tag):
        with new_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
            cluster.install(ROOT, GUIDE, tag, model_server.url)
            yield cluster

    @pytest.fixture
    def http(self, cluster):
        with cluster.http() as http:
            yield http

    @pytest.fixture
    def letta(self, cluster):
        with cluster.letta() as letta:
            yield letta

    def test_every_pod_starts_at_its_first_try_and_is_confined(self, cluster):
        assert len(cluster.node.ready()) == 14
        assert not cluster.crashes()
        for pod in cluster.node.ready():
            fields = ".HostConfig.ReadonlyRootfs}} {{.EffectiveCaps}} {{.Config.User}} {{.HostConfig.Memory"
            read_only, capabilities, user, memory = pod.inspect(fields).split()
            assert (read_only, capabilities) == ("true", "[]")
            assert user in ("10001:10001", "999:999")
            assert int(memory) > 0

    def test_a_browser_becomes_the_operator_and_connects_a_provider(self, cluster, model_server, script):
        address, _, token = cluster.sh("kubectl exec deploy/gateway -- souveraine link").partition("?token=")
        assert address == "https://agents.example/#/link"
        proxied = {"Host": "agents.example", "Origin": "https://agents.example", "X-Forwarded-Proto": "https"}
        with cluster.http() as http, cluster.letta() as letta:
            http.headers.update(proxied | {"Authorization": f"Bearer {token}"})
            assert "<html" in http.get("/").raise_for_status().text
            key = http.post("/v1/sign-in").raise_for_status().json()["key"]
            http.headers["Authorization"] = f"Bearer {key}"
            provider = {"name": "mine", "base_url": model_server.url, "api_key": "a key"}
            http.post("/v1/providers", json=provider).raise_for_status()
            agent = letta.agents.create(model=f"mine/{script.handle}")
            assert [say(letta, agent, "Hello") for _ in range(4)] == ["OK."] * 4  # Through each bifrost.

    def test_an_agent_chats_and_remembers(self, cluster, letta, script):
        agent = letta.agents.create(model=script.handle)
        script.then(Say("Beans it is."))
        stream = letta.agents.messages.create(agent.id, input="Beans.", streaming=True, stream_tokens=True)
        assert spoken(stream) == "Beans it is."
        letta.agents.passages.create(agent.id, text="The bicycle is in the shed.")
        wait_until(lambda: finds_by_meaning(letta, agent), WAIT_SECONDS)
        cluster.sh(f"kubectl exec deploy/gateway -- souveraine memory verify {agent.id}")
        print(cluster.sh("kubectl exec deploy/gateway -- souveraine doctor"))

    def test_a_workspace_is_shared_and_bash_is_refused(self, letta, http, script):
        agent = letta.agents.create(model=script.handle, tools=["write_file", "bash"])
        use(letta, agent, script, "write_file", path="plan.txt", content="Sow in May.")
        assert http.get(f"/v1/agents/{agent.id}/workspace/files/plan.txt").text == "Sow in May."
        assert "sandbox" in use(letta, agent, script, "bash", command="true")

    def test_a_socket_and_an_mcp_client_reach_an_agent(self, cluster, letta, script):
        agent = letta.agents.create(model=script.handle)
        with Socket(cluster.url, cluster.key) as socket:
            socket.start(agent).say("Hello")
            assert socket.reply() == "OK."

        async def remember_and_recall():
            async with over_http(cluster, agent, cluster.key) as memory:
                await memory.call("remember", text="The user lives in Oslo.")
                return await memory.call("recall", query="Oslo")

        assert "Oslo" in asyncio.run(remember_and_recall())

    def test_a_document_is_read_and_chats_are_imported(self, letta, http, script):
        folder = letta.folders.create(name="manuals")
        file = documents.upload(letta, folder, "pump.pdf", documents.pdf("Prime the pump first."))
        assert "Prime the pump first." in (file.content or file.error_message)
        agent = letta.agents.create(model=script.handle)
        export = exports.zipped({"conversations.json": [exports.chatgpt_chat("Soup", "Leeks?", "Yes.")]})
        exports.imported(http, agent, export)
        assert exports.transcripts(http, agent)["Soup"] == ["Leeks?", "Yes."]

    def test_a_channel_carries_a_reply_and_a_reminder(self, cluster, letta, http, script, host):
        agent = letta.agents.create(model=script.handle)
        with TelegramServer(host) as telegram:
            bot = Bot(http, agent.id, telegram).pair()
            bot.ask("Hello", "OK.")
            script.fallback = Say("Bins out")
            remind(cluster, agent, "Bins out")
            bot.person.wait_for("Bins out")
            http.delete(bot.path).raise_for_status()

    def test_none_of_that_ended_a_pod(self, cluster):
        assert not cluster.crashes()

    @pytest.mark.parametrize(
        "component", ["turn", "gateway", "bifrost", "memfs", "nats", "redis", "postgres"]
    )
    def test_a_turn_outlasts_the_loss_of_pods(self, cluster, http, script, component):
        """All of one kind get SIGKILL while the model is held, and new pods at new addresses replace them."""
        agent_id, gate = new_agent(http, script), Gate()
        script.then(lambda request: Call("memory", note_taker(request).arguments, hold=gate))

        def answer():
            try:
                response = send(http, agent_id, "word0x0")
            except httpx.TransportError:
                return None
            return response.status_code < 500 and response

        with ThreadPoolExecutor() as client:
            reply = client.submit(wait_until, answer, WAIT_SECONDS)
            gate.wait_reached(WAIT_SECONDS)
            began, victims = time.monotonic(), cluster.node.ready(component)
            podman("kill", *(pod.container for pod in victims))
            cluster.sh(f"kubectl delete pod --wait=false {' '.join(pod.name for pod in victims)}")
            gate.open()
            assert reply.result().json()["messages"][-1]["content"] == "Noted word0x0 for you."
        print(f"\n  answered {time.monotonic() - began:.0f} s after the kill")
        cluster.settle()
        send(http, agent_id, "word0x1").raise_for_status()
        assert agreed_words(cluster, http, agent_id) == ["word0x0", "word0x1"]

    def test_a_rolling_restart_loses_and_doubles_nothing(self, cluster, http, script):
        agent_ids = [new_agent(http, script) for _ in range(2)]
        before = [pod for pod in cluster.node.ready() if pod.spec.get("args", [""])[0] == "serve"]
        with Load([http], agent_ids) as load:
            load.wait_for_more()
            cluster.sh("kubectl rollout restart deploy && kubectl rollout restart statefulset/memfs")
            cluster.settle()
            load.wait_for_more()
        print(f"\n  {sum(map(len, load.answered.values()))} turns")
        for agent_id in agent_ids:
            assert agreed_words(cluster, http, agent_id) == load.answered[agent_id]
        assert {pod.name: pod.stop_code for pod in before} == {pod.name: 0 for pod in before}

    def test_a_backup_restores(self, cluster, http, script):
        agent_id = new_agent(http, script)
        send(http, agent_id, "word0x0").raise_for_status()
        cluster.sh("kubectl exec deploy/cli -- souveraine backup - >home.tar.gz")
        send(http, agent_id, "word0x1").raise_for_status()
        cluster.sh(documented("docs/guide/backups.md", "--remote-memfs"))
        cluster.settle()
        send(http, agent_id, "word0x2").raise_for_status()
        assert agreed_words(cluster, http, agent_id) == ["word0x0", "word0x2"]


def test_an_earlier_installation_opens_whole_after_the_upgrade(tmp_path_factory, model_server, script, tag):
    earlier = tmp_path_factory.mktemp("earlier")
    archive = subprocess.check_output(["git", "archive", EARLIER], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=earlier, check=True)
    if not podman("images", "--quiet", f"localhost/souveraine:{EARLIER}"):
        build(str(earlier), EARLIER)
    with new_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.install(earlier, EARLIER_GUIDE, EARLIER, model_server.url)
        with cluster.http() as http, cluster.letta() as letta:
            human = {"label": "human", "value": "Sam grows beans."}
            agent = letta.agents.retrieve(
                new_agent(http, script, memory_blocks=[human], secrets={"TOKEN": "a long secret"})
            )
            words = [f"word0x{number}" for number in range(3)]
            for word in words:
                send(http, agent.id, word).raise_for_status()
            letta.agents.passages.create(agent.id, text="The bicycle is in the shed.")
            wait_until(lambda: finds_by_meaning(letta, agent), WAIT_SECONDS)

            def read(path):
                return http.get(f"/v1/agents/{agent.id}/{path}").raise_for_status().json()

            def kept():
                ids = [message.id for message in history(letta, agent)]
                audit = [entry["hash"] for entry in read("audit")]
                return ids, transcript(letta, agent), read("secrets"), audit

            before = kept()
            cluster.sh("kubectl exec deploy/gateway -- souveraine backup - >home.tar.gz")
            cluster.choose(ROOT, GUIDE, tag, model_server.url)
            cluster.sh(documented("CHANGELOG.md", "secret generic purposes"))
            cluster.settle()
            assert kept() == before
            assert letta.agents.blocks.retrieve("human", agent_id=agent.id).value == human["value"]
            wait_until(lambda: finds_by_meaning(letta, agent), WAIT_SECONDS)
            send(http, agent.id, "word0x3").raise_for_status()
            assert agreed_words(cluster, http, agent.id) == [*words, "word0x3"]
            print(cluster.sh("kubectl exec deploy/gateway -- souveraine doctor"))

            cluster.sh(documented("docs/guide/secrets.md", "kubectl patch").replace("git", "signing"))
            cluster.settle()
            send(http, agent.id, "word0x4").raise_for_status()
            assert agreed_words(cluster, http, agent.id) == [*words, "word0x3", "word0x4"]
            assert not cluster.crashes()
