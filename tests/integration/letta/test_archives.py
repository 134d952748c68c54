import uuid

import letta_client
import pytest

from tests.support.chat import say
from tests.support.model import Call
from tests.support.soul import ANYTHING, put, rule


def day(number):
    return f"2026-01-{number:02}T00:00:00Z"


def texts(letta, agent, **options):
    return [passage.text for passage in letta.agents.passages.list(agent.id, **options)]


@pytest.fixture
def archive(letta):
    return letta.archives.create(name="handbook")


def test_holders_list_search_and_recall_an_archive_and_others_do_not(letta, script, agent, archive):
    stranger, other = letta.agents.create(model=script.handle), letta.archives.create(name="private")
    passage = letta.archives.passages.create(archive.id, text="The zeppelin hangar code is 4471.")
    letta.archives.passages.create(other.id, text="The zeppelin hangar hides a safe.")
    letta.agents.archives.attach(archive.id, agent_id=agent.id)

    def found(holder):
        return [hit.id for hit in letta.agents.passages.search(holder.id, query="zeppelin hangar").results]

    assert (found(agent), found(stranger)) == ([passage.id], [])
    [hit] = letta.passages.search(query="zeppelin", archive_id=archive.id)
    assert (hit.passage.id, hit.passage.archive_id) == (passage.id, archive.id)

    script.then(Call("archival_memory_search", {"query": "zeppelin"}))
    say(letta, agent, "What is the zeppelin hangar code?")
    recalled, searched = (request.last for request in script.requests)
    assert "4471" in recalled and "4471" in searched and "safe" not in recalled + searched

    letta.agents.archives.detach(archive.id, agent_id=agent.id)
    assert (found(agent), texts(letta, agent)) == ([], [])


def test_pages_run_through_the_agents_passages_and_its_archives(letta, agent, archive):
    letta.agents.archives.attach(archive.id, agent_id=agent.id)
    letta.archives.passages.create_many(
        archive.id, passages=[{"text": str(n), "created_at": day(n)} for n in (2, 3, 5)]
    )
    for number in (1, 4):
        letta.agents.passages.create(agent.id, text=str(number), created_at=day(number))
    ids = [passage.id for passage in letta.agents.passages.list(agent.id)]
    assert texts(letta, agent) == list("12345")
    assert texts(letta, agent, after=ids[0], limit=3) == list("234")
    assert texts(letta, agent, after=ids[2], ascending=False) == list("21")
    assert texts(letta, agent, before=ids[4], limit=2) == list("34")
    assert texts(letta, agent, after=ids[0], before=ids[2]) == ["2"]

    letta.agents.passages.delete(ids[1], agent_id=agent.id)
    assert texts(letta, agent, after=ids[1]) == list("345")
    with pytest.raises(letta_client.NotFoundError):
        texts(letta, agent, after="passage-unknown")


def test_a_batch_keeps_its_order(letta, agent, archive):
    letta.agents.archives.attach(archive.id, agent_id=agent.id)
    given = [str(number) for number in range(30)]
    letta.archives.passages.create_many(archive.id, passages=[{"text": text} for text in given])
    assert texts(letta, agent) == given


def test_deleting_an_archive_takes_it_from_its_holders_and_the_index(letta, agent, archive):
    letta.agents.archives.attach(archive.id, agent_id=agent.id)
    word = uuid.uuid4().hex  # The search covers every test's agents.
    letta.archives.passages.create(archive.id, text=f"The code is {word}.")
    assert letta.passages.search(query=word)
    letta.archives.delete(archive.id)
    assert not letta.passages.search(query=word)
    assert (texts(letta, agent), list(letta.archives.list(agent_id=agent.id))) == ([], [])
    with pytest.raises(letta_client.NotFoundError):
        letta.archives.passages.create(archive.id, text="Too late.")


def test_another_user_cannot_reach_an_archive(stack, letta, archive):
    other = stack.letta(stack.secret, default_headers={"X-Souveraine-User": "archive-stranger"})
    theirs = other.agents.create()
    assert list(other.archives.list()) == []
    for attempt in (
        lambda: other.archives.retrieve(archive.id),
        lambda: other.agents.archives.attach(archive.id, agent_id=theirs.id),
        lambda: other.passages.search(query="x", archive_id=archive.id),
    ):
        with pytest.raises(letta_client.NotFoundError):
            attempt()


def test_new_passages_go_to_an_archive_only_if_it_was_attached_for_that(letta, agent, archive):
    second = letta.archives.create(name="second")

    def saved_in(holder_id=agent.id):
        return letta.agents.passages.create(holder_id, text="A note.")[0].archive_id

    def attach(held, **query):
        letta.agents.archives.attach(held.id, agent_id=agent.id, extra_query=query)
        return saved_in()

    assert attach(archive) is None
    assert [attach(archive, save=True), attach(second), attach(archive)] == [archive.id] * 3
    assert attach(second, save=True) == second.id
    [copy] = letta.agents.import_file(file=letta.agents.export_file(agent.id).encode()).agent_ids
    assert saved_in(copy) == second.id
    letta.archives.delete(second.id)
    assert [saved_in(), saved_in(copy), attach(archive)] == [None] * 3
    assert [attach(archive, save=True), attach(archive, save=False)] == [archive.id, None]


def test_a_custom_tool_saves_to_the_archive_and_deletes_from_it(letta, script, archive):
    source = """
def keep_one_note():
    kept, dropped = (client.agents.passages.create(agent_id, text=text)[0] for text in ("Kept", "Dropped"))
    client.agents.passages.delete(dropped.id, agent_id=agent_id)
"""
    agent = letta.agents.create(model=script.handle, tool_ids=[letta.tools.upsert(source_code=source).id])
    letta.agents.archives.attach(archive.id, agent_id=agent.id, extra_query={"save": True})
    assert letta.agents.tools.run("keep_one_note", agent_id=agent.id).status == "success"
    assert [(p.text, p.archive_id) for p in letta.agents.passages.list(agent.id)] == [("Kept", archive.id)]


def test_a_constitution_can_keep_an_agent_from_saving_to_an_archive(stack, letta, agent, archive):
    letta.agents.archives.attach(archive.id, agent_id=agent.id, extra_query={"save": True})
    put(stack, agent, ANYTHING, rule("deny", "write:memory/archive/shared/*"))
    saving = letta.agents.tools.run("archival_memory_insert", agent_id=agent.id, args={"content": "A note."})
    assert (saving.status, texts(letta, agent)) == ("error", [])
    assert "archive/shared" in saving.func_return
