"""Aster with a real model. The agent is scripted to promise a reminder, and sets none."""

import time
from datetime import datetime

import pytest

from souveraine.settings.starter import StarterSettings
from souveraine_cli.supervisor.starter import run_starter
from tests.support.aster import AsterState
from tests.support.model import Say
from tests.support.real_models import offered

pytestmark = pytest.mark.timeout(1200)


def test_a_real_model_sets_the_reminder_that_the_agent_only_promised(new_stack, script):
    """Aster asks at temperature 0, so only the date in her prompt and the CPU vary.

    Over ten dates, this model was at least ten times likelier to begin a reminder than to give none, going
    by Ollama's `logprobs`. With other wordings, and for the 135M model, the odds are near even. Measure them
    again before you change the exchange or the model.
    """
    with run_starter(StarterSettings(model=offered("360M"))) as ollama:
        stack = new_stack(
            SOUVERAINE_BIFROST__PROVIDERS__LOCAL__BASE_URL=ollama.base_url,
            SOUVERAINE_BIFROST__TIERS__STRUCTURED=f"local/{ollama.model}",
        )
        letta = stack.letta()
        script.then(Say("Reminder: feed the cat, in 40 minutes."))
        agent = letta.agents.create(model=script.handle)
        before = time.time()
        letta.agents.messages.create(agent.id, input="Remind me in 40 minutes to feed the cat.")
        after = time.time()
        aster = AsterState(stack, agent).settled(800)

    [reminder] = letta.agents.schedule.list(agent.id).scheduled_messages
    assert "feed the cat" in reminder.message.messages[0].content
    due = datetime.fromisoformat(reminder.next_scheduled_time).timestamp()
    assert before - 1 <= due - 40 * 60 <= after
    assert any("Promise kept" in thought for thought in aster.inbox())
    assert not aster.error()
