def test_one_secret_is_set_or_deleted_without_touching_the_others(http, letta, script):
    assert http.get("/v1/tool-support").json() == {
        "sandbox": True,
        "sandbox_problem": None,
        "web_search": False,
    }
    source = "def read_three():\n    return [os.environ.get(name) for name in 'ABC']"
    tool = letta.tools.upsert(source_code=source, description="Reads")
    agent = letta.agents.create(model=script.handle, tool_ids=[tool.id], secrets={"A": "kept", "B": "gone"})
    route = f"/v1/agents/{agent.id}/secrets"
    assert "canary" not in http.put(f"{route}/C", json={"value": "canary"}).raise_for_status().text
    assert [secret["key"] for secret in http.delete(f"{route}/B").json()] == ["A", "C"]
    refused = http.put(f"{route}/no name", json={"value": "canary"})
    assert refused.status_code == 422 and "canary" not in refused.text
    assert letta.agents.tools.run("read_three", agent_id=agent.id).func_return == ["kept", None, "canary"]
