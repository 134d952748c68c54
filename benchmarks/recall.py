"""Recall@10 on LoCoMo, through the public API: `python -m benchmarks.recall --data locomo.json`."""

import argparse
from collections import defaultdict
from statistics import mean

from benchmarks.support import locomo
from benchmarks.support.histories import bring, post, running, wait_until_indexed

MODES = {"hybrid": "hybrid", "fts": "BM25 alone", "vector": "vectors alone"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="a file in LoCoMo's format")
    parser.add_argument("--embedding", default="", help="a model's name, or none")
    parser.add_argument("--embedding-url", default="", help="a server that has that model")
    options = parser.parse_args()
    chats = locomo.load(options.data)
    modes = [mode for mode in MODES if mode != "vector" or options.embedding != "none"]
    shares = defaultdict(list)
    with running(options.embedding, options.embedding_url) as stack:
        http = stack.http()
        agents = [post(http, "/v1/agents")["id"] for _ in chats]
        imported = [bring(http, agent, chat.messages) for agent, chat in zip(agents, chats, strict=True)]
        for agent, ids, chat in zip(agents, imported, chats, strict=True):
            wait_until_indexed(http, agent)
            for question in chat.questions:
                wanted = {ids[position] for position in question.evidence}
                for mode in modes:
                    asked = {"query": question.text, "agent_id": agent, "search_mode": mode, "limit": 10}
                    found = {hit["message_id"] for hit in post(http, "/v1/messages/search", **asked)}
                    for group in ("all", question.category):
                        shares[mode, group].append(100 * len(wanted & found) / len(wanted))
    groups = ["all", *(each for each in locomo.CATEGORIES.values() if shares["hybrid", each])]
    print(f"{'recall@10':14}", *(f"{group:>12}" for group in groups))
    print(f"{'questions':14}", *(f"{len(shares['hybrid', group]):12}" for group in groups))
    for mode in modes:
        print(f"{MODES[mode]:14}", *(f"{mean(shares[mode, group]):12.1f}" for group in groups))


if __name__ == "__main__":
    main()
