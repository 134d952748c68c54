"""What reaches a person's chat, and in which order, through a strict stand-in for Telegram."""

import pytest

from souveraine.store import open_store
from souveraine.store.channels import deliveries
from souveraine.store.channels import outbox as stored_outbox
from tests.support.aster import review
from tests.support.deliveries import Outbox
from tests.support.forgetting import forget, new_word
from tests.support.model import Call, Fail, Gate, Say
from tests.support.soul import put, switch
from tests.support.telegram import TelegramServer
from tests.support.waiting import wait_until

DAY = 86_400
LOOK = {"command": "ls", "path": ""}


@pytest.fixture
def agent(letta, script):
    made = letta.agents.create(model=script.handle, timezone="UTC")
    yield made
    letta.agents.delete(made.id)


@pytest.fixture
def telegram():
    with TelegramServer() as server:
        yield server


@pytest.fixture
def outbox(stack, agent, telegram):
    found = Outbox(stack, agent.id)
    found.channel, found.person = found.pair(telegram)
    return found


@pytest.fixture
def store(stack):
    with open_store(stack.settings()) as opened:
        yield opened


def received(outbox):
    """All but the greeting, once nothing waits."""
    outbox.wait_until_empty()
    return outbox.person.texts[1:]


def ended_runs(letta, agent, count):
    def ended():
        return sum(bool(run.completed_at) for run in letta.runs.list(agent_id=agent.id).items) >= count

    wait_until(ended)


def test_a_reply_of_several_steps_arrives_whole_and_a_turn_from_elsewhere_does_not(
    letta, agent, script, outbox
):
    letta.agents.messages.create(agent.id, input="From the viewport")
    script.then(
        Call("memory", LOOK, text="Let me look.", reasoning="Hmm."), Say("Found it.", reasoning="Aha.")
    )
    outbox.person.say("Where is it?")
    outbox.person.wait_for("Found it.")
    assert received(outbox) == ["Let me look.\n\nFound it."]
    assert [(row["status"], row["text"]) for row in outbox.rows()] == [("sent", None)] * 2


def test_a_run_that_fails_or_is_cancelled_says_so(letta, agent, script, outbox):
    gate = Gate()
    script.then(Call("memory", LOOK, text="Looking."), Fail(401, "no such key"))
    script.then(Say("Half of a thought", hold=gate, after=2))
    outbox.person.say("One")
    outbox.person.wait_for("I could not answer")
    outbox.person.say("Two")
    gate.wait_reached()
    letta.agents.messages.cancel(agent.id)
    said, failure, cancelled = received(outbox)
    assert (said, cancelled) == ("Looking.", "Stopped before the reply was finished.")
    assert "no such key" in failure


def test_flood_control_on_the_second_part_repeats_nothing(script, telegram, outbox):
    paragraphs = [letter * 3000 for letter in "abc"]
    script.then(Say("\n\n".join(paragraphs)), Say("Next."))
    telegram.flood(2, after=1)
    outbox.person.say("Tell me a lot")
    outbox.person.say("And then?")
    outbox.person.wait_for("Next.")
    assert received(outbox) == [*paragraphs, "Next."]
    assert telegram.too_early == 0


def test_an_outage_of_hours_loses_nothing_and_keeps_the_order(
    stack, letta, agent, script, telegram, outbox, store
):
    telegram.down = True
    for number in (1, 2):
        script.then(Say(f"Reminder {number}"))
        outbox.fire("Go")
        ended_runs(letta, agent, number)
    assert "502" in wait_until(lambda: outbox.rows(status="pending")[0]["last_error"])
    stack.sql("UPDATE outbox SET status_at = status_at - ? WHERE agent_id = ?", 2 * DAY, agent.id)
    store.write_now(deliveries.prune)
    telegram.down = False
    assert received(outbox) == ["Reminder 1", "Reminder 2"]


def test_a_refused_message_blocks_nothing_and_can_be_retried_or_dropped(script, telegram, outbox):
    telegram.fail(status=403, description="Forbidden: bot was blocked by the user", times=2)
    for text in ("One.", "Two.", "Three."):
        script.then(Say(text))
        outbox.person.say("Next")
    outbox.person.wait_for("Three.")
    one, two = outbox.rows(status="failed")
    assert (one["text"], two["text"]) == ("One.", "Two.") and "blocked" in one["last_error"]
    assert outbox.drop(one).is_success and outbox.retry(two).json()["status"] == "pending"
    assert received(outbox) == ["Three.", "Two."]
    assert (outbox.retry(one).status_code, outbox.retry(two).status_code) == (404, 409)
    assert outbox.rows(after=one["id"])[0]["id"] == two["id"]


def test_a_scheduled_turn_may_say_nothing_but_a_reminder_is_never_silent(letta, agent, script, outbox):
    script.then(Call("memory", LOOK, text="Let me check."), Say("NO_REPLY"), Say("NO_REPLY"))
    outbox.fire("Check the calendar", reminder=False)
    ended_runs(letta, agent, 1)
    outbox.fire("Take the pills", reminder=True)
    outbox.person.wait_for("pills")
    assert received(outbox) == ["Take the pills"]


