"""A new agent lives in its client's time zone, or else in the server's."""

import json

import pytest

from souveraine.domain.times import parse_zone
from souveraine.store.agent.agents import AgentConfig
from tests.support.agent_files import agent_entry, agent_file, imported


def test_the_zone_is_the_one_named_or_the_terminals_or_the_servers(new_stack, tmp_path):
    stack = new_stack(TZ="America/Lima")

    def created(*options):
        return json.loads(stack.cli("agents", "create", "--json", *options).stdout)

    stack.env["TZ"] = "Asia/Tokyo"
    stack.cli("chat", "--message", "Hello")
    with stack.letta() as letta:
        assert [agent.timezone for agent in letta.agents.list()] == ["Asia/Tokyo"]
        assert letta.agents.create().timezone == "America/Lima"
    assert created("Ani")["timezone"] == "Asia/Tokyo"
    (file := tmp_path / "agent.yaml").write_text("timezone: europe/paris\n")
    assert created("--file", file)["timezone"] == "Europe/Paris"
    assert created("--file", file, "--timezone", "Africa/Accra")["timezone"] == "Africa/Accra"

    assert "Europe/Oslo" in stack.cli("agents", "timezone", "Ani", "Europe/Oslo").stdout
    assert "no time zone 'Oslo'" in stack.cli("agents", "timezone", "Ani", "Oslo").stderr
    assert "Europe/Oslo" in stack.cli("agents", "show", "Ani").stdout


@pytest.mark.parametrize(
    ("tz", "zone"),
    [("JST-9", "Etc/GMT-9"), ("<-03>3", "Etc/GMT+3"), (":Asia/Tokyo", "Asia/Tokyo"), ("UTC0", "UTC")]
    + [(tz, None) for tz in ("IST-5:30", "CET-1CEST,M3.5.0,M10.5.0/3", "Asia/Tokio")],
)
def test_a_terminals_tz_gives_its_zone_or_a_notice(stack, monkeypatch, tz, zone):
    monkeypatch.setitem(stack.env, "TZ", tz)
    made = stack.cli("agents", "create", "--json")
    if zone:
        assert (json.loads(made.stdout)["timezone"], made.stderr) == (zone, "")
    else:
        assert made.returncode == 0 and tz in made.stderr and "--timezone" in made.stderr


def test_an_agents_zone_is_read_as_a_schedules_is(http, agent):
    url = f"/v1/agents/{agent.id}"
    assert http.patch(url, json={"timezone": "asia/tokyo"}).json().get("timezone") == "Asia/Tokyo"
    for name in ("localtime", "posixrules", "Tokyo"):
        assert f"no time zone '{name}'" in http.patch(url, json={"timezone": name}).text


@pytest.mark.parametrize("stored", ["localtime", "posixrules", "posix/Asia/Tokyo"])
def test_a_zone_that_was_accepted_earlier_still_opens(letta, stored):
    zone = AgentConfig.model_validate({"timezone": stored}).timezone
    assert str(parse_zone(zone)) == zone != stored
    (agent_id,) = imported(letta, agent_file(agent_entry("old", timezone=stored))).agent_ids
    assert parse_zone(letta.agents.retrieve(agent_id).timezone)
