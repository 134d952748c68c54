import threading

import pytest

from tests.support.model import Call, Say
from tests.support.waiting import wait_until

SPELLINGS = [
    "2023-05-18T13:56:00Z",
    "2023-05-18 15:56+02:00",
    " 1:56 pm on 18 May, 2023 ",
    "MAY 18, 2023 1:56 PM",
    "Thu, 18 May 2023 13:56:00 GMT",
    "2023/05/18 (Thu) 13:56",
    "18/05/2023 13:56",
    1684418160,
    None,
]


def test_a_history_is_stored_in_order_with_its_dates_and_asks_no_model(letta, http, script):
    agent = letta.agents.create(model=script.handle)
    conversation = letta.conversations.create(agent_id=agent.id)
    said = [{"role": "User", "name": "Ada", "content": f"line {date}", "date": date} for date in SPELLINGS]
    answer = http.post(f"/v1/conversations/{conversation.id}/import", json={"messages": said})
    stored = http.get(f"/v1/conversations/{conversation.id}/messages?order=asc").json()
    stored = [message for message in stored if message["message_type"] == "user_message"]
    assert [message["id"] for message in stored] == answer.json()["message_ids"]
    assert {(message["date"], message["name"]) for message in stored} == {
        ("2023-05-18T13:56:00+00:00", "Ada")
    }
    wait_until(lambda: http.get(f"/v1/agents/{agent.id}/index").json()["pending"] == 0)
    assert script.requests == script.schema_requests() == []


@pytest.mark.parametrize(
    "fault", [{"date": "soon"}, {"date": "05/06/2023"}, {"role": "narrator"}, {"content": "x" * (3 << 20)}]
)
def test_one_bad_message_stores_nothing(http, memory, fault):
    good = {"role": "user", "content": "a quince"}
    answer = http.post(f"/v1/conversations/{memory.id}/import", json={"messages": [good, good | fault]})
    assert answer.status_code in (400, 413, 422)
    assert "messages.1" in answer.json()["detail"]
    assert memory.settle().texts("quince") == []


def test_pending_is_zero_only_once_everything_is_searchable(memory):
    ids = memory.bring(*(f"message number n{n} " + "and so on " * 20 for n in range(3000)))
    assert memory.index()["pending"] > 0
    assert memory.settle().search("n2999")[0]["message_id"] == ids[-1]
    assert memory.notice is None


def test_it_is_refused_during_a_run_and_while_a_call_waits(http, script, memory):
    def attempt():
        said = [{"role": "user", "content": "late"}]
        return http.post(f"/v1/conversations/{memory.id}/import", json={"messages": said})

    gate = threading.Event()
    script.then(lambda _: (gate.wait(60), Call("ring", {}))[1], Say("Done."))
    body = {"input": "Ring", "client_tools": [{"name": "ring"}], "streaming": True}
    with http.stream("POST", f"/v1/agents/{memory.id}/messages", json=body) as stream:
        wait_until(lambda: script.requests)
        during, pending = attempt(), memory.index()["pending"]
        gate.set()
        stream.read()
    after = attempt()
    assert (during.status_code, after.status_code, pending > 0) == (409, 409, True)
    assert "under way" in during.text
    assert "approval" in after.text
