"""What another user's turns feel of importing an agent file, a whole agent and a history.

Run from the project's root: python -m benchmarks.import_stalls [--messages N] [--embedder]
"""

import argparse
import json
import random
import tempfile
from pathlib import Path

from benchmarks.support.bystander import Bystander, post, seconds_until_indexed
from benchmarks.support.instant_model import instant_model
from souveraine_gateway.schemas.history_import import MAX_MESSAGES
from tests.support.agent_files import agent_entry, agent_file, said
from tests.support.stack import Stack

JSON = {"Content-Type": "application/json"}


def talk(count):
    chance = random.Random(0)
    words = ["".join(chance.choices("abcdefghijklmnop", k=6)) for _ in range(5000)]
    return [said(("user", "assistant")[n % 2], " ".join(chance.choices(words, k=4))) for n in range(count)]


def measure(stack, count, embedder):
    content = agent_file(agent_entry("large", talk(count)))
    history = json.dumps({"messages": talk(min(count, MAX_MESSAGES))})
    http, bystander = stack.http(stack.create_key("mover"), timeout=600), Bystander(stack)

    def indexing(agent_id):
        if not embedder:  # Embedding takes far longer, and goes on beside the next imports.
            bystander.beside("its indexing", seconds_until_indexed, http, agent_id)

    def new_agent(what, path, **options):
        (agent_id,) = bystander.beside(what, post, http, path, **options)["agent_ids"]
        indexing(agent_id)
        return agent_id

    what = f"an agent file of {len(content) / 1e6:.0f} MB and {count:,} messages"
    agent_id = new_agent(what, "/v1/agents/import", files={"file": content})
    tar = bystander.beside("its export", http.get, f"/v1/agents/{agent_id}/export/whole").raise_for_status()
    new_agent("that whole agent", "/v1/agents/import/whole", content=tar.content)
    path = f"/v1/conversations/default/import?agent_id={agent_id}"
    bystander.beside("a history", post, http, path, content=history, headers=JSON)
    indexing(agent_id)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=150_000)
    parser.add_argument("--embedder", action="store_true", help="With the default embedder.")
    options = parser.parse_args()
    env = {} if options.embedder else {"SOUVERAINE_MEMFS__EMBEDDING": "none"}
    with (
        instant_model() as model,
        tempfile.TemporaryDirectory() as scratch,
        Stack(Path(scratch, "data"), model.env | env) as stack,
    ):
        measure(stack, options.messages, options.embedder)


if __name__ == "__main__":
    main()
