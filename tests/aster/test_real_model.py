import pytest

from souveraine.settings.starter import StarterSettings
from souveraine_cli.starter import run_starter
from tests.aster.support import Watch
from tests.support.model import Say

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(1200)]


def test_a_360m_model_keeps_the_promise_of_a_scripted_agent(new_stack, script):
    with run_starter(StarterSettings(model="HuggingFaceTB/SmolLM2-360M-Instruct")) as ollama:
        stack = new_stack(
            SOUVERAINE_BIFROST__PROVIDERS__LOCAL__BASE_URL=ollama.base_url,
            SOUVERAINE_BIFROST__TIERS__STRUCTURED=f"local/{ollama.model}",
        )
        letta = stack.letta()
        script.then(Say("I will remind you in 15 minutes."))
        agent = letta.agents.create(model=script.handle)
        letta.agents.messages.create(agent.id, input="Remind me in 15 minutes to move the car.")
        watch = Watch(stack, agent).settled(900)
        assert "car" in watch.file(watch.files("schedules")[0])
        assert any("Promise kept" in thought for thought in watch.inbox())
