"""Makes the data folders of `format_1.py`. It runs only in a checkout of the commit that they stand for:

    git worktree add ../old 209a781 && cp tests/operating/*format_1.py ../old/tests/operating
    cd ../old && scripts/bootstrap && .venv/bin/python -m tests.operating.make_format_1

Each server ends with `kill -9` in the middle of its work. Nothing in the data expires before 2100.
"""

import json
import subprocess
import tarfile
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

from tests.aster.support import review
from tests.beliefs.support import TRIAL, extraction, revision, score
from tests.operating import format_1
from tests.operating.format_1 import BELIEVER, SECRET, SLEEPER, TALKER, THINKER, WAITER, model_of
from tests.operating.load import agreed_words, new_agent, send
from tests.search.helpers import QUIET
from tests.soul.support import ANYTHING, rule
from tests.support.model import Call, Gate, Json, ModelServer, Say
from tests.support.passes import settle
from tests.support.postgres import _programs
from tests.support.stack import Stack
from tests.support.stores import STORES
from tests.support.waiting import wait_until
from tests.users.world import quick_mcp_server

COMMIT = "209a781"
CENTURY = 100 * 365 * 86_400
LEFT_OUT = ("server/nats", "server/runtime.toml", "server/processes.json")
TOOL = 'def tell():\n    """Tells."""\n    import os\n    return os.environ["TOKEN"].upper()'


def post(http, path, **body):
    return http.post(path, json=body).raise_for_status().json()


def make_agent(http, agent_id, switches, **fields):
    post(http, "/v1/agents", id=agent_id, model=model_of(agent_id), _souveraine=QUIET | switches, **fields)
    return f"/v1/agents/{agent_id}"


def talker(stack, http, script, team):
    base = f"/v1/agents/{TALKER}"
    server = post(http, "/v1/mcp-servers", server_name="echoes", config=quick_mcp_server("An echo."))
    [echo] = http.get(f"/v1/mcp-servers/{server['id']}/tools").json()
    tools = [post(http, "/v1/tools", source_code=TOOL)["id"], echo["id"]]
    human = [{"label": "human", "value": "Grows beans."}]
    new_agent(http, script, id=TALKER, memory_blocks=human, block_ids=[team], secrets={"TOKEN": SECRET})
    for tool_id in tools:
        http.patch(f"{base}/tools/attach/{tool_id}").raise_for_status()
    rules = [rule("deny", "write:memory/private/*"), ANYTHING]
    http.put(f"{base}/constitution", json={"constraints": rules}).raise_for_status()
    post(http, f"{base}/archival-memory", text="The shed key is under the pot.")
    archive = post(http, "/v1/archives", name="almanac")["id"]
    post(http, f"/v1/archives/{archive}/passages", text="The last frost is in May.")
    http.patch(f"{base}/archives/attach/{archive}").raise_for_status()
    in_2100 = {"scheduled_at": 4102444800000}
    post(http, f"{base}/schedule", messages=[{"role": "user", "content": "Sow."}], schedule=in_2100)
    for word in ("word0x0", "word0x1"):
        send(http, TALKER, word).raise_for_status()
    agreed_words(stack, http, TALKER)
    for name, text in {
        f"workspaces/{TALKER}/plan.txt": "Beans, then peas.\n",
        "skills/pruning/SKILL.md": "---\nname: pruning\ndescription: Prunes trees\n---\nCut in winter.\n",
    }.items():
        (stack.data_dir / name).parent.mkdir(parents=True, exist_ok=True)
        (stack.data_dir / name).write_text(text)
    paths = ("identity", "messages", "constitution", "audit", "archival-memory", "memory/history")
    return [f"{base}/{path}" for path in paths]


def believer(stack, http, script, team):
    script.on_schema("evidence_score", Json(score())).on_schema("belief_revision", Json(revision()))
    script.on_schema("knowledge_extraction", Json(extraction("Coffee drinkers recall more.")))
    base = make_agent(http, BELIEVER, {"beliefs_enabled": True}, block_ids=[team])
    post(http, f"{base}/messages", input=TRIAL)
    settle(stack, SimpleNamespace(id=BELIEVER), "beliefs")
    return [f"{base}/beliefs", f"{base}/beliefs/coffee"]


