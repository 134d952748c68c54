"""What a fork inherited stays in search, once, for as long as any conversation holds it."""

from tests.support.openai_client import Chat, client_for, user
from tests.support.search import Memory


def delete(memory, conversation):
    memory.http.delete(f"/v1/conversations/{conversation}").raise_for_status()
    memory.settle()


def holders(memory, word):
    return [hit["conversation_id"] for hit in memory.search(word, search_mode="fts")]


def test_deleting_a_conversation_leaves_its_forks_their_history(http):
    memory = Memory(http)
    source = memory.conversation()
    memory.bring("I keep bees.", conversation=source)
    first, second, third = (memory.post(f"/v1/conversations/{source}/fork")["id"] for _ in range(3))
    memory.bring("And a goat.", conversation=source)
    delete(memory, third)
    assert holders(memory, "bees") == [source]
    delete(memory, source)
    assert (holders(memory, "bees"), holders(memory, "goat")) == ([first], [])
    delete(memory, first)
    assert holders(memory, "bees") == [second]
    delete(memory, second)
    assert holders(memory, "bees") == []


def test_a_history_that_was_imported_twice_is_not_doubled(http):
    memory = Memory(http)
    twice = memory.conversation(), memory.conversation()
    for conversation in twice:
        memory.bring({"role": "user", "content": "Bees.", "date": "2023-05-08"}, conversation=conversation)
    delete(memory, twice[0])
    assert holders(memory, "bees") == [twice[1]]


def test_what_follows_an_edited_message_outlives_the_old_branch(stack, http, script):
    memory = Memory(http, model=script.handle)
    with client_for(stack) as client:
        chat = Chat(client, memory)
        for text in ("I keep bees.", "And a gaot.", "And hens."):
            chat.send(text)
        chat.messages[2] = user("And a goat.")
        chat.send("That is all.")
    [old] = holders(memory.settle(), "hens")
    delete(memory, old)
    assert holders(memory, "bees") == holders(memory, "hens") == holders(memory, "goat") != []
    assert holders(memory, "gaot") == []