def test_quiet_hours_hold_what_the_person_did_not_ask_for(script, outbox):
    outbox.set_quiet(outbox.channel)
    script.then(Say("Just checking in."), Say("Your pills!"), Say("Good evening."))
    outbox.fire("Check in", reminder=False)
    outbox.wait_for(held_by_quiet_hours=True)
    outbox.fire("Take the pills", reminder=True)
    outbox.person.wait_for("Your pills!")
    outbox.person.say("Hello")
    outbox.person.wait_for("Good evening.")
    outbox.set_quiet(outbox.channel, False)
    assert received(outbox) == ["Your pills!", "Good evening.", "Just checking in."]


def test_a_scheduled_turn_asks_for_approval_unless_that_is_over_before_it_leaves(
    letta, agent, script, outbox
):
    letta.agents.tools.update_approval("memory", agent_id=agent.id, body_requires_approval=True)
    outbox.set_quiet(outbox.channel)
    script.then(Call("memory", LOOK), Call("memory", {"command": "ls", "path": "``` **x**"}))
    outbox.fire("Tidy up", reminder=False)
    outbox.wait_for(kind="approval", held_by_quiet_hours=True)
    letta.agents.messages.cancel(agent.id)
    outbox.set_quiet(outbox.channel, False)
    assert received(outbox) == []

    outbox.fire("Tidy up", reminder=False)
    asked = outbox.person.wait_for("May I run this?")
    waiting = letta.agents.messages.list(agent.id, order="desc", limit=1).items[0]
    assert asked.buttons == {"Approve": f"approve:{waiting.id}", "Deny": f"deny:{waiting.id}"}
    assert '"path": "``` **x**"' in asked.text and asked.text.endswith("Answer /approve or /deny.")


def test_only_urgent_thoughts_are_sent_and_each_once(letta, http, agent, script, outbox):
    thoughts = [{"text": "The dose was wrong.", "priority": "high"}, {"text": "Nice day.", "priority": "low"}]
    script.on_schema("n1", review(alerts=thoughts), review(alerts=thoughts))
    for text in ("How much do I take?", "Thanks"):
        letta.agents.messages.create(agent.id, input=text)
        wait_until(lambda: not any(one["lag"] for one in http.get(f"{outbox.path}/passes").json()))
    assert received(outbox) == ["An urgent thought from my subconscious: The dose was wrong."]


@pytest.mark.parametrize("action", ["pause", "halt"])
def test_a_stopped_agent_says_so_once(stack, agent, script, outbox, action):
    gate = Gate()
    script.then(Say("Working.", hold=gate))
    outbox.http.post(f"{outbox.path}/metrics", json={"views": 900}).raise_for_status()
    put(stack, agent, switches=[switch("views < 500", action)])
    outbox.person.say("Go")
    gate.wait_reached()
    outbox.http.post(f"{outbox.path}/metrics", json={"views": 1}).raise_for_status()
    outbox.person.wait_for("The agent is")
    [told] = received(outbox)
    assert "views" in told and "souveraine soul resume" in told
    gate.open()


def test_what_is_forgotten_leaves_the_outbox(letta, http, agent, script, outbox):
    word = new_word()
    outbox.set_quiet(outbox.channel)
    for number, text in enumerate([f"Good night. The code is {word}.", "Hi."], 1):
        script.then(Say(text))
        outbox.fire("Check in", reminder=False)
        ended_runs(letta, agent, number)
    short = letta.agents.messages.list(agent.id, order="desc", limit=1).items[0]
    assert forget(http, agent, text=word, message_ids=[short.id])["records"]["outbox"] == 2
    outbox.set_quiet(outbox.channel, False)
    assert received(outbox) == ["Good night."]


def test_a_full_queue_gives_up_its_oldest_but_keeps_a_reminder(agent, telegram, outbox, store, monkeypatch):
    monkeypatch.setattr(stored_outbox, "MAX_PENDING", 3)

    def queue(connection):
        for text in ("Reminder", "One", "Two", "Three"):
            stored_outbox.tell_person(connection, agent.id, "scheduled", text, at_set_time=text == "Reminder")

    store.write_now(queue)
    assert received(outbox) == ["Reminder", "Two", "Three"]
    [failed] = outbox.rows(status="failed")
    assert (failed["text"], failed["last_error"]) == ("One", "more than 3 deliveries were waiting")


def test_old_rows_fail_and_then_go(stack, agent, telegram, outbox, store):
    def age(days):
        stack.sql("UPDATE outbox SET status_at = status_at - ? WHERE agent_id = ?", days * DAY, agent.id)
        if store.read_now(deliveries.needs_pruning):  # The server's own pruning may have been quicker.
            store.write_now(deliveries.prune)
        return [(row["status"], row["last_error"]) for row in outbox.rows()]

    telegram.flood(3600)
    store.write_now(stored_outbox.tell_person, agent.id, "scheduled", "Hello")
    error = outbox.wait_for(failures=1)["last_error"]
    failed = ("failed", f"not delivered within 3 days: {error}")
    assert age(4) == [("sent", None), failed]
    assert age(4) == [failed]
    assert age(4) == []


def test_a_rest_ends_when_the_clock_has_been_set_back(stack, agent, telegram, outbox, store):
    outbox.set_quiet(outbox.channel)
    store.write_now(stored_outbox.tell_person, agent.id, "scheduled", "Hello")
    ahead = "attempted_at = created_at + 9000, due_at = created_at + 9001"
    stack.sql(f"UPDATE outbox SET {ahead} WHERE agent_id = ?", agent.id)
    outbox.set_quiet(outbox.channel, False)
    assert received(outbox) == ["Hello"]