def waiter(http, script):
    rules = [{"type": "requires_approval", "tool_name": "memory"}]
    base = make_agent(http, WAITER, {}, tool_rules=rules)
    script.then(Call("memory", {"command": "append", "path": "system/human", "content": "Has a cat."}))
    *_, request = post(http, f"{base}/messages", input="I have a cat.")["messages"]
    return request["tool_call"]["tool_call_id"]


def thinker(http, script, never):
    for name in ("n1", "n25", "n100", "evidence_score"):
        script.on_schema(name, review(never))
    on = dict.fromkeys([*QUIET, "beliefs_enabled"], True) | {"reflection_interval": 1}
    history = [{"role": role, "content": "word " * 40} for role in ("user", "assistant") * 20]
    base = make_agent(http, THINKER, on, initial_message_sequence=history, context_window_limit=4096)
    script.then(Say("I'll keep it in mind."))
    post(http, f"{base}/messages", input=f"I am allergic to nuts. {TRIAL}")
    job = post(http, f"{base}/ingest", text="In 40 trials with 9,000 adults, tea drinkers slept 12% longer.")
    never.wait_reached(count=5)
    return job["id"]


def sleeper(stack, http):
    base, soon = make_agent(http, SLEEPER, {}), {"scheduled_at": (time.time() + 10) * 1000}
    post(http, f"{base}/schedule", messages=[{"role": "user", "content": "Wake up."}], schedule=soon)
    wait_until(lambda: stack.sql("SELECT 1 FROM agendas WHERE agent_id = ? AND look_at > 0", SLEEPER))


def fill(stack, model):
    keys = {"key": stack.create_key("owner", operator=True), "second_key": stack.create_key("second")}
    http, never = stack.http(keys["key"]), Gate()
    scripts = {a: model.script(name=model_of(a)) for a in (TALKER, BELIEVER, WAITER, THINKER, SLEEPER)}
    revoked = post(http, "/v1/keys", user="gone")
    http.delete(f"/v1/keys/{revoked['id']}").raise_for_status()
    team = post(http, "/v1/blocks", label="team", value="We ship on Monday.")["id"]
    paths = talker(stack, http, scripts[TALKER], team) + believer(stack, http, scripts[BELIEVER], team)
    expected = keys | {
        "revoked_key": revoked["key"],
        "block_id": team,
        "tool_call_id": waiter(stack.http(keys["second_key"]), scripts[WAITER]),
        "job_id": thinker(http, scripts[THINKER], never),
        "answers": {path: http.get(path).raise_for_status().json() for path in paths},
    }
    scripts[TALKER].then(Say("", hold=never))
    cut_off = {"input": "word0x2", "streaming": True, "background": True}
    with http.stream("POST", f"/v1/agents/{TALKER}/messages", json=cut_off):
        never.wait_reached(count=6)
    sleeper(stack, http)
    (stack.data_dir / format_1.EXPECTED).write_text(json.dumps(expected, indent=1))
    stack.kill_all()


def dump(stack):
    command = [_programs() / "pg_dump", "--inserts", "--no-owner", "--no-privileges", stack.store_url]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines(True)
    # Those are commands for psql, and no SQL.
    sql = "".join(line for line in lines if not line.startswith(("\\restrict", "\\unrestrict")))
    (stack.data_dir / format_1.DUMP).write_text(sql)


def kept(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return None if entry.name.startswith(LEFT_OUT) else entry


def main():
    subprocess.run(["git", "diff", "--quiet", COMMIT, "--", "libs", "services", "cli"], check=True)
    for store in STORES:
        with tempfile.TemporaryDirectory() as folder, ModelServer() as model:
            env = {
                "SOUVERAINE_BIFROST__BASE_URL": model.url,
                "SOUVERAINE_MEMFS__EMBEDDING": "none",
                "SOUVERAINE_CONSCIOUSNESS__APPROVAL_EXPIRY_SECONDS": CENTURY,
            }
            with Stack(Path(folder, "data"), env, store) as stack:
                fill(stack, model)
            if store == "postgresql":
                dump(stack)
            with tarfile.open(format_1.fixture(store), "w:xz") as archive:
                for path in sorted(stack.data_dir.iterdir()):
                    archive.add(path, path.name, filter=kept)


if __name__ == "__main__":
    main()
