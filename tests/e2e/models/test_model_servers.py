"""The mocks' scenario on real servers, less what so small a model cannot do: see, or choose its words."""

import pytest

from tests.support.chat import history, say
from tests.support.images import with_image
from tests.support.model import Call
from tests.support.passes import memory_files
from tests.support.real_servers import real_llama_server, real_ollama
from tests.support.waiting import wait_until

pytestmark = pytest.mark.timeout(1200)


@pytest.mark.parametrize("serve", [real_ollama, real_llama_server])
def test_chat_a_tools_result_an_image_the_passes_compaction_and_a_change_of_model(stack, script, serve):
    letta, http, operator = stack.letta(timeout=600), stack.http(), stack.operator()
    with serve() as server:
        name = serve.__name__
        operator.post("/v1/providers", json={"name": name, "base_url": server.url}).raise_for_status()
        handle = f"{name}/{server.model}"
        settings = {"provider_type": "openai", "temperature": 0, "max_output_tokens": 24}
        off = {"_souveraine": {"n1_enabled": False}}
        agent = letta.agents.create(model=script.handle, model_settings=settings, extra_body=off)

        script.then(Call("count_hives"))
        tools = {"client_tools": [{"name": "count_hives"}]}
        call = letta.agents.messages.create(agent.id, input="How many hives?", **tools).messages[-1].tool_call
        letta.agents.update(agent.id, model=handle)
        result = {
            "type": "tool",
            "tool_call_id": call.tool_call_id,
            "tool_return": "Two.",
            "status": "success",
        }
        assert letta.agents.messages.create(
            agent.id, messages=[{"type": "approval", "approvals": [result]}]
        ).messages
        assert letta.agents.retrieve(agent.id).llm_config.context_window == server.window

        assert say(letta, agent, with_image("What is this?"))
        assert any(message.message_type == "system_message" for message in history(letta, agent))

        switches = {"n1_enabled": True, "beliefs_enabled": True, "reflection_interval": 1}
        letta.agents.update(agent.id, extra_body={"_souveraine": switches})
        assert say(letta, agent, "Good morning!")

        def ended():
            passes = http.get(f"/v1/agents/{agent.id}/passes").json()
            return all(one["paused"] or not one["lag"] for one in passes) and passes

        passes = {one["name"]: one for one in wait_until(ended, 900)}
        assert [one for one in passes.values() if one["last_error"] or one["set_aside"]] == []
        assert all(passes[name]["last_success_at"] for name in ("n1", "n25", "beliefs"))
        assert memory_files(stack, agent, "archive/reflection_")

        summary = letta.agents.messages.compact(agent.id).summary
        letta.agents.update(agent.id, model=script.handle)
        assert say(letta, agent, "And now?") == "OK."
        assert summary in script.requests[-1].text and script.refused == []

        rows = [row for row in http.get(f"/v1/agents/{agent.id}/usage").json() if row["model"] == handle]
        assert {row["purpose"] for row in rows} >= {"turn", "n1", "n25", "n100", "evidence_score"}
        assert all(row["dollars"] == 0 and row["prompt_tokens"] for row in rows)
        operator.delete(f"/v1/providers/{name}").raise_for_status()
