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
    """The cautious form asks at temperature 0 and shows no date, so only the CPU varies.

    Going by Ollama's `logprobs`, each right token was over twice as likely as any other. With other wordings
    the odds are near even, so measure them again before you change the exchange, the prompt or the model.
    """
    with run_starter(StarterSettings(model=offered("360M"))) as ollama:
        stack = new_stack(
            SOUVERAINE_BIFROST__PROVIDERS__LOCAL__BASE_URL=ollama.base_url,
            SOUVERAINE_BIFROST__TIERS__STRUCTURED=f"local/{ollama.model}",
        )
        letta = stack.letta()
        script.then(Say("Reminder: check the oven, in 40 minutes."))
        agent = letta.agents.create(model=script.handle)
        before = time.time()
        letta.agents.messages.create(agent.id, input="Remind me in 40 minutes to check the oven.")
        after = time.time()
        aster = AsterState(stack, agent).settled(800)

    [reminder] = letta.agents.schedule.list(agent.id).scheduled_messages
    assert "check the oven" in reminder.message.messages[0].content
    due = datetime.fromisoformat(reminder.next_scheduled_time).timestamp()
    assert before - 1 <= due - 40 * 60 <= after
    assert any("Promise kept" in thought for thought in aster.inbox())
    assert not aster.error()
