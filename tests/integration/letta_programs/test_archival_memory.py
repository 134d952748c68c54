"""Archival memory: a beekeeper's log, which the program and the agent both write and search."""

from tests.support.model import Call, Say


def test_a_log_is_searched_by_tag_and_date(letta, script):
    keeper = letta.agents.create(
        model=script.handle, tools=["archival_memory_insert", "archival_memory_search"]
    )
    for text, tags, day in [
        ("The queen of hive one is marked blue.", ["north", "queens"], "2024-05-01"),
        ("The queen of hive two has gone.", ["north", "queens"], "2025-06-01"),
        ("The queen of hive nine lays well.", ["south", "queens"], "2025-06-02"),
    ]:
        letta.agents.passages.create(agent_id=keeper.id, text=text, tags=tags, created_at=f"{day}T12:00:00Z")
    search = {"query": "queen", "tags": ["north", "queens"], "tag_match_mode": "all"}
    script.then(
        Call("archival_memory_search", search | {"start_datetime": "2025-01-01T00:00:00"}),
        Call("archival_memory_insert", {"content": "Order a queen for hive two.", "tags": ["orders"]}),
        Say("Hive two needs one."),
    )

    letta.agents.messages.create(agent_id=keeper.id, input="Which northern hive needs help?")

    found = script.requests[1].last
    assert "hive two has gone" in found and "hive one" not in found and "hive nine" not in found
    [order] = letta.agents.passages.search(agent_id=keeper.id, query="queen", tags=["orders"]).results
    assert (order.content, order.tags) == ("Order a queen for hive two.", ["orders"])

    letta.agents.passages.delete(memory_id=order.id, agent_id=keeper.id)
    exported, after = [], None
    while page := letta.agents.passages.list(agent_id=keeper.id, after=after, limit=2, ascending=True):
        exported += page
        after = page[-1].id
    assert [passage.created_at.year for passage in exported] == [2024, 2025, 2025]


def test_what_one_agent_saves_in_a_shared_archive_another_finds(letta, model_server):
    writing, reading = model_server.script(), model_server.script()
    archive = letta.archives.create(name="Apiary", description="What all keepers know.")
    writer, reader = (letta.agents.create(model=script.handle) for script in (writing, reading))
    letta.agents.archives.attach(archive_id=archive.id, agent_id=writer.id, extra_query={"save": True})
    letta.agents.archives.attach(archive_id=archive.id, agent_id=reader.id)
    letta.archives.passages.create(archive_id=archive.id, text="Mites are counted in May.")
    writing.then(Call("archival_memory_insert", {"content": "Mites were found in hive four."}), Say("Saved."))
    reading.then(Call("archival_memory_search", {"query": "mites"}), Say("In hive four."))

    letta.agents.messages.create(agent_id=writer.id, input="Note what I found.")
    letta.agents.messages.create(agent_id=reader.id, input="Any pests?")

    assert "counted in May" in reading.requests[-1].last and "hive four" in reading.requests[-1].last
    assert len(letta.passages.search(query="mites", archive_id=archive.id)) == 2
