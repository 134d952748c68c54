import uuid

from tests.support.keys import new_key
from tests.support.team import Member, ask, ask_tagged, tell


def test_no_message_reaches_another_users_agent(stack, model_server, key):
    ada = Member(stack, model_server, "Ada", key)
    theirs = Member(stack, model_server, "Bo", new_key(stack, f"user {uuid.uuid4()}"), tags=["team"])
    for call in (ask(theirs), tell(theirs)):
        assert ada.does(call) == f"Error: Agent {theirs.id} not found"
    assert ada.does(ask_tagged(["team"])) == ada.does(ask_tagged()) == "[]"
    assert theirs.runs() == []
