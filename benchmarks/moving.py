"""What importing and exporting a large agent file costs, and what a shared block adds to a turn.

Run from the checkout: .venv/bin/python -m benchmarks.moving
"""

import json
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))  # So that it also runs as a file.

from benchmarks.support.instant_model import instant_model
from benchmarks.turn import PASSES_OFF, turn
from tests.support.agent_files import agent_entry, agent_file, imported, said
from tests.support.stack import Stack

MESSAGES = 50_000
TURNS = 50


def large_file():
    chance = random.Random(0)
    words = ["".join(chance.choices("abcdefghijklmnop", k=6)) for _ in range(5000)]
    talk = [
        said(("user", "assistant")[n % 2], " ".join(chance.choices(words, k=125))) for n in range(MESSAGES)
    ]
    return agent_file(agent_entry("large", talk))


def timed(work):
    started = time.perf_counter()
    return work(), round(time.perf_counter() - started, 1)


def peak_megabytes(pid):
    """Linux only."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) // 1000


def measure(stack):
    client, content = stack.letta(timeout=300), large_file()
    shared = client.blocks.create(label="team", value="Ship on Monday.")
    agents = [client.agents.create(block_ids=ids).id for ids in ([], [shared.id])]
    pairs = [[turn(client, agent_id) for agent_id in agents] for _ in range(TURNS)]
    without, holding = (round(statistics.median(times), 1) for times in zip(*pairs, strict=True))
    result, importing = timed(lambda: imported(client, content))
    _, exporting = timed(lambda: client.agents.export_file(result.agent_ids[0]))
    return {
        "first_token_ms": without,
        "first_token_ms_with_a_shared_block": holding,
        "file_mb": round(len(content) / 1e6),
        "import_s": importing,
        "export_s": exporting,
        "gateway_peak_mb": peak_megabytes(stack.pids()["gateway"]),
    }


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        instant_model() as model,
        Stack(Path(folder) / "data", PASSES_OFF | model.env) as stack,
    ):
        print(json.dumps(measure(stack), indent=2))


if __name__ == "__main__":
    main()
