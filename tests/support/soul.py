from souveraine import soul
from tests.support.model import Call, Say


def rule(action, scope, level="hard", **more):
    return {"name": f"{action} {scope}", "action": action, "scope": scope, "enforcementLevel": level} | more


def switch(condition, action):
    return {"name": f"{action} switch", "triggerCondition": condition, "action": action}


ANYTHING = rule("allow", "*")


def put(stack, agent, *constraints, switches=()):
    body = {"constraints": constraints or [ANYTHING], "killSwitches": switches}
    response = stack.operator().put(f"/v1/agents/{agent.id}/constitution", json=body)
    assert response.status_code == 200, response.text
    return response.json()


def audited(http, agent, **only):
    """(action, allowed), oldest first."""
    entries = http.get(f"/v1/agents/{agent.id}/audit", params={"order": "asc", "limit": 1000}).json()
    return [(e["action"], e["evaluation"]["allowed"]) for e in entries if only.items() <= e.items()]


def memory(command, path="", **more):
    return Call("memory", {"command": command, "path": path, **more})


def results(letta, agent, script, *calls, **options):
    """Has the model make the calls, one a step, and gives what each was told."""
    script.then(*calls, Say("Done."))
    messages = letta.agents.messages.create(agent.id, input="Go", **options).messages
    return [message.tool_return for message in messages if message.message_type == "tool_return_message"]


SECRET = "secret"


def signed(*constraints, switches=()):
    return soul.sign(soul.Constitution(constraints=constraints, kill_switches=switches), SECRET)


def policy(*constraints, switches=()):
    return soul.verify(signed(*constraints, switches=switches), SECRET)
