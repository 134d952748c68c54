import pytest

from souveraine.settings.starter import StarterSettings
from souveraine_cli.supervisor.starter import run_starter
from tests.support.aster import AsterState
from tests.support.model import Say
from tests.support.real_models import offered

pytestmark = [pytest.mark.real_model, pytest.mark.long, pytest.mark.timeout(1200)]


def test_a_real_model_gives_aster_an_answer_that_she_can_use(new_stack, script):
    with run_starter(StarterSettings(model=offered("135M"))) as ollama:
        stack = new_stack(
            SOUVERAINE_BIFROST__PROVIDERS__LOCAL__BASE_URL=ollama.base_url,
            SOUVERAINE_BIFROST__TIERS__STRUCTURED=f"local/{ollama.model}",
        )
        letta = stack.letta()
        script.then(Say("I will remind you in 15 minutes."))
        agent = letta.agents.create(model=script.handle)
        letta.agents.messages.create(agent.id, input="Remind me in 15 minutes to move the car.")
        AsterState(stack, agent).settled(900)
        # What so small a model decides varies from run to run; benchmarks/n1_eval.py measures that.
        passes = stack.http().get(f"/v1/agents/{agent.id}/passes").json()
        n1 = next(state for state in passes if state["name"] == "n1")
        assert n1["last_success_at"] and n1["last_error"] is None
