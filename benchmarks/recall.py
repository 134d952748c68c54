"""How much of a question's evidence search finds, and recall brings into a prompt, through the public API.

`python -m benchmarks.recall --locomo FILE --beam FILE`. The questions in six languages need neither.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import mean

import yaml

from benchmarks.support import beam, locomo
from benchmarks.support.histories import running
from souveraine.core.search import quotable
from souveraine.domain.recalled import HEADING
from tests.support.model import ModelServer
from tests.support.search import Memory

LANGUAGES = yaml.safe_load((Path(__file__).parent / "data/recall_languages.yaml").read_text("utf-8"))
OPENING_CHARACTERS = 100
INDEXING_SECONDS = 3600


def prompt_for(memory, script, text):
    """Says `text` in a new conversation, and deletes that, so that no question helps or hinders another."""
    path = f"/v1/conversations/{memory.conversation()}"
    memory.post(f"{path}/messages", input=text, streaming=False)
    memory.http.delete(path).raise_for_status()
    return script.requests.pop()


def agent_with(http, script, messages):
    memory = Memory(http, model=script.handle)
    ids = memory.bring(*messages)
    if notice := memory.settle(INDEXING_SECONDS).index()["notice"]:
        raise SystemExit(notice)
    return memory, ids


def measure_chats(http, script, name, chats):
    rows, recalls = defaultdict(list), defaultdict(list)
    for chat in chats:
        memory, ids = agent_with(http, script, chat.messages)
        for question in chat.questions:
            found = {hit["message_id"] for hit in memory.search(question.text, limit=10)}
            share = 100 * mean(ids[position] in found for position in question.evidence)
            rows["recall@10"].append(share)
            rows[f"  {question.category}"].append(share)
        for question in chat.questions:
            prompt = prompt_for(memory, script, question.text)
            texts = [quotable(chat.messages[position]["content"]) for position in question.evidence]
            recalls["in the prompt"].append(100 * mean(t[:OPENING_CHARACTERS] in prompt.last for t in texts))
            recalls["  whole"].append(100 * mean(text in prompt.last for text in texts))
            recalls["prompt, tokens"].append(prompt.tokens)
        for kind in ("small_talk", "unrelated"):
            for text in (text for language in LANGUAGES.values() for text in language[kind]):
                recalled = HEADING in prompt_for(memory, script, text).last
                recalls[f"{kind} that recalls"].append(100 * recalled)
    report(name, rows | recalls)


def measure_languages(http, script):
    rows = defaultdict(list)
    for code, language in LANGUAGES.items():
        memory, _ = agent_with(http, script, language["history"])
        for asked_in, other in LANGUAGES.items():
            row = "answer in the prompt" if asked_in == code else "  asked in another language"
            for question, word in zip(other["questions"], language["questions"].values(), strict=True):
                rows[row].append(100 * (word in prompt_for(memory, script, question).last))
        for kind in ("small_talk", "unrelated"):
            for text in language[kind]:
                rows[f"{kind} that recalls"].append(100 * (HEADING in prompt_for(memory, script, text).last))
    report("Six languages", rows)


def report(name, rows):
    print(name)
    for row, values in rows.items():
        print(f"  {row:30}{mean(values):8.1f}  (n = {len(values)})", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--locomo", help="a file in LoCoMo's format")
    parser.add_argument("--beam", help="a file of BEAM's chats")
    parser.add_argument("--embedding", default="", help="a model's name, or none")
    parser.add_argument("--embedding-url", default="", help="a server that has that model")
    options = parser.parse_args()
    with ModelServer() as model, running(model, options.embedding, options.embedding_url) as stack:
        http, script = stack.http(), model.script()
        measure_languages(http, script)
        for name, reader, path in (("BEAM", beam, options.beam), ("LoCoMo", locomo, options.locomo)):
            if path:
                measure_chats(http, script, name, reader.load(path))


if __name__ == "__main__":
    main()
