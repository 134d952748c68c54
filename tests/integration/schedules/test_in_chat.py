"""What a person in a chat channel is told of their schedules."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.aster import AsterState, review
from tests.support.channels import telegram_bot
from tests.support.model import Call, Say
from tests.support.schedules import remind
from tests.support.waiting import wait_until


@pytest.fixture
def bot(letta, http, agent):
    """Its quiet hours have begun."""
    letta.agents.update(agent.id, timezone="UTC")
    now, hour = datetime.now(UTC), timedelta(hours=1)
    with telegram_bot(http, agent.id, quiet_hours=f"{now - hour:%H:%M}-{now + hour:%H:%M}") as bot:
        yield bot.pair()


def test_confirmations_and_questions_come_to_the_chat(stack, bot, agent, script):
    changes = [{"about": "row", "at": "2090-01-05 17:00"}, {"op": "ask", "about": "When is the race?"}]
    script.on_schema("n1", review(reminders=changes), review())
    bot.ask("Remind me to row, and before the race.", "When is the race?")
    script.then(
        Call("schedule", {"command": "create", "prompt": "Race", "at": "2090-01-06 09:00"}), Say("Set.")
    )
    bot.ask("The day after, at 9.", "Set.")
    AsterState(stack, agent).settled()
    assert bot.person.texts[1:] == [
        "OK.",
        'Scheduled a reminder "row": Thursday 5 January 2090 at 17:00 (UTC)',
        "No reminder was set or changed. When is the race?",
        'Scheduled "Race": Friday 6 January 2090 at 09:00 (UTC)',
        "Set.",
    ]


def test_what_the_person_set_passes_quiet_hours_unless_there_is_nothing_to_say(stack, bot, agent, script):
    look = Call("memory", {"command": "ls"}, text="Let me look.")
    script.then(Say("How are you?"), look, Say("NO_REPLY"), Say("It will rain."), Say("NO_REPLY"))
    for text, reminder in [("Check in", False), ("Storms", None), ("Rain", None), ("Pills", True)]:
        remind(stack, agent, text, reminder=reminder)
        wait_until(lambda: not AsterState(stack, agent).files("schedules"))
    bot.person.wait_for("Pills")
    assert bot.person.texts[1:] == ["It will rain.", "Pills"]
