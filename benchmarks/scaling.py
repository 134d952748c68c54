"""Lists, searches and imports at a usual size and at ten times that. None should grow faster than its job.

Run from the checkout: python -m benchmarks.scaling [PART ...]
"""

import argparse
import tempfile
import time
from pathlib import Path

from benchmarks.growth import new_agents, running, settle
from benchmarks.support.bystander import post
from benchmarks.support.instant_model import instant_model
from tests.support import exports
from tests.support.git import Clone, url_of
from tests.support.waiting import wait_until

_BATCH = 1000


def seconds(work, *arguments, **options):
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def reading(http, path, **query):
    return seconds(lambda: http.get(path, params=query).raise_for_status())


def until_indexed(http, agent_id):
    wait_until(lambda: not http.get(f"/v1/agents/{agent_id}/index").json()["pending"], 600)


def agents(stack, http, size):
    new_agents(stack, size)
    settle(stack)
    yield "counting blocks", reading(http, "/v1/blocks/count")
    yield "a label that no block has", reading(http, "/v1/blocks", label="absent")
    yield "a page of agents", reading(http, "/v1/agents", limit=50)


def notes(stack, http, size):
    (agent_id,) = new_agents(stack, 1)
    with tempfile.TemporaryDirectory() as folder:
        clone = Clone.of(url_of(stack, agent_id), Path(folder, "memory"))
        clone.commit(
            {f"notes/{n}.md": f"---\ndescription: A note\n---\nOn topic t{n}.\n" for n in range(size)}
        )
        yield "pushing them into one folder", seconds(clone.git, "push")
    search = {"query": "t7", "agent_id": agent_id}
    yield (
        "indexing them",
        seconds(lambda: (post(http, "/v1/passages/search", json=search), until_indexed(http, agent_id))),
    )


def passages(stack, http, size):
    (agent_id,), archive_id = new_agents(stack, 1), post(http, "/v1/archives", json={"name": "notes"})["id"]
    http.patch(f"/v1/agents/{agent_id}/archives/attach/{archive_id}").raise_for_status()

    def add():
        for start in range(0, size, _BATCH):
            some = [{"text": f"On topic t{n}."} for n in range(start, min(size, start + _BATCH))]
            post(http, f"/v1/archives/{archive_id}/passages/batch", json={"passages": some})

    yield "adding them", seconds(add)
    settle(stack)
    yield "their first page", reading(http, f"/v1/agents/{agent_id}/archival-memory", limit=50)
    yield "a search", reading(http, f"/v1/agents/{agent_id}/archival-memory/search", query="t7")


def conversations(stack, http, size):
    (agent_id,) = new_agents(stack, 1)
    days = (exports.MARCH_2023 + n * exports.DAY for n in range(size))
    chats = [exports.chatgpt_chat(f"Chat {n}", f"On topic t{n}?", "Yes.", at=at) for n, at in enumerate(days)]

    def bring():
        path = f"/v1/agents/{agent_id}/imports"
        job = post(http, path, json=chats)
        wait_until(lambda: http.get(f"{path}/{job['id']}").json()["status"] == "done", 600)

    yield "importing them", seconds(bring)
    yield "importing them again", seconds(bring)
    settle(stack)
    listed = f"/v1/agents/{agent_id}/conversations"
    yield "a page with previews", reading(http, listed, limit=50)
    yield "a search of that list", reading(http, listed, search="t7")


PARTS = {
    "agents": (agents, 50),
    "notes": (notes, 500),
    "passages": (passages, 1000),
    "conversations": (conversations, 200),
}


def measure(model, part, size):
    with running(model) as stack:
        return dict(part(stack, stack.http(timeout=600), size))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    with instant_model() as model:
        for name in parser.parse_args().parts or PARTS:
            part, size = PARTS[name]
            usual, large = (measure(model, part, each) for each in (size, 10 * size))
            for what, taken in usual.items():
                print(f"{size:,} and {10 * size:,} {name}, {what}: {taken:.3f} s and {large[what]:.3f} s")


if __name__ == "__main__":
    main()
