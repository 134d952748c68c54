"""Many users: a gym finds each member's own coach, or makes one."""

import uuid


def coach_of(letta, script, key, name):
    if coaches := letta.agents.list(identifier_keys=[key]).items:
        return coaches[0]
    member = {"identifier_key": key, "name": name, "identity_type": "user"}
    identity = letta.post("/v1/identities/", body=member, cast_to=object)
    return letta.agents.create(
        model=script.handle,
        memory_blocks=[{"label": "human", "value": f"Member: {name}"}],
        identity_ids=[identity["id"]],
        tags=[key],
    )


def test_each_member_comes_back_to_their_own_coach(letta, script):
    ann, bob = f"member-{uuid.uuid4()}", f"member-{uuid.uuid4()}"

    for key, name, text in [
        (ann, "Ann", "My knee hurts."),
        (bob, "Bob", "Hello."),
        (ann, "Ann", "May I run?"),
    ]:
        coach = coach_of(letta, script, key, name)
        message = {"role": "user", "content": text, "sender_id": coach.identities[0].id}
        letta.agents.messages.create(agent_id=coach.id, messages=[message])

    _, bobs, anns = script.requests
    assert "Member: Bob" in bobs.system and "knee" not in bobs.text
    assert "Member: Ann" in anns.system and "knee" in anns.text
    [coach] = letta.agents.list(tags=[ann])
    [identity] = letta.get("/v1/identities/", options={"params": {"identifier_key": ann}}, cast_to=object)
    assert identity["agent_ids"] == [coach.id]
    senders = [m.sender_id for m in letta.agents.messages.list(coach.id) if m.message_type == "user_message"]
    assert senders == [identity["id"]] * 2
