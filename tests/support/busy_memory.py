"""Makes every part of the server write to one agent's memory."""

from tests.support.archivist import digest
from tests.support.aster import review
from tests.support.beliefs import TRIAL, extraction, revision, score
from tests.support.facts import adds_all
from tests.support.model import Call, Json
from tests.support.passes import say, settle

FOLDERS = {"archive", "beliefs", "journal", "schedules", "subconscious", "system"}
REFLECTION = {"fold": "Bees came up.", "chain": "Hives.", "flame": "Joy.", "anchor": "The garden."}


def let_the_server_write(stack, letta, script, agent):
    switches = {"reflection_interval": 1, "beliefs_enabled": True}
    letta.agents.update(agent.id, extra_body={"_souveraine": switches})
    alerts = [{"text": "The hive is open", "priority": "high"}]
    script.on_schema("n1", review(facts=[{"text": "Sam keeps bees"}], alerts=alerts), review())
    script.on_schema("n25", Json(REFLECTION))
    script.on_schema("n100", digest("They talked.", ["The shed is green."])).on_schema("facts", adds_all)
    script.on_schema("evidence_score", Json(score()))
    script.on_schema("belief_revision", Json(revision()))
    script.on_schema("knowledge_extraction", Json(extraction("Coffee improved recall in a trial.")))

    script.then(Call("memory", {"command": "append", "path": "system/state", "content": "Mending the fence"}))
    letta.agents.tools.attach("memory", agent_id=agent.id)
    say(letta, agent, f"Sam keeps bees and the hive is open. {TRIAL}")
    for name in ("n1", "n25", "beliefs"):
        settle(stack, agent, name)
    letta.agents.update(agent.id, extra_body={"_souveraine": dict.fromkeys(switches)})
    say(letta, agent, "The shed is green.")
    say(letta, agent, "More than Letta Code allows in one file. " * 500)
    say(letta, agent, "That is all.")
    settle(stack, agent, "n1")
    letta.agents.messages.compact(agent.id, compaction_settings={"mode": "all"})
    letta.agents.passages.create(agent.id, text="Honey keeps.", tags=["food"])
    yearly = {"type": "recurring", "cron_expression": "0 9 1 6 *"}
    letta.agents.schedule.create(agent.id, messages=[{"role": "user", "content": "Look"}], schedule=yearly)
    letta.agents.blocks.update("persona", agent_id=agent.id, limit=19_000)
    for name in ("journal", "n1", "facts"):
        settle(stack, agent, name)
