"""Embedders that are configured, changed and broken."""

from contextlib import closing

from tests.support.embedding_server import EmbeddingServer
from tests.support.model import Call, Say
from tests.support.search import Memory
from tests.support.waiting import wait_until


def test_an_endpoint_that_changes_fails_and_hangs(new_stack, script):
    with closing(EmbeddingServer()) as server:
        stack = new_stack(
            SOUVERAINE_MEMFS__EMBEDDING="tiny",
            SOUVERAINE_MEMFS__EMBEDDING_URL=server.url,
            SOUVERAINE_MEMFS__EMBEDDING_API_KEY="sesame",
        )
        memory = Memory(stack.http(), model=script.handle, embedding="openai/text-embedding-3-small")
        memory.bring("cat", "car", "teapot")
        script.then(Call("archival_memory_insert", {"content": "car"}), Say("Kept."))
        script.then(Call("archival_memory_search", {"query": "automobile"}), Say("Found."))
        memory.say("Keep it")
        memory.settle().say("Find it")
        assert script.requests[-1].last.endswith("] car")
        assert set(server.requests) == {("/v1/embeddings", "Bearer sesame", "tiny")}

        # Neither change shows in the model's name, and the second keeps the dimension.
        for dimensions, weights in ((16, "first"), (8, "first"), (8, "second")):
            assert memory.settle().texts("feline", search_mode="vector")[0] == "cat"
            assert memory.notice is None
            server.dimensions, server.weights = dimensions, weights
            assert memory.texts("teapot")[0] == "teapot"
            assert "changed" in memory.notice
        before = memory.settle().search("feline")
        assert before[0]["content"] == "cat"
        memory.post(f"/v1/agents/{memory.id}/index/rebuild")
        assert memory.settle().search("feline") == before

        server.status = 500
        memory.bring("kettle")
        assert memory.settle().texts("kettle") == ["kettle"]
        assert "answered 500" in memory.notice
        assert (memory.index()["embedder"]["state"], memory.index()["unembedded"]) == ("unavailable", 1)
        script.then(Call("conversation_search", {"query": "kettle"}), Say("Found."))
        memory.say("Look")
        assert script.requests[-1].last.startswith("Keywords only")

        # What a crash leaves undone is found without another write.
        stack.kill("memfs")
        server.status = 200
        wait_until(lambda: memory.index()["unembedded"] == 0, 60)

        server.answering.clear()
        assert memory.say("Where is the teapot?")["stop_reason"]["stop_reason"] == "end_turn"
        server.answering.set()
