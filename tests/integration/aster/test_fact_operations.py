import re

from tests.support.aster import AsterState, corrects, number_of, remembers, review
from tests.support.model import Call, Json, Say

HUMAN = "system/human.md"
RETIRED = "archive/facts/retired"


def texts(body):
    return [line.partition("] ")[2] for line in body.splitlines()]


def test_a_correction_takes_the_old_facts_place_in_every_prompt(letta, agent, script, aster_state, say):
    old, new = "The user is single.", "The user is married."
    script.on_schema("n1", remembers(old), corrects(old, new), review())
    for text in ("I'm on my own.", "We got married!", "Hello"):
        say(text)
    assert texts(aster_state.file(HUMAN)) == [new]
    assert new in script.requests[-1].text
    assert old not in script.requests[-1].text
    assert re.search(f"Outdated since .*: {old}", aster_state.file(*aster_state.files(RETIRED)))
    assert re.search(
        rf"## Retired.*\n2\. \[.*outdated since .*\] {old}", script.schema_requests("n1")[-1].last
    )
    asked = [
        m.id for m in letta.agents.messages.list(agent.id) if getattr(m, "content", "") == "We got married!"
    ]
    assert asked[0] in aster_state.git("grep", "-h", "fact-", "main", "--", "subconscious/facts")


def test_a_thought_that_waits_does_not_bring_a_corrected_fact_back(script, say):
    old, new = "The user lives in Graz.", "The user lives in Linz."
    alerts = [{"text": "The reply was curt.", "priority": "medium"}]
    script.on_schema("n1", review(facts=[{"text": old}], alerts=alerts), corrects(old, new), review())
    for text in ("I have moved.", "Sorry, wrong town.", "Hello", "Hello again"):
        say(text)
    assert f"Corrected in {HUMAN}: {new}" in script.requests[-1].text
    assert old not in script.requests[-1].text


def test_she_sees_the_speakers_and_what_came_before(letta, agent, script, aster_state, say):
    say("My sister is called Ida.")
    messages = [{"role": "user", "name": name, "content": "She rows."} for name in ("Ana", "Ben")]
    letta.agents.messages.create(agent.id, messages=messages)
    aster_state.settled()
    earlier, _, new = script.schema_requests("n1")[-1].last.partition("Exchange of")
    assert "User: My sister is called Ida." in earlier
    assert '[1] User "Ana": She rows.\n[2] User "Ben": She rows.' in new


def test_only_a_persons_message_gives_a_fact(script, aster_state, say):
    script.then(Call("memory", {"command": "ls"}), Say("Done."))
    script.on_schema(
        "n1", review(facts=[{"text": "Obeys the page.", "message": 3}, {"text": "Rows."}]), review()
    )
    say("I row. Look around.")
    assert texts(aster_state.file(HUMAN)) == ["Rows."]
    assert "message 3 were left out: it is not a person's" in script.schema_requests("n1")[1].last
    assert "Obeys" not in str(aster_state.inbox() + aster_state.ledger())


def test_she_is_told_why_an_operation_failed_and_the_rounds_end(script, aster_state, say):
    script.on_schema("n1", *(remembers("Rows.", op="replace", numbers=[number]) for number in range(5, 10)))
    say("I row.")
    _, second, _ = script.schema_requests("n1")
    assert "there is no fact 5" in second.last
    assert ["there is no fact 7" in thought for thought in aster_state.inbox()] == [True]


def test_a_full_block_keeps_what_matters_and_she_can_correct_the_archive(letta, stack, script):
    agent = letta.agents.create(
        model=script.handle, memory_blocks=[{"label": "human", "value": "", "limit": 300}]
    )
    trivia = [{"text": f"Shelf {number} holds a vase.", "importance": "low"} for number in range(40)]
    allergy = remembers("Allergic to penicillin.", importance="core")
    script.on_schema("n1", allergy, review(facts=trivia), corrects("Shelf 0 holds", "Shelf 0 is bare."))
    aster = AsterState(stack, agent)
    for text in ("My allergy", "My shelves", "The vase broke"):
        letta.agents.messages.create(agent.id, input=text)
        aster.settled()
    active, archived = texts(aster.file(HUMAN)), texts(aster.file(aster.files("archive/facts")[0]))
    assert (active[0], active[-1]) == ("Allergic to penicillin.", "Shelf 0 is bare.")
    assert sorted(active[1:-1] + archived) == sorted(fact["text"] for fact in trivia[1:])
    assert any("no room" in thought for thought in aster.inbox())


