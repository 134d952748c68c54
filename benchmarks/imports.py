"""What a large import costs in memory, and what another user's turns feel of it.

Run from the project's root: python -m benchmarks.imports [--megabytes N] [--embedder]
"""

import argparse
import contextlib
import json
import random
import string
import tempfile
import threading
from pathlib import Path

import psutil

from benchmarks.support.bystander import Bystander, post, seconds_until_indexed
from benchmarks.support.instant_model import instant_model
from tests.support.commands import done
from tests.support.exports import DAY, MARCH_2023, chatgpt_chat
from tests.support.stack import Stack

EXCHANGES, QUESTION_WORDS, ANSWER_WORDS = 10, 40, 400
SAMPLE_SECONDS = 0.5


def write_export(path, megabytes):
    """A ChatGPT export that is nearly all text, which is the most work for its size."""
    chance, count = random.Random(0), 0
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 8))) for _ in range(20_000)]
    with path.open("w") as file:
        while file.tell() < megabytes * 1e6:
            texts = [" ".join(chance.choices(words, k=k)) for k in (QUESTION_WORDS, ANSWER_WORDS) * EXCHANGES]
            chat = chatgpt_chat(f"Chat {count}", *texts, at=MARCH_2023 + count * DAY / 12)
            file.write(("," if count else "[") + json.dumps(chat))
            count += 1
        file.write("]")
    return count


def megabytes_by_process(stack):
    """The proportional set size of every process of the server and of the command. Linux only."""
    names, found = {pid: name for name, pid in stack.pids().items()}, {}
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            name = names.get(process.pid, "others")
            found[name] = found.get(name, 0) + process.memory_full_info().pss / 1e6
    return found


@contextlib.contextmanager
def reporting_memory(stack):
    samples, ended = [before := megabytes_by_process(stack)], threading.Event()

    def watch():
        while not ended.wait(SAMPLE_SECONDS):
            samples.append(megabytes_by_process(stack))

    (watcher := threading.Thread(target=watch, daemon=True)).start()
    yield
    ended.set()
    watcher.join()
    peak = max(samples, key=lambda sample: sum(sample.values()))
    extra = sorted(((size - before.get(name, 0), name) for name, size in peak.items()), reverse=True)
    largest = ", ".join(f"{name} {size:.0f}" for size, name in extra[:4])
    print(f"Extra memory at its peak: {sum(size for size, _ in extra):.0f} MB ({largest})")


def measure(stack, scratch, megabytes, embedder):
    count = write_export(path := scratch / "conversations.json", megabytes)
    owner = stack.http(stack.create_key("mover"))
    agent_id, bystander = post(owner, "/v1/agents", json={})["id"], Bystander(stack)
    command = ("import", path, "--user", "mover", "--agent", agent_id, "--json")
    with reporting_memory(stack):
        what = f"an export of {megabytes} MB and {count:,} conversations"
        job = json.loads(done(bystander.beside(what, stack.cli, *command, timeout=7200)).stdout)
        if not embedder:  # Embedding all of it takes hours.
            bystander.beside("the rest of its indexing", seconds_until_indexed, owner, agent_id)
    assert job["added"] == {"conversations": count, "messages": 2 * EXCHANGES * count, "files": 0}, job


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument(
        "--embedder", action="store_true", help="With the default embedder, which is downloaded."
    )
    options = parser.parse_args()
    env = {} if options.embedder else {"SOUVERAINE_MEMFS__EMBEDDING": "none"}
    with (
        instant_model() as model,
        tempfile.TemporaryDirectory() as scratch,
        Stack(Path(scratch, "data"), model.env | env) as stack,
    ):
        measure(stack, Path(scratch), options.megabytes, options.embedder)


if __name__ == "__main__":
    main()
