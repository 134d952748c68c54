"""Tools that were imported without code, before the server had them."""

import json

from tests.support.lists import new_user
from tests.support.waiting import wait_until


def test_a_new_built_in_tool_takes_the_place_of_a_namesake_without_code(stack):
    letta, _ = new_user(stack)
    file = {
        "agents": [{"id": "agent-0", "name": "Ada", "tool_ids": ["tool-0"]}],
        "blocks": [],
        "tools": [{"id": "tool-0", "name": "not_built_yet"}],
    }
    (agent_id,) = letta.agents.import_file(file=json.dumps(file).encode()).agent_ids
    letta.agents.tools.update_approval("not_built_yet", agent_id=agent_id, body_requires_approval=True)
    (placeholder,) = letta.tools.list(name="not_built_yet").items
    stack.sql("UPDATE tools SET name = 'run_code' WHERE id = ?", placeholder.id)
    own = letta.tools.create(source_code="def grep_files():\n    raise Exception('on the client')")

    worker = stack.serve("turn")
    try:
        wait_until(lambda: not stack.sql("SELECT 1 FROM tools WHERE id = ?", placeholder.id), 180)
    finally:
        worker.terminate()
        worker.wait()
    (held,) = (tool for tool in letta.agents.retrieve(agent_id).tools if tool.name == "run_code")
    assert (held.tool_type, held.default_requires_approval) == ("letta_builtin", True)
    assert letta.tools.retrieve(own.id).tool_type == "custom"
