"""The viewport's files, and the routes that it needs, without a browser."""

import pytest

from tests.support.aster import review
from tests.support.passes import agent_with, say
from tests.support.waiting import wait_until

PROXIED = {"X-Forwarded-For": "192.0.2.1"}


def test_the_files_need_no_key_while_the_api_does(http):
    page = http.get("/", headers=PROXIED)
    assert page.headers["content-type"].startswith("text/html")
    policy = page.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy and "http" not in policy
    assert http.get("/v1/caller", headers=PROXIED).status_code == 401


def test_a_file_is_compressed_and_not_sent_twice(http):
    packed = http.get("/viewport/app.js")
    plain = http.get("/viewport/app.js", headers={"Accept-Encoding": "identity"})
    assert packed.headers["content-encoding"] == "gzip" and "content-encoding" not in plain.headers
    assert packed.content == plain.content
    again = http.get("/viewport/app.js", headers={"If-None-Match": packed.headers["etag"]})
    assert (again.status_code, again.content) == (304, b"")


@pytest.mark.parametrize("name", ["missing.js", "lib", "%2e%2e/door.py", "%2e%2e/v1/agents", "a%00b"])
def test_nothing_else_is_served_without_a_key(http, name):
    assert http.get(f"/viewport/{name}", headers=PROXIED).status_code == 404


def test_the_caller_is_told_who_they_are(stack, http):
    assert http.get("/v1/caller").json() == {"user": "owner", "operator": False}
    assert stack.operator().get("/v1/caller").json() == {"user": "owner", "operator": True}


def test_past_notices_are_listed_in_order(letta, http, script):
    agent = agent_with(letta, script, n1_enabled=True)
    url = f"/v1/agents/{agent.id}/notices"
    for count, thought in enumerate(["Check the oven", "Water the ferns"], 1):
        script.on_schema("n1", review(alerts=[{"text": thought, "priority": "high"}]))
        say(letta, agent, "I am going out.")
        wait_until(lambda count=count: len(http.get(url).json()) == count)
    first, second = http.get(url).json()
    assert (first["content"], second["content"]) == ("Check the oven", "Water the ferns")
    assert http.get(url, params={"after": first["id"]}).json() == [second]
    assert http.get(url, headers={"X-Souveraine-Bandwidth": "minimal"}).json() == []
