"""PostgreSQL, two of each stateless service and two memfs shards, as local processes."""

import json

import pytest

from souveraine_cli.common.addresses import listening
from tests.e2e.operations.replicas import STATELESS, Replicas
from tests.support.chat import spoken
from tests.support.commands import done, refusal
from tests.support.load import Load, agreed_words, new_agent, send
from tests.support.model import Gate, Say
from tests.support.postgres import Postgres
from tests.support.waiting import wait_until

BOTH = (0, 1)


@pytest.mark.timeout(900)
def test_a_rolling_restart_under_load_loses_and_doubles_nothing(tmp_path, model_server, script):
    with (
        Postgres() as postgres,
        Replicas(tmp_path / "data", model_server, postgres.new_database()) as cluster,
    ):
        # Callers first, and then all migrate the empty store at once.
        postgres.stop()
        cluster.launch(*STATELESS, replicas=BOTH)
        wait_until(lambda: '"waiting for the store"' in cluster.log_text(), 120)
        postgres.start()
        cluster.launch("nats", "redis")
        cluster.launch("memfs", replicas=BOTH)
        cluster.wait_ready()

        gateways = [cluster.gateway(replica) for replica in BOTH]
        agent_ids = []
        while len(agent_ids) < 3 or len(cluster.sql("SELECT DISTINCT shard FROM agents")) < 2:
            agent_ids.append(new_agent(gateways[0], script))
        with Load(gateways, agent_ids) as load:
            for replica in BOTH:
                for names in (("gateway", "turn", "n1"), ("bifrost", "memfs", "n25", "n100")):
                    load.wait_for_more()
                    cluster.end(*names, replicas=[replica])
                    cluster.launch(*names, replicas=[replica])
                    cluster.wait_ready()
            load.wait_for_more()
        for agent_id in agent_ids:
            assert agreed_words(cluster, gateways[1], agent_id) == load.answered[agent_id]
        assert {"memfs 0", "memfs 1"} < {
            each["name"] for each in json.loads(cluster.cli("doctor", "--json").stdout)
        }

        # A backup and a restore, as on Kubernetes: the shards are reached only over the network.
        done(cluster.cli("backup", tmp_path / "backup"))
        send(gateways[0], agent_ids[0], "word8x8").raise_for_status()
        restore = ("restore", tmp_path / "backup", "--overwrite", "--remote-memfs")
        assert "in use" in refusal(cluster.cli(*restore))
        cluster.end("gateway", "turn", "n1", "n25", "n100", "bifrost", replicas=BOTH)
        done(cluster.cli(*restore))
        cluster.launch("gateway", "turn", "n1", "bifrost")
        cluster.wait_ready()
        for agent_id in agent_ids:
            send(gateways[0], agent_id, "word9x9").raise_for_status()
            assert agreed_words(cluster, gateways[0], agent_id) == [*load.answered[agent_id], "word9x9"]


def test_sigterm_lets_a_turn_finish_and_its_client_hear_it(new_stack, script):
    stack, gate = new_stack(SOUVERAINE_CLUSTER__DRAIN_SECONDS=30), Gate()
    letta = stack.letta()
    script.then(Say("All of this arrives.", hold=gate, after=1))
    agent = letta.agents.create(model=script.handle)
    stream = letta.agents.messages.create(agent.id, input="Hi", streaming=True, stream_tokens=True)
    first = next(stream)
    stack.process.terminate()
    wait_until(lambda: not listening(stack.port))
    gate.open()
    assert spoken([first, *stream]) == "All of this arrives."
    assert stack.process.wait(60) == 0
    assert stack.sql("SELECT status, claims FROM runs") == [("completed", 1)]
