import contextlib
import socket

import httpx
import pytest

from tests.support.chat import transcript
from tests.support.keys import new_key
from tests.support.waiting import wait_until

JSON = {"Content-Type": "application/json"}


@contextlib.contextmanager
def begun(url, key, head, body=b""):
    """A request that is sent only in part."""
    with socket.create_connection(("127.0.0.1", httpx.URL(url).port), 60) as connection:
        start = f"POST /v1/agents HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\n{head}"
        connection.sendall(start.encode() + body)
        yield connection


@pytest.mark.parametrize(
    ("head", "body", "status"),
    [
        ("Content-Length: 9000000000\r\n\r\n", b"", b"413"),
        ("Transfer-Encoding: chunked\r\n\r\n", b"fffffff\r\n" + b" " * (2**20 + 1), b"413"),
        ("X-Endless: ", b"a" * 2**16, b"400"),
    ],
    ids=["declared", "chunked", "head"],
)
def test_too_much_is_refused_before_it_has_all_arrived(tight, key, head, body, status):
    with begun(tight, key, head, body) as connection:
        assert connection.recv(4096).split()[1] == status


def test_a_refused_body_names_the_setting_and_uploads_have_their_own_limit(http, tight, agent):
    refused = http.post(f"{tight}/v1/agents", json={"description": "x" * 2**20})
    assert refused.status_code == 413 and "limits.max_body_mb" in refused.json()["detail"]
    file = http.get(f"/v1/agents/{agent.id}/export").content + b" " * 2**21
    assert http.post(f"{tight}/v1/agents/import", files={"file": file}).status_code == 200


def test_the_defaults_admit_fifty_megabytes_but_not_a_swarm_of_values(http, agent):
    path = f"/v1/conversations/{agent.id}/import"
    padded = b'{"messages": [{"role": "user", "content": "Hi"}]}' + b" " * 50_000_000
    assert len(http.post(path, content=padded, headers=JSON).json()["message_ids"]) == 1
    refused = http.post(path, content=b'{"messages": [' + b"{}," * 1_500_000 + b"{}]}", headers=JSON)
    assert refused.status_code == 422 and "commas" in refused.json()["detail"]


def test_one_users_unfinished_bodies_are_bounded_together(stack, tight):
    def status(key):
        body = b"{}" + b" " * 500_000
        return stack.http(key).post(f"{tight}/v1/agents/x/messages", content=body, headers=JSON).status_code

    def hold_another():
        part = ("Content-Length: 1040000\r\n\r\n", b" " * 800_000)
        held.enter_context(begun(tight, new_key(stack, "hoarder"), *part))

    def is_full():
        # A held request that is still being read can get the probe's refusal, so each try adds one.
        hold_another()
        return status(new_key(stack, "hoarder")) == 429

    with contextlib.ExitStack() as held:
        for _ in range(4):
            hold_another()
        wait_until(is_full)
        assert status(new_key(stack, "bystander")) == 404
    wait_until(lambda: status(new_key(stack, "hoarder")) == 404)


def test_a_send_past_the_limit_on_streams_is_refused_before_it_is_stored(http, letta, tight, agent):
    path = f"{tight}/v1/agents/{agent.id}"
    with http.stream("GET", f"{path}/events"), http.stream("GET", f"{path}/events"):
        refused = http.post(f"{path}/messages/stream", json={"input": "Hi"})
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert http.get(path).status_code == 200
    assert transcript(letta, agent) == []
    wait_until(lambda: http.post(f"{path}/messages", json={"input": "Hi"}).status_code == 200)


def first_refusal(client, url):
    return next(answer for _ in range(2000) if (answer := client.get(url)).status_code == 429)


def test_a_key_past_its_rate_is_told_when_to_come_back(stack, http, tight):
    refused = first_refusal(http, f"{tight}/v1/agents/count")
    assert 1 <= int(refused.headers["retry-after"]) <= 10 and "x-should-retry" not in refused.headers
    assert stack.http(new_key(stack, "bystander")).get(f"{tight}/v1/agents/count").status_code == 200


def test_a_flood_without_a_key_does_not_lock_out_keys_at_the_same_address(stack, key, tight):
    def client(key):
        return stack.http(key, transport=httpx.HTTPTransport(local_address="127.0.0.2", verify=False))

    assert "retry-after" in first_refusal(client("wrong"), f"{tight}/v1/agents").headers
    assert client(key).get(f"{tight}/v1/health").status_code == 200
    assert client(key).get(f"{tight}/v1/agents").status_code == 200
