import json

from tests.support.chat import say
from tests.support.passes import agent_with
from tests.support.soul import ANYTHING, switch
from tests.support.waiting import wait_until


def test_the_servers_switches_reach_busy_and_idle_agents_outside_a_turn(new_stack, tmp_path, script):
    rules = tmp_path / "constitution.json"

    def write(*switches):
        rules.with_suffix(".new").write_text(
            json.dumps({"constraints": [ANYTHING], "killSwitches": switches})
        )
        rules.with_suffix(".new").replace(rules)

    def tripped():
        return sorted(map(tuple, stack.sql("SELECT agent_id, action FROM trips")))

    write()
    stack = new_stack(SOUVERAINE_SOUL__CONSTITUTION_FILE=rules)
    letta = stack.letta()
    busy, idle = agent_with(letta, script), agent_with(letta, script)
    say(letta, busy, "Hello.")
    write(switch("tokens_per_hour > 0", "alert"))
    wait_until(lambda: tripped() == [(busy.id, "alert")], 60)
    write(switch("tokens_per_hour < 1", "pause"))
    wait_until(lambda: tripped() == [(idle.id, "pause")], 60)
