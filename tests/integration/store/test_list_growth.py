"""A page costs the same at any size. The cost is the number of steps that SQLite takes."""

import random
from types import SimpleNamespace

import pytest
from alembic import command, config
from sqlalchemy import create_engine, insert, select

from souveraine.domain.ids import new_id
from souveraine.store import open_store
from souveraine.store.agent import agents, holder_index, identities, shared_blocks
from souveraine.store.agent.agents import AgentFilter
from souveraine.store.agent.identities import Identity
from souveraine.store.agent.shared_blocks import SharedBlock
from souveraine.store.conversation import activity, conversations, runs, timeline
from souveraine.store.conversation.conversations import ConversationFilter
from souveraine.store.conversation.runs import RunFilter
from souveraine.store.conversation.timeline import TimelineFilter
from souveraine.store.db import schema
from souveraine.store.db.migrate import MIGRATIONS, upgrade
from souveraine.store.db.paging import Page
from souveraine.store.documents import folders, queue
from souveraine.store.documents.documents import documents
from tests.support import rows
from tests.support.stack import Stack

FEW = Page(2)


def add_documents(link, user, kinds, folder_count=1):
    """Each is a status and an attachment's digest. Returns their rows, oldest first."""
    homes = [folders.Folder(new_id("source"), user, f"books-{number}") for number in range(folder_count)]
    for folder in homes:
        folders.add(link, folder)
    same = dict.fromkeys(["name", "original_name", "kind", "remark", "forgotten"], "")
    same |= dict.fromkeys(["size", "parts", "parts_read", "revision", "claims", "tries"], 0)
    same |= {"was_sent": False, "has_original": True, "lease_until": 0, "updated_at": 0}
    made = [
        same
        | {"id": new_id("file"), "folder_id": homes[number % folder_count].id, "created_at": number}
        | {"status": status, "attachment": attachment}
        for number, (status, attachment) in enumerate(kinds)
    ]
    link.execute(insert(documents), made)
    return made


