"""An agent's facts as the API lists them, and scripted answers that name things by their numbers."""

import asyncio
import re

from souveraine.core.backend import connect
from souveraine.store.agent.agents import get_agent
from souveraine.store.background.fact_jobs import queue_tidy_up
from souveraine.v1.memfs_pb2 import ACTOR_SERVER, Change, Frontmatter
from tests.support.model import Json
from tests.support.passes import settle


def listed(http, agent, status=None):
    wanted = {"status": status} if status else {}
    return http.get(f"/v1/agents/{agent.id}/facts", params=wanted).raise_for_status().json()


def texts(http, agent, status):
    """Those that a pass saved."""
    return [fact["text"] for fact in listed(http, agent, status) if fact["importance"]]


def numbered_messages(request):
    """The messages or statements that an answer may name."""
    return {int(n): text for n, text in re.findall(r"^\[(\d+)\] [^)]*\):? (.*)", request.last, re.M)}


def numbered_facts(request):
    return {int(n): text for n, text in re.findall(r"^(\d+)\. (?:\[.*?\] )?(.*)", request.last, re.M)}


def number_of(words, numbered):
    return next((number for number, text in numbered.items() if words in text), None)


def statements(request, found):
    """`found` maps each statement to words of its message. One whose message has no number is left out."""
    named = ((number_of(words, numbered_messages(request)), text) for text, words in found.items())
    return [{"message": number, "text": text} for number, text in named if number]


def adds_all(request):
    """The `facts` pass's answer when every statement is news."""
    shown = numbered_messages(request).items()
    return Json({"operations": [{"op": "add", "message": number, "text": text} for number, text in shown]})


def save_as_format_1_did(stack, agent_id, *facts, path="system/facts.md"):
    """Appends to the block `facts` with the commit that the archivist of format 1 made."""
    about = Frontmatter(description="Facts from earlier conversations")
    change = Change(path=path, append="".join(f"- {fact}\n" for fact in facts), frontmatter=about)

    async def write():
        async with connect(stack.settings()) as backend:
            memory = backend.memory(await backend.store.read(get_agent, agent_id))
            await memory.write([change], actor=ACTOR_SERVER, summary="Save facts before compacting")

    asyncio.run(write())


def tidy_up(stack, agent):
    """Queues a tidy-up as Aster does, and waits for it."""

    async def queue():
        async with connect(stack.settings()) as backend:
            await backend.bus.wake(agent.id, await backend.store.write(queue_tidy_up, agent.id))

    asyncio.run(queue())
    settle(stack, agent, "facts")


def question(request):
    """Which of the `facts` pass's questions a request is."""
    fields = request.schema["properties"]
    return "Entries" if "operations" in fields else "Review" if "merges" in fields else "Ratings"


def keeps(importance=None, operations=adds_all, review=None):
    """Answers all three of the `facts` pass's questions. `importance` maps words of facts to their rating."""

    def answer(request):
        if question(request) == "Entries":
            return operations
        if question(request) == "Review":
            return Json({"outdated": [], "merges": []} | (review(numbered_facts(request)) if review else {}))
        ratings = (importance or {}).items()
        facts = numbered_facts(request).items()
        return Json({n: next((rating for words, rating in ratings if words in t), "low") for n, t in facts})

    return answer


def finds(found):
    def answer(request):
        parts = dict.fromkeys(["summary", "fold", "chain", "flame", "anchor"], "They talked.")
        return Json(parts | {"statements": statements(request, found)})

    return answer


def imported(letta, http, agent, *said):
    """A conversation with a message for each pair of a day and a text, and then a last exchange."""
    conversation = letta.conversations.create(agent_id=agent.id)
    messages = [
        {"role": role, "content": content, "date": f"{day}T12:00:00Z", "name": "Ada" * (role == "user")}
        for day, text in (*said, (said[-1][0], "Bye."))
        for role, content in (("user", text), ("assistant", "Noted."))
    ]
    answer = http.post(f"/v1/conversations/{conversation.id}/import", json={"messages": messages})
    return conversation, answer.raise_for_status().json()["message_ids"]


def compact(letta, conversation):
    letta.conversations.messages.compact(conversation.id, compaction_settings={"mode": "all"})
