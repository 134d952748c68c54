"""How soon a long PDF can be searched, and what another user's turns feel of it.

Run from the project's root: python -m benchmarks.documents [--pages N] [--embedder]
"""

import argparse
import random
import string
import tempfile
import time
from pathlib import Path

from benchmarks.support.bystander import PAUSE_SECONDS, Bystander, post, seconds_until_indexed
from benchmarks.support.instant_model import instant_model
from tests.support.documents import pdf
from tests.support.stack import Stack

LAST_WORD = "quokka"
LINES, WORDS = 45, 12


def long_pdf(count):
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(3, 9))) for _ in range(20_000)]
    pages = [
        "\n".join(" ".join(chance.choices(words, k=WORDS)) + "." for _ in range(LINES)) for _ in range(count)
    ]
    pages[-1] += f"\n{LAST_WORD}"
    return pdf(*pages)


def seconds_until_found(http, agent_id, folder_id, content):
    start, search = time.perf_counter(), {"query": LAST_WORD, "agent_id": agent_id, "search_mode": "fts"}
    post(http, f"/v1/folders/{folder_id}/upload", files={"file": ("long.pdf", content)})
    while not post(http, "/v1/passages/search", json=search):
        time.sleep(2 * PAUSE_SECONDS)
    return time.perf_counter() - start


def measure(stack, pages, embedder):
    owner, content = stack.http(stack.create_key("reader")), long_pdf(pages)
    folder_id = post(owner, "/v1/folders", json={"name": "books"})["id"]
    reader = post(owner, "/v1/agents", json={"folder_ids": [folder_id]})["id"]
    bystander = Bystander(stack)
    found = bystander.beside("the reading", seconds_until_found, owner, reader, folder_id, content)
    print(f"{pages} pages of {LINES * WORDS} words: the last is found by keyword after {found:.1f} s")
    if embedder:
        bystander.beside("the embedding", seconds_until_indexed, owner, reader)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=500)
    parser.add_argument(
        "--embedder", action="store_true", help="With the default embedder, which is downloaded."
    )
    options = parser.parse_args()
    env = {} if options.embedder else {"SOUVERAINE_MEMFS__EMBEDDING": "none"}
    with instant_model() as model, tempfile.TemporaryDirectory() as scratch:
        stack = Stack(Path(scratch, "data"), model.env | env)
        try:
            measure(stack.start(), options.pages, options.embedder)
        finally:
            stack.close()


if __name__ == "__main__":
    main()
