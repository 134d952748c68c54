"""What a turn costs when a window of 32,000, 200,000 or a million tokens is full, beside a short turn.

Run from the checkout: python -m benchmarks.windows [--only passes-off|defaults] [--windows N ...]
"""

import argparse
import random
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.support.bystander import post, seconds_until_indexed
from benchmarks.support.instant_model import instant_model
from benchmarks.support.usage import cpu_seconds, pss_megabytes, wait_until_idle
from benchmarks.turn import SETUPS, turn
from souveraine.domain.messages import FRAMING_TOKENS
from souveraine.domain.text import estimate_tokens
from tests.support.stack import Stack

WINDOWS = (32_000, 200_000, 1_000_000)
WARM_UP_TURNS, PAUSE_SECONDS, MESSAGES_AT_ONCE = 3, 0.25, 1000
SENTENCE = "we shall do the garden today and perhaps bake bread for a friend who is coming by train"


def history(tokens, tokens_each):
    """Messages that hold this many tokens in all."""
    rng, messages = random.Random(0), []
    while tokens > 0 or len(messages) % 2:
        text = " ".join(rng.choices(SENTENCE.split(), k=tokens_each * 7 // 10))
        messages.append({"role": ("user", "assistant")[len(messages) % 2], "content": text})
        tokens -= FRAMING_TOKENS + estimate_tokens(text)
    return messages


def measure(stack, window, messages, turns):
    """The usual first token, that of the first turn, and CPU by process. Compaction is off, to stay full."""
    client, http = stack.letta(), stack.http(timeout=600)
    fields = {"context_window_limit": window, "_souveraine": {"archivist_enabled": False}}
    agent_id = post(http, "/v1/agents", json=fields)["id"]
    for at in range(0, len(messages), MESSAGES_AT_ONCE):
        some = messages[at : at + MESSAGES_AT_ONCE]
        post(http, f"/v1/conversations/{agent_id}/import", json={"messages": some})
    wait_until_idle(stack, 3600)
    seconds_until_indexed(http, agent_id)
    cold, *_ = [turn(client, agent_id) for _ in range(WARM_UP_TURNS)]
    wait_until_idle(stack)
    before, waits = cpu_seconds(stack), []
    for _ in range(turns):
        waits.append(turn(client, agent_id))
        time.sleep(PAUSE_SECONDS)
    wait_until_idle(stack)
    cpu = {name: 1000 * seconds / turns for name, seconds in (cpu_seconds(stack) - before).items()}
    return statistics.median(waits), cold, cpu


def compare(stack, options):
    print("| Context | Messages | First token | CPU a turn | Of which | First turn's first token | PSS |")
    print("|---" * 7 + "|")
    short = None
    for window in (None, *options.windows):
        messages = history(window or 0, options.tokens_each)
        first, cold, cpu = measure(stack, window or WINDOWS[0], messages, options.turns)
        total = sum(cpu.values())
        short = short or (first, total)
        parts = ", ".join(f"{name} {cpu.get(name, 0):.0f}" for name in ("turn", "bifrost", "memfs", "n1"))
        print(
            f"| {f'{window:,} tokens' if window else 'Short'} | {len(messages):,} "
            f"| {first:.0f} ms ({first / short[0]:.1f} times) "
            f"| {total:.0f} ms ({total / short[1]:.1f} times) "
            f"| {parts} | {cold:.0f} ms | {pss_megabytes(stack).total():.0f} MB |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", choices=SETUPS)
    parser.add_argument("--windows", type=int, nargs="+", default=WINDOWS)
    parser.add_argument("--tokens-each", type=int, default=100, help="about how long a message is")
    parser.add_argument("--turns", type=int, default=30)
    options = parser.parse_args()
    largest = {"SOUVERAINE_BIFROST__CONTEXT_WINDOW": str(max(*WINDOWS, *options.windows))}
    for name, env in SETUPS.items():
        if options.only in (None, name):
            print(f"\n{name}\n")
            with (
                instant_model() as model,
                tempfile.TemporaryDirectory() as scratch,
                Stack(Path(scratch, "data"), model.env | env | largest) as stack,
            ):
                compare(stack, options)


if __name__ == "__main__":
    main()