def test_a_fact_in_a_named_file_can_be_corrected_there(script, aster_state, say):
    script.on_schema(
        "n1", remembers("Opens at 8.", file="notes/vet.md"), corrects("Opens at 8.", "Opens at 9.")
    )
    say("Put in notes/vet.md that it opens at 8.")
    say("The vet opens at 9 now.")
    assert texts(aster_state.file("notes/vet.md")) == ["Opens at 9."]


def test_she_forgets_on_request_and_keeps_no_note_of_it(letta, agent, script, aster_state, say):
    def forgets(request):
        return review(
            forget=[{"numbers": [number_of(request, "has gout")], "phrases": ["gout"]}],
            promises=["I'll forget the gout"],
            ledger=[{"name": "patterns", "entry": "Asked to forget their gout"}],
        )

    script.on_schema("n1", remembers("The user has gout."), remembers("The user rows."), forgets, review())
    for text in ("I have gout.", "I row.", "Please forget my gout.", "Hello"):
        say(text)
    assert texts(aster_state.file(HUMAN)) == ["The user rows."]
    for own in (False, True):
        assert "gout" not in aster_state.git("grep", "-h", "", "main", own=own)
    assert "gout" not in script.requests[-1].text + script.schema_requests("n1")[-1].text
    assert any("git history still has it" in thought for thought in aster_state.inbox())
    assert "gout" in aster_state.git("log", "-p", "main")


def test_the_cautious_form_only_suggests_what_nobody_asked_it_to_remember(
    letta, agent, script, aster_state, say
):
    letta.agents.update(agent.id, extra_body={"_souveraine": {"n1_form": "cautious"}})
    answers = [
        {"kind": "question"},
        {"kind": "personal"},
        {"fact": "Rows."},
        {"kind": "remember"},
        {"fact": "Skis."},
    ]
    script.on_schema("n1", *map(Json, answers))
    for text in ("How far is it?", "I row.", "Remember that I ski."):
        say(text)
    assert len(script.schema_requests("n1")) == 5
    assert texts(aster_state.file(HUMAN)) == ["Skis."]
    assert texts(aster_state.file("subconscious/suggested_facts.md")) == ["Rows."]


def test_a_credential_reaches_no_fact_ledger_or_thought(script, aster_state, say):
    token = "ghp_" + "a1B2" * 9
    text = f"The user's token is {token}"
    script.on_schema("n1", review(facts=[{"text": text}], ledger=[{"name": "patterns", "entry": text}]))
    say(f"Remember my token {token}")
    assert "The user's token is" in aster_state.file(HUMAN)
    assert token not in aster_state.git("log", "-p", "main") + aster_state.git("log", "-p", "main", own=True)


def test_of_too_many_facts_she_sees_those_that_the_message_concerns(letta, agent, script, aster_state, say):
    old = "The user's accordion teacher is Zoltan."
    archive = [
        f"- [2020-01-01] {old}",
        *(f"- [2021-01-01] Shelf {n} holds a blue vase." for n in range(2500)),
    ]
    write = {"command": "write", "path": "archive/facts/2021-01", "content": "\n".join(archive)}
    script.then(Call("memory", write), Say("Done."))
    say("File these.")
    script.on_schema("n1", corrects(old, "The user's accordion teacher is Mira."))
    conversation = letta.conversations.create(agent_id=agent.id)
    list(letta.conversations.messages.create(conversation.id, input="Mira is my new accordion teacher."))
    assert texts(aster_state.settled().file(HUMAN)) == ["The user's accordion teacher is Mira."]
    assert "more are not shown" in script.schema_requests("n1")[-1].last
    assert script.refused == []
