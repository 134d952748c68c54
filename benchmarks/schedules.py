"""How late schedules fire and reminders arrive, what idle ones cost, and what finding skills adds to a turn.

Run from the project's root: python -m benchmarks.schedules [--agents N] [--reminders N]
"""

import argparse
import asyncio
import contextlib
import statistics
import tempfile
import time
from datetime import datetime
from pathlib import Path

from benchmarks.support.usage import cpu_seconds, wait_until_idle
from souveraine.core.skills.tiers import find_skills
from souveraine.settings.git import GitSettings
from souveraine_memfs.servicers.schedule_feed import ScheduleFeedService
from souveraine_memfs.volume.layout import Layout
from souveraine_memfs.volume.volume import Volume
from tests.support.deliveries import Outbox
from tests.support.model import ModelServer, Say
from tests.support.stack import Stack
from tests.support.telegram import TelegramServer
from tests.support.waiting import wait_until


def add_schedule(http, agent_id, timing):
    body = {"messages": [{"role": "user", "content": "Go"}], "schedule": timing}
    http.post(f"/v1/agents/{agent_id}/schedule", json=body).raise_for_status()


def idle_cost(stack, label):
    wait_until_idle(stack)
    before = cpu_seconds(stack)
    time.sleep(5)
    used = cpu_seconds(stack) - before
    print(f"idle, {label}: turn and memfs use {(used['turn'] + used['memfs']) / 5:.1%} of a core")


def lateness(http, agent_ids):
    due = {agent_id: time.time() + 3 + 0.13 * n for n, agent_id in enumerate(agent_ids)}
    for agent_id, at in due.items():
        add_schedule(http, agent_id, {"scheduled_at": at * 1000})
    late = []
    for agent_id, at in due.items():
        [run] = wait_until(lambda a=agent_id: http.get("/v1/runs/", params={"agent_id": a}).json())
        late.append(datetime.fromisoformat(run["created_at"]).timestamp() - at)
    print(f"late by {statistics.median(late):.2f} s (median of {len(late)}), at most {max(late):.2f} s")


def reminder_delay(stack, model, count):
    """From each reminder's time until a stand-in for Telegram has it. The model answers at once."""
    with contextlib.ExitStack() as servers:
        chats = []
        for _ in range(count):
            script = model.script().then(Say("Time for tea."))
            outbox = Outbox(
                stack, stack.http().post("/v1/agents/", json={"model": script.handle}).json()["id"]
            )
            chats.append((outbox, outbox.pair(servers.enter_context(TelegramServer()))[1]))
        due = [time.time() + 3 + 0.37 * n for n in range(count)]
        for (outbox, _), at in zip(chats, due, strict=True):
            outbox.fire("Tea", at, reminder=True)
        late = [person.wait_for("Time for tea.").at - at for (_, person), at in zip(chats, due, strict=True)]
    print(
        f"a reminder arrives {statistics.median(late):.2f} s after its time (median of {count}), "
        f"at most {max(late):.2f} s (target 2)"
    )


async def survey(data_dir, agents):
    volume, start = Volume(Layout(data_dir, GitSettings()), None, 64), time.perf_counter()
    await volume.survey([ScheduleFeedService(volume)])
    print(f"memfs's survey at start: {1000 * (time.perf_counter() - start) / agents:.1f} ms an agent")


async def skills(data_dir):
    for count in (0, 20):
        for n in range(count):
            (folder := data_dir / "skills" / f"s{n}").mkdir(parents=True)
            (folder / "SKILL.md").write_text(f"---\nname: s{n}\ndescription: A skill\n---\n{'word ' * 1000}")
        taken = []
        for _ in range(200):
            start = time.perf_counter()
            await find_skills(data_dir, "agent", [])
            taken.append(1000 * (time.perf_counter() - start))
        print(f"finding {count} skills of 5 kB on disk: {statistics.median(taken):.2f} ms (median of 200)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=200)
    parser.add_argument("--reminders", type=int, default=20)
    options = parser.parse_args()
    agents = options.agents
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model:
        data_dir = Path(folder) / "data"
        env = {"SOUVERAINE_BIFROST__BASE_URL": model.url, "SOUVERAINE_MEMFS__EMBEDDING": "none"}
        with Stack(data_dir, env) as stack:
            http, body = stack.http(), {"model": model.script().handle}
            idle_cost(stack, "no agents")
            ids = [http.post("/v1/agents/", json=body).json()["id"] for _ in range(agents)]
            for agent_id in ids:
                add_schedule(http, agent_id, {"cron_expression": "0 9 1 1 *"})
            idle_cost(stack, f"{agents} agents with a schedule each")
            lateness(http, ids[:20])
            reminder_delay(stack, model, options.reminders)
        asyncio.run(survey(data_dir, agents + options.reminders))
        asyncio.run(skills(data_dir))


if __name__ == "__main__":
    main()
