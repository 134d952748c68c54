"""A small data folder of format 1, which every later version must open. Its secret and keys guard nothing.

`python -m tests.operating.format_1` made format-1.tar.gz. Never replace it: a later format gets its own.
"""

import json
import subprocess
import tarfile
import tempfile
from pathlib import Path

from tests.operating.load import agreed_words, new_agent, send
from tests.soul.support import ANYTHING, rule
from tests.support.model import ModelServer
from tests.support.stack import Stack

FIXTURE = Path(__file__).with_name("format-1.tar.gz")
AGENT = "agent-00000000-0000-4000-8000-000000000001"
MODEL = "format-1"
KEPT = ("format", "agents", "subconscious-agents", "users", "memfs", "workspaces", "skills", "expected.json")


def unpacked(data_dir):
    data_dir.mkdir(parents=True)
    subprocess.run(["tar", "-xzf", FIXTURE, "--no-same-owner", "-C", data_dir], check=True)
    return data_dir


def fill(stack, script):
    key = stack.create_key("owner", operator=True)
    http, letta, base = stack.http(key), stack.letta(key), f"/v1/agents/{AGENT}"
    team = letta.blocks.create(label="team", value="We ship on Monday.")
    human = [{"label": "human", "value": "Grows beans."}]
    new_agent(http, script, id=AGENT, memory_blocks=human, block_ids=[team.id], secrets={"TOKEN": "sealed"})
    rules = [rule("deny", "write:memory/private/*"), ANYTHING]
    http.put(f"{base}/constitution", json={"constraints": rules}).raise_for_status()
    letta.agents.passages.create(AGENT, text="The shed key is under the pot.")
    in_2100 = {"scheduled_at": 4102444800000}
    letta.agents.schedule.create(AGENT, messages=[{"role": "user", "content": "Sow."}], schedule=in_2100)
    for word in ("word0x0", "word0x1"):
        send(http, AGENT, word).raise_for_status()
    agreed_words(stack, http, AGENT)
    files = {
        f"workspaces/{AGENT}/plan.txt": "Beans, then peas.\n",
        "skills/pruning/SKILL.md": "---\nname: pruning\ndescription: Prunes trees\n---\nCut in winter.\n",
        "expected.json": json.dumps({"key": key, "identity": http.get(f"{base}/identity").json()}),
    }
    for name, text in files.items():
        (stack.data_dir / name).parent.mkdir(parents=True, exist_ok=True)
        (stack.data_dir / name).write_text(text)


def main():
    with tempfile.TemporaryDirectory() as folder, ModelServer() as model:
        env = {"SOUVERAINE_BIFROST__BASE_URL": model.url, "SOUVERAINE_MEMFS__EMBEDDING": "none"}
        with Stack(Path(folder, "data"), env, "sqlite") as stack:
            fill(stack, model.script(name=MODEL))
        stack.sql("PRAGMA wal_checkpoint(TRUNCATE)")
        with tarfile.open(FIXTURE, "x:gz") as archive:
            for name in (*KEPT, "server/secret", "server/database.sqlite3"):
                archive.add(stack.data_dir / name, name)


if __name__ == "__main__":
    main()
