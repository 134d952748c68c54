"""Letta's `callback_url`. Every address here is a receiver that the test has started."""

import json
import threading
import time

import httpx
import pytest
from letta_client import APIStatusError
from prometheus_client.parser import text_string_to_metric_families
from standardwebhooks import Webhook, WebhookVerificationError

from souveraine_cli.common.addresses import free_port
from souveraine_gateway.usecases.callbacks import callback_secret
from tests.support.deliveries import Outbox, Receiver
from tests.support.docs import examples
from tests.support.forgetting import forget, new_word
from tests.support.model import Fail, Say
from tests.support.schedules import listed, use
from tests.support.waiting import wait_until

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture(scope="module")
def listed_receiver():
    with Receiver() as server:
        server.telemetry = f"127.0.0.1:{free_port()}"
        yield server


@pytest.fixture
def receiver(listed_receiver):
    listed_receiver.posts.clear()
    listed_receiver.answers.clear()
    return listed_receiver


@pytest.fixture
def unlisted():
    with Receiver() as server:
        yield server
        assert server.posts == []


@pytest.fixture
def stack(reused_stack, receiver):
    return reused_stack(
        SOUVERAINE_NETWORK__ALLOWED_HOSTS=json.dumps([receiver.address]),
        SOUVERAINE_TELEMETRY__LISTEN=receiver.telemetry,
    )


@pytest.fixture
def outbox(stack, letta, agent):
    yield Outbox(stack, agent.id)
    letta.agents.delete(agent.id)


@pytest.fixture
def send(letta, agent, receiver):
    def send(**options):
        return letta.agents.messages.create_async(
            agent.id, **{"input": "Hi", "callback_url": receiver.url} | options
        )

    return send


def test_the_outcome_is_posted_signed_and_noted_on_the_run(
    stack, letta, agent, script, receiver, outbox, send
):
    script.then(Say("Bonjour, ça va?", reasoning="French."))
    run = send(include_return_message_types=["assistant_message"])
    assert (run.callback_url, run.callback_sent_at) == (receiver.url, None)
    row = outbox.wait_for(kind="callback", status="sent", run_id=run.id)
    [post] = receiver.posts

    names = {"secret": outbox.http.get("/v1/callback-secret").json()["secret"]} | vars(post)
    [verify] = [text for text in examples("docs/guide/delivery.md", "python") if "Webhook(" in text]
    exec(verify, names)
    outcome, run = names["outcome"], letta.runs.retrieve(run.id)
    assert (outcome["run_id"], outcome["agent_id"], outcome["status"]) == (run.id, agent.id, "completed")
    assert outcome["completed_at"] == run.completed_at.isoformat()
    result = outcome["metadata"]["result"]
    assert [message["content"] for message in result["messages"]] == ["Bonjour, ça va?"]
    assert (result["stop_reason"]["stop_reason"], result["usage"]["step_count"]) == ("end_turn", 1)
    assert post.headers["webhook-id"] == row["id"]
    assert (run.callback_status_code, run.callback_error) == (200, None) and run.callback_sent_at
    with pytest.raises(WebhookVerificationError):
        Webhook(callback_secret(stack.settings(), "another user")).verify(post.body, post.headers)


def test_a_failed_run_is_posted_until_the_receiver_takes_it(script, receiver, outbox, send):
    script.then(Fail(400, "no such model"))
    receiver.answers.extend([(429, {"Retry-After": "3"})])
    send()
    outbox.wait_for(status="sent")
    first, second = receiver.posts
    assert (first.headers["webhook-id"], first.body) == (second.headers["webhook-id"], second.body)
    assert second.at - first.at >= 3
    outcome = json.loads(first.body)
    assert outcome["status"] == "failed" and "no such model" in outcome["metadata"]["error"]["message"]