def filled(size):
    link = create_engine("sqlite://").connect()
    upgrade(link)
    quiet, user = rows.add_user(link), rows.add_user(link)
    rows.add_chats(link, rows.add_agent(link, quiet).id, 1)
    agent = rows.add_agent(link, user, "sought", folders=["source-1"])
    for number in range(size):
        rows.add_agent(link, user)
        identities.save(link, Identity(new_id("identity"), user, f"key-{number}", "Ada", "user"))
        shared_blocks.add(link, [SharedBlock(new_id("block"), user, "notes")])
    add_documents(link, user, [("pending", "")] * size)
    chats = rows.add_chats(link, agent.id, size)
    run = runs.list_runs(link, user, RunFilter(conversation_id=chats[size // 2]), FEW)[0]
    message = runs.output_of(link, run)[0].id
    return SimpleNamespace(link=link, quiet=quiet, user=user, agent=agent.id, run=run, message=message)


def of_runs(s, page=FEW, **wanted):
    return runs.list_runs(s.link, s.user, RunFilter(**wanted), page)


def of_chats(s, order, agent=None, page=FEW):
    return conversations.list_conversations(s.link, s.user, ConversationFilter(agent), order, page)


def of_messages(s, page=FEW, **span):
    return timeline.list_messages(s.link, TimelineFilter(s.user, **span), None, page)


LISTS = {
    "messages": of_messages,
    "messages from a cursor": lambda s: of_messages(s, Page(2, after=s.message)),
    "an agent's messages": lambda s: of_messages(s, agent_id=s.agent),
    "a run's messages": lambda s: of_messages(s, run=s.run),
    "rated steps": lambda s: not of_messages(s, reviewed=True),
    "a quiet user's messages": lambda s: timeline.list_messages(s.link, TimelineFilter(s.quiet), None, FEW),
    "a quiet user's runs": lambda s: runs.list_runs(s.link, s.quiet, RunFilter(), FEW),
    "runs": of_runs,
    "runs from a cursor": lambda s: of_runs(s, Page(2, before=s.run.id)),
    "an agent's runs": lambda s: of_runs(s, agent_ids=[s.agent]),
    "a conversation's runs": lambda s: of_runs(s, agent_ids=[s.agent], conversation_id=s.run.conversation_id),
    "active runs": lambda s: not of_runs(s, active=True),
    "an agent's active runs": lambda s: not of_runs(s, agent_ids=[s.agent], active=True),
    "the runs that a stream follows": lambda s: not activity.active_runs(s.link, s.agent),
    "conversations": lambda s: of_chats(s, "created_at"),
    "an agent's conversations": lambda s: of_chats(s, "created_at", s.agent),
    "its latest conversations": lambda s: of_chats(s, "last_message_at", s.agent),
    "the next of those": lambda s: of_chats(s, "last_message_at", s.agent, Page(2, s.run.conversation_id)),
    "waiting conversations": lambda s: not conversations.waiting_conversations(s.link, s.agent),
    "a folder's holders": lambda s: holder_index.holders_of(s.link, s.user, "source-1"),
    "the next documents to read": lambda s: queue.due(s.link),
    "agents by name": lambda s: agents.list_agents(s.link, s.user, AgentFilter("sought"), "created_at", FEW),
    "a block's agent": lambda s: shared_blocks.agents_with_id_prefix(s.link, s.user, s.agent[:24]),
    "the homes of blocks": lambda s: shared_blocks.next_homes(s.link, s.user, None, 2, downwards=True),
    "identities": lambda s: identities.of_user(s.link, s.user, {}, FEW),
    "identities by key": lambda s: identities.of_user(s.link, s.user, {"identifier_key": "key-0"}, FEW),
}


@pytest.fixture(scope="module")
def stores():
    made = [filled(100), filled(300)]
    yield made
    for each in made:
        each.link.close()


def steps(store, work):
    taken, driver = [], store.link.connection.driver_connection
    driver.set_progress_handler(lambda: taken.append(1), 1)
    assert work(store)
    driver.set_progress_handler(None, 1)
    return len(taken)


@pytest.mark.parametrize("name", LISTS)
def test_a_page_costs_the_same_in_a_larger_store(stores, name):
    small, large = (steps(store, LISTS[name]) for store in stores)
    assert large <= 1.2 * small


def test_pages_across_agents_are_whole_for_busy_and_quiet_users(tmp_path):
    def check(link):
        busy, quiet = (rows.add_agent(link, rows.add_user(link)) for _ in range(2))
        for agent in random.Random(0).choices([busy, quiet], [30, 1], k=150) + [quiet] * 3:
            rows.add_chats(link, agent.id, 1)
        for agent in (busy, quiet):
            own = select(schema.runs.c.id).where(schema.runs.c.agent_id == agent.id)
            wanted = link.scalars(own.order_by(schema.runs.c.created_at, schema.runs.c.id)).all()

            def ids(page, user_id=agent.user_id):
                return [run.id for run in runs.list_runs(link, user_id, RunFilter(), page)]

            for descending in (False, True):
                order = wanted[::-1] if descending else wanted
                assert ids(Page(2, descending=descending, offset=1)) == order[1:3]
                for at, cursor in list(enumerate(order))[:: len(order) // 15 + 1]:
                    assert ids(Page(1, after=cursor, descending=descending)) == order[at + 1 : at + 2]
                    assert ids(Page(2, before=cursor, descending=descending)) == order[:at][-2:]

    with open_store(Stack(tmp_path).settings()) as store:
        store.write_now(check)


def test_each_users_oldest_waiting_document_and_attachment_are_due(tmp_path):
    def check(link):
        chance, lines = random.Random(0), []
        waiting = ["pending", "parsing", "embedding", "deleted"]
        for folder_count in (1, 3, 5):
            statuses = chance.choices([*waiting, "completed", "error"], k=20)
            kinds = [(status, chance.choice(["", "", "a", "b"])) for status in statuses]
            made = add_documents(link, rows.add_user(link), kinds, folder_count)
            for attached in (False, True):
                own = [row for row in made if bool(row["attachment"]) == attached]
                lines.append([row["id"] for row in own if row["status"] in waiting])
        while lines := list(filter(None, lines)):
            firsts = {line.pop(0) for line in lines}
            assert {document.id for document in queue.due(link)} == firsts
            assert all(queue.claim(link, document_id, 3600) for document_id in firsts)
        assert not queue.due(link)

    with open_store(Stack(tmp_path).settings()) as store:
        store.write_now(check)


def test_an_upgrade_finds_what_agents_held_before():
    with create_engine("sqlite://").begin() as link:
        alembic = config.Config(attributes={"connection": link})
        alembic.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(alembic, "0031")
        held = {"folders": ["source-1"], "archives": ["archive-1"], "shared_blocks": {"notes": "block-1"}}
        same = {"user_id": (user := rows.add_user(link)), "name": "Old", "public_key": ""}
        same |= dict.fromkeys(["shard", "counter", "created_at", "updated_at"], 0)
        link.execute(
            insert(schema.agents), [same | {"id": "a", "config": held}, same | {"id": "b", "config": {}}]
        )
        upgrade(link)
        ids = ["source-1", "archive-1", "block-1"]
        assert holder_index.holders_by_id(link, user, ids) == {each: ["a"] for each in ids}
        assert not holder_index.holders_by_id(link, "another", ids)
