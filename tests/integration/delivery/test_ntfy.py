"""Notifications through a real ntfy."""

import pytest

from tests.support.deliveries import Outbox, Receiver
from tests.support.model import Call, Say
from tests.support.ntfy import NtfyServer
from tests.support.waiting import wait_until


@pytest.fixture
def outbox(stack, letta, agent):
    yield Outbox(stack, agent.id)
    letta.agents.delete(agent.id)


def test_reminders_long_texts_and_approval_requests_arrive(letta, agent, script, outbox):
    long = "\n".join(['"я" 🙂 \\'] * 900)
    letta.agents.tools.update_approval("memory", agent_id=agent.id, body_requires_approval=True)
    script.then(Say("**Tea** is [ready](https://example.com/tea)."), Say(f"```\n{long}\n```"))
    script.then(Call("memory", {"command": "ls"}))
    with NtfyServer() as ntfy:
        outbox.add_channel(kind="ntfy", topic="home", api_url=ntfy.url)
        for count in (1, 2, 3):
            outbox.fire("Go")
            wait_until(lambda count=count: len(outbox.rows(status="sent")) == count)
        first, *parts, approval = ntfy.messages("home")
    assert first["message"] == "Tea is ready (https://example.com/tea)."
    assert first["sequence_id"] == f"{outbox.rows()[0]['id']}-0"
    assert len(parts) > 1 and "\n".join(part["message"] for part in parts).split() == long.split()
    assert approval["message"].startswith("May I run this?") and "/approve" not in approval["message"]


def test_an_outage_and_a_rate_limit_lose_nothing(script, outbox):
    paragraphs = [letter * 3000 for letter in "abcde"]
    script.then(Say("\n\n".join(paragraphs)))
    with NtfyServer(visitor_request_limit_burst=3, visitor_request_limit_replenish="2s") as ntfy:
        channel = outbox.add_channel(kind="ntfy", topic="home", api_url=ntfy.url)

        def health():
            return outbox.http.get(f"{outbox.path}/channels/{channel['id']}").json()["last_error"]

        ntfy.stop()
        outbox.fire("Go")
        assert "cannot be reached" in wait_until(health)
        ntfy.start()
        wait_until(lambda: "limit" in (health() or ""))
        outbox.wait_for(status="sent")
        wait_until(lambda: health() is None)
        ntfy.stop()  # Which resets its limit, so that the topic can be read.
        assert ntfy.start().texts("home") == paragraphs


def test_tokens_and_passwords(outbox):
    with NtfyServer(guarded=True) as ntfy, Receiver() as other:
        token = ntfy.add_writer("ada", "open sesame", "ada-*")
        for body, cause in [
            ({"token": "tk_" + "a" * 29}, "does not accept the token"),
            ({}, "write to the topic"),
            ({"token": token, "topic": "bob"}, "write to the topic"),
            ({"api_url": other.url}, "not as ntfy does"),
        ]:
            body = {"kind": "ntfy", "topic": "ada-1", "api_url": ntfy.url} | body
            refused = outbox.http.post(f"{outbox.path}/channels", json=body)
            assert refused.is_error and cause in refused.json()["detail"]
        for topic, secret in [("ada-1", token), ("ada-2", "ada:open sesame")]:
            outbox.add_channel(kind="ntfy", topic=topic, token=secret, api_url=ntfy.url)
        outbox.fire("Go")
        wait_until(lambda: len(outbox.rows(status="sent")) == 2)
        assert [ntfy.texts(topic) for topic in ("ada-1", "ada-2", "bob")] == [["OK."], ["OK."], []]
