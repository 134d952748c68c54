"""What the agent and its passes wrote about an exchange goes with it, whatever words they used."""

from tests.support.aster import AsterState, review
from tests.support.forgetting import files_text, forget, new_word, next_prompt, tell
from tests.support.model import Call, Json
from tests.support.passes import agent_with, notices, settle
from tests.support.schedules import listed


def all_that_is_shown(stack, letta, http, agent, script):
    paths = ("ledgers", "inbox", "notices", "export")
    shown = [http.get(f"/v1/agents/{agent.id}/{path}").raise_for_status().text for path in paths]
    prompts = [next_prompt(letta, agent, script) for _ in range(3)]
    return "\n".join([*shown, *prompts, files_text(stack, agent)]).lower()


def test_asters_notes_and_reminder_go_with_a_message(stack, letta, http, script):
    word, agent = new_word().lower(), agent_with(letta, script, n1_enabled=True)
    script.on_schema(
        "n1",
        review(
            alerts=[{"text": f"Be gentle about {word}", "priority": "high"}],
            ledger=[{"name": "relationships", "entry": f"Confided about {word}"}],
            reminders=[{"about": f"the {word} clinic", "in_minutes": 600}],
        ),
        review(ledger=[{"name": "patterns", "entry": "Talks about beans every day"}]),
        review(),
    )
    said = tell(letta, agent, script, "I must see them tomorrow.")
    AsterState(stack, agent).settled()
    tell(letta, agent, script, "My beans are up.")
    assert len(AsterState(stack, agent).settled().files("schedules")) == 1

    forget(http, agent, message_ids=[said])
    shown = all_that_is_shown(stack, letta, http, agent, script)
    assert word not in shown
    assert "talks about beans" in shown
    assert not listed(http, agent)["scheduled_messages"]


def test_a_fact_takes_her_notes_but_leaves_the_exchanges_other_results(stack, letta, http, script):
    word, agent = new_word().lower(), agent_with(letta, script, n1_enabled=True)
    found = review(
        facts=[{"text": "The user is ill."}, {"text": "The user keeps bees."}],
        alerts=[
            {"text": text, "priority": "medium"} for text in (f"Careful with {word}", "The user keeps bees.")
        ],
        reminders=[{"about": "check the hive", "in_minutes": 600}],
    )
    script.on_schema("n1", found, review())
    tell(letta, agent, script, "Some news, and a request.")
    AsterState(stack, agent).settled()
    ill, bees = [f for f in http.get(f"/v1/agents/{agent.id}/facts").json() if f["message_ids"]]

    forget(http, agent, fact_ids=[ill["id"]])
    assert word not in all_that_is_shown(stack, letta, http, agent, script)
    assert bees in http.get(f"/v1/agents/{agent.id}/facts").json()
    assert len(listed(http, agent)["scheduled_messages"]) == 1


def test_what_the_agent_saved_with_its_tools_goes_with_the_message(stack, letta, http, script):
    word, agent = new_word().lower(), agent_with(letta, script)
    script.then(
        Call("memory", {"command": "append", "path": "system/human", "content": f"Suffers from {word}."}),
        Call("schedule", {"command": "create", "prompt": f"Ask about {word}", "in_seconds": 9000}),
    )
    said = tell(letta, agent, script, "I am ill.")
    assert files_text(stack, agent, "system/").count(word) == 1
    forget(http, agent, message_ids=[said])
    assert word not in all_that_is_shown(stack, letta, http, agent, script)
    assert not listed(http, agent)["scheduled_messages"]


def test_only_the_reflection_that_covered_a_message_goes_with_it(stack, letta, http, script):
    folds = ["The garden came up.", "Money is a worry.", "The garden is thriving."]
    parts = {"chain": "Plans.", "flame": "Hope.", "anchor": "The list."}
    script.on_schema("n25", *(Json(parts | {"fold": f, "thought": f"Mention this: {f}"}) for f in folds))
    agent = agent_with(letta, script, reflection_enabled=True, reflection_interval=1)
    said = []
    for text in ("I sowed beans.", "I am in debt.", "The beans are up."):
        said.append(tell(letta, agent, script, text))
        settle(stack, agent, "n25")
    letta.agents.update(agent.id, extra_body={"_souveraine": {"reflection_interval": 100}})

    forget(http, agent, message_ids=[said[1]])
    archived = files_text(stack, agent, "archive/")
    assert [fold in archived for fold in folds] == [True, False, True]
    assert len(notices(stack, agent, "reflection")) == 2
    shown = all_that_is_shown(stack, letta, http, agent, script)
    assert ("money" in shown, "thriving" in shown) == (False, True)
    forget(http, agent, message_ids=[said[2]])
    assert "thriving" not in all_that_is_shown(stack, letta, http, agent, script)
