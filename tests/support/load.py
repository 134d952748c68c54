"""Clients that keep agents busy, and what must be true of the agents afterwards."""

import contextlib
import itertools
import re
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.support.model import Call, Say
from tests.support.search import QUIET
from tests.support.waiting import wait_until

PAUSE_SECONDS = 0.2
"""Between one client's turns. Without it the load starves the processes that a test is starting."""
WORD = re.compile(r"word\d+x\d+")


def note_taker(request):
    """Writes the user's word to memory, then repeats it."""
    word = WORD.findall(request.texts("user")[-1])[-1]
    if request["messages"][-1]["role"] == "tool":
        return Say(f"Noted {word} for you.")
    return Call("memory", {"command": "append", "path": "notes", "content": word})


def new_agent(http, script, **fields):
    script.fallback = note_taker
    body = {"model": script.handle, "_souveraine": QUIET | {"recall_enabled": False}, **fields}
    agent_id = http.post("/v1/agents/", json=body).raise_for_status().json()["id"]
    http.put(f"/v1/agents/{agent_id}/memory/files/notes.md", json={"content": "Notes\n"}).raise_for_status()
    return agent_id


def send(http, agent_id, word):
    return http.post(f"/v1/agents/{agent_id}/messages", json={"input": word, "otid": word})


class Load:
    """One client for each agent. A client whose gateway is away sends the same message to the next."""

    def __init__(self, gateways, agent_ids):
        self.answered = {agent_id: [] for agent_id in agent_ids}
        self._gateways = gateways
        self._over = threading.Event()
        self._threads = ThreadPoolExecutor(len(agent_ids))

    def __enter__(self):
        self._clients = [self._threads.submit(self._talk, *each) for each in enumerate(self.answered)]
        return self

    def __exit__(self, *_):
        self._over.set()
        for client in self._clients:
            client.result()
        self._threads.shutdown()

    def so_far(self):
        return {agent_id: list(words) for agent_id, words in self.answered.items()}

    def wait_for_more(self, turns=1):
        before = self.so_far()

        def every_agent_answered():
            assert not [client.result() for client in self._clients if client.done()]
            return all(len(self.answered[each]) >= len(before[each]) + turns for each in before)

        wait_until(every_agent_answered, 120)

    def _talk(self, number, agent_id):
        gateways = itertools.cycle(self._gateways)

        def attempt():
            with contextlib.suppress(httpx.TransportError):
                response = send(next(gateways), agent_id, word)
                return response.status_code != 503 and response

        while not self._over.wait(PAUSE_SECONDS):
            word = f"word{number}x{len(self.answered[agent_id])}"
            response = wait_until(attempt, 120)
            assert response.status_code == 200, response.text
            assert response.json()["messages"][-1]["content"] == f"Noted {word} for you."
            self.answered[agent_id].append(word)


def agreed_words(stack, http, agent_id):
    """Once the agent is idle: its words, which the store, its notes and its journal must each hold once."""
    busy = "SELECT 1 FROM runs WHERE agent_id = ?1 AND completed_at IS NULL"
    busy += " UNION SELECT 1 FROM tasks WHERE agent_id = ?1"
    wait_until(lambda: not stack.sql(busy, agent_id), 90)
    base = f"/v1/agents/{agent_id}"

    def get(path, **params):
        return http.get(base + path, params=params).raise_for_status().json()

    messages = []
    while page := get("/messages", order="asc", **{"after": messages[-1]["id"]} if messages else {}):
        messages += page
    words = [m["content"] for m in messages if m["message_type"] == "user_message"]
    replies = [m["content"] for m in messages if m["message_type"] == "assistant_message"]
    assert replies == [f"Noted {word} for you." for word in words]
    assert WORD.findall(get("/memory/files/notes.md")["content"]) == words
    paths = [file["path"] for file in get("/memory/files", folder="journal")]
    journal = "".join(get(f"/memory/files/{path}")["content"] for path in paths)
    assert Counter(re.findall(r"Noted (\w+) for you", journal)) == Counter(set(words))
    assert get("/memory/verify")["valid"]
    return words
