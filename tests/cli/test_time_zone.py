"""A new agent lives in its client's time zone, or else in the server's."""

import json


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
