"""Search, writes and memory in one large agent: `python -m benchmarks.search_scale --data locomo.json`.

One LoCoMo chat is repeated under new dates, so the real embedder works once on each distinct text.
Every message still has its own words in the index and its own vector in memory, and each query is embedded.
"""

import argparse
import os
import time
from datetime import UTC, datetime, timedelta
from statistics import quantiles

import psutil

from benchmarks.support import locomo
from benchmarks.support.bystander import post
from benchmarks.support.histories import bring, running, wait_until_indexed
from tests.support.model import ModelServer

SEARCHES = 100
WRITES = 40
SITTING = 40


def dated(pool, start, end):
    first = datetime(2020, 1, 1, tzinfo=UTC)
    dates = (
        (n, first + timedelta(hours=12 * (n // SITTING), minutes=n % SITTING)) for n in range(start, end)
    )
    return [pool[n % len(pool)] | {"date": date.isoformat()} for n, date in dates]


def timed(call, *arguments, **options):
    began = time.perf_counter()
    call(*arguments, **options)
    return 1000 * (time.perf_counter() - began)


def report(name, milliseconds):
    cuts = quantiles(milliseconds, n=20)
    print(f"  {name:28} median {cuts[9]:6.1f} ms   p95 {cuts[18]:6.1f} ms")


def measure(http, memfs, agent, questions, pool):
    def search(query):
        assert post(http, "/v1/messages/search", json={"query": query, "agent_id": agent, "limit": 10})

    print(f"  {'first search':28} {timed(search, questions[0]):.0f} ms")
    before = sum(memfs.cpu_times()[:2])
    report("search", [timed(search, query) for query in questions])
    used = sum(memfs.cpu_times()[:2]) - before
    print(f"  {'memfs CPU for a search':28} {1000 * used / len(questions):.1f} ms")
    archive, texts = f"/v1/agents/{agent}/archival-memory", [each["content"] for each in pool[:WRITES]]
    report("write a passage", [timed(post, http, archive, json={"text": text}) for text in texts])
    one = f"/v1/conversations/{agent}/import"
    report("import a message", [timed(post, http, one, json={"messages": [each]}) for each in pool[:WRITES]])
    print(f"  {'memfs resident':28} {memfs.memory_info().rss / 1e6:.0f} MB   (load {os.getloadavg()[0]:.1f})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="a file in LoCoMo's format")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    options = parser.parse_args()
    chat = locomo.load(options.data)[0]
    pool, questions = chat.messages, [question.text for question in chat.questions[:SEARCHES]]
    with ModelServer() as model, running(model) as stack:
        http, memfs = stack.http(timeout=300), psutil.Process(stack.pids()["memfs"])
        agent, held = post(http, "/v1/agents", json={})["id"], 0
        for size in sorted(options.sizes):
            importing = timed(bring, http, agent, dated(pool, held, size)) / 1000
            indexing = timed(wait_until_indexed, http, agent) / 1000
            print(f"{size:,}: {size - held:,} added in {importing:.0f} s, indexed in {indexing:.0f} s")
            measure(http, memfs, agent, questions, pool)
            held = size


if __name__ == "__main__":
    main()