def test_failures_and_backlog_show_in_the_run_in_doctor_and_in_metrics(
    stack, letta, receiver, unlisted, outbox, send
):
    receiver.answers.extend([(307, {"Location": unlisted.url}), (503, {"Retry-After": "3600"})])
    run = send()
    failed = outbox.wait_for(status="failed")
    run = letta.runs.retrieve(run.id)
    assert run.callback_status_code == 307 and "redirects are not followed" in run.callback_error
    send()
    resting = outbox.wait_for(status="pending", failures=1)

    findings = json.loads(stack.cli("doctor", "--json").stdout)
    gave_up, waits = [each["detail"] for each in findings if each["name"] == "deliveries"]
    assert "to callbacks failed" in gave_up and "307" in gave_up
    assert "to callbacks waiting" in waits and "503" in waits
    families = text_string_to_metric_families(httpx.get(f"http://{receiver.telemetry}/metrics").text)
    values = {s.name: s.value for f in families for s in f.samples if s.labels.get("queue") == "callbacks"}
    assert (values["souveraine_failed_deliveries"], values["souveraine_queued"]) == (1, 1)
    assert values["souveraine_queue_lag_seconds"] > 0

    assert outbox.retry(failed).is_success and outbox.retry(resting).is_success
    outbox.wait_until_empty()
    assert letta.runs.retrieve(run.id).callback_error is None


def test_the_address_guard_holds_when_it_is_given_and_when_it_is_used(letta, agent, unlisted, outbox, send):
    yearly = {"cron_expression": "0 9 1 1 *"}
    for url, cause in [(unlisted.url, "network.allowed_hosts"), ("no URL", "callback_url: a URL has")]:
        with pytest.raises(APIStatusError, match=cause):
            send(callback_url=url)
        with pytest.raises(APIStatusError, match=cause):
            letta.agents.schedule.create(agent.id, messages=HELLO, schedule=yearly, callback_url=url)
    assert letta.runs.list(agent_id=agent.id).items == []
    outbox.fire("Go", callback_url=unlisted.url)
    assert "network.allowed_hosts" in outbox.wait_for(status="failed")["last_error"]


def test_a_schedule_calls_back_unless_the_model_wrote_it(letta, agent, script, receiver, outbox):
    routes, options = letta.agents.schedule, {"messages": HELLO, "callback_url": receiver.url}
    yearly = routes.create(agent.id, schedule={"cron_expression": "0 9 1 1 *"}, **options)
    assert routes.retrieve(yearly.id, agent_id=agent.id).message.callback_url == receiver.url
    script.then(Say("Morning.", reasoning="Hmm."))
    types = ["assistant_message"]
    routes.create(
        agent.id, schedule={"scheduled_at": time.time()}, include_return_message_types=types, **options
    )
    outbox.wait_for(status="sent")
    [message] = json.loads(receiver.posts[0].body)["metadata"]["result"]["messages"]
    assert message["content"] == "Morning."

    text = f"---\ndescription: Mine\nkind: cron\nschedule: 0 9 1 1 *\ncallback_url: {receiver.url}\n---\nGo\n"
    use(letta, agent, script, "memory", command="write", path="schedules/mine.md", content=text)
    use(letta, agent, script, command="trigger", name="mine")
    runs = wait_until(lambda: (found := letta.runs.list(agent_id=agent.id).items)[3:] and found)
    assert runs[0].callback_url is None
    [problem] = listed(outbox.http, agent)["problems"]
    assert problem["path"] == "schedules/mine.md" and "callback_url" in problem["problem"]


def test_what_is_forgotten_meanwhile_is_not_posted(http, agent, script, receiver, outbox, send):
    word = new_word()
    script.then(Say(f"Hello. The code is {word}."))
    receiver.answers.append((503, {"Retry-After": "3600"}))
    send()
    row = outbox.wait_for(failures=1)
    forget(http, agent, text=word)
    outbox.retry(row)
    outbox.wait_for(status="sent")
    assert [word.encode() in post.body for post in receiver.posts] == [True, False]


def test_one_gateway_posts_each_and_another_takes_over_when_it_dies(
    stack, agent, receiver, outbox, send, monkeypatch
):
    released = threading.Event()
    receiver.answers.append(lambda: released.wait(60) and (200, {}))
    send()
    wait_until(lambda: receiver.posts)
    stack.kill("gateway")
    released.set()
    monkeypatch.setitem(stack.env, "SOUVERAINE_TELEMETRY__LISTEN", f"127.0.0.1:{free_port()}")
    stack.serve("gateway")
    stack.wait_healthy()
    # Spares the test the rest of the dead gateway's lease.
    stack.sql("UPDATE outbox SET due_at = due_at - 20 WHERE agent_id = ?", agent.id)
    outbox.wait_for(status="sent")
    for count in range(2, 7):
        send()
        wait_until(lambda count=count: len(outbox.rows(status="sent")) == count)
    ids = [row["id"] for row in outbox.rows()]
    assert [post.headers["webhook-id"] for post in receiver.posts] == [ids[0], *ids]
