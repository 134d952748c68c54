"""How soon a long PDF can be searched, and what another user's turns feel of it.

Run from the project's root: python -m benchmarks.documents [--pages N] [--embedder]
"""

import argparse
import random
import statistics
import string
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.support.instant_model import instant_model
from tests.support.documents import pdf
from tests.support.stack import Stack

LAST_WORD = "quokka"
LINES, WORDS = 45, 12
QUIET_TURNS = 40
PAUSE_SECONDS = 0.1
PASSES_OFF = {"n1_enabled": False, "reflection_enabled": False, "archivist_enabled": False}


def long_pdf(count):
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(3, 9))) for _ in range(20_000)]
    pages = [
        "\n".join(" ".join(chance.choices(words, k=WORDS)) + "." for _ in range(LINES)) for _ in range(count)
    ]
    pages[-1] += f"\n{LAST_WORD}"
    return pdf(*pages)


def post(http, path, **options):
    return http.post(path, **options).raise_for_status().json()


def turn_milliseconds(http, agent_id):
    time.sleep(PAUSE_SECONDS)
    start = time.perf_counter()
    post(http, f"/v1/agents/{agent_id}/messages", json={"input": "What did I say about the garden?"})
    return 1000 * (time.perf_counter() - start)


def seconds_until_found(http, agent_id, folder_id, content):
    start, search = time.perf_counter(), {"query": LAST_WORD, "agent_id": agent_id, "search_mode": "fts"}
    post(http, f"/v1/folders/{folder_id}/upload", files={"file": ("long.pdf", content)})
    while not post(http, "/v1/passages/search", json=search):
        time.sleep(2 * PAUSE_SECONDS)
    return time.perf_counter() - start


def seconds_until_embedded(http, agent_id):
    start = time.perf_counter()
    while http.get(f"/v1/agents/{agent_id}/index").json()["pending"]:
        time.sleep(2 * PAUSE_SECONDS)
    return time.perf_counter() - start


def report(when, turns):
    median, longest = statistics.median(turns), max(turns)
    print(f"Another user's turn {when}: median {median:.0f} ms, longest {longest:.0f} ms, of {len(turns)}")


def measure(stack, pages, embedder):
    owner, other = (stack.http(stack.create_key(name)) for name in ("reader", "other"))
    folder_id = post(owner, "/v1/folders", json={"name": "books"})["id"]
    reader = post(owner, "/v1/agents", json={"folder_ids": [folder_id]})["id"]
    talker = post(other, "/v1/agents", json={"_souveraine": PASSES_OFF})["id"]
    content = long_pdf(pages)

    def beside_turns(work, *arguments):
        with ThreadPoolExecutor(1) as pool:
            job, turns = pool.submit(work, *arguments), [turn_milliseconds(other, talker)]
            while not job.done():
                turns.append(turn_milliseconds(other, talker))
            return job.result(), turns

    turn_milliseconds(other, talker)
    seconds_until_embedded(other, talker)  # Loads the embedder.
    report("before", [turn_milliseconds(other, talker) for _ in range(QUIET_TURNS)])
    found, turns = beside_turns(seconds_until_found, owner, reader, folder_id, content)
    print(f"{pages} pages of {LINES * WORDS} words: the last is found by keyword after {found:.1f} s")
    report("meanwhile", turns)
    if embedder:
        embedded, turns = beside_turns(seconds_until_embedded, owner, reader)
        print(f"All is embedded after another {embedded:.1f} s")
        report("meanwhile", turns)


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
