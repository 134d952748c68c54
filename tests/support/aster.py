"""What Aster's tests share: her answers, and what she left behind."""

import re
import subprocess

from tests.support.model import Json
from tests.support.waiting import wait_until

NOTHING = {"promises": [], "facts": [], "reminders": [], "alerts": []}


def review(hold=None, **found):
    """An operation rests on message 1 and is an `add`, unless it says otherwise."""
    for name, usual in {"facts": {"op": "add"}, "reminders": {"op": "add"}, "forget": {}}.items():
        if name in found:
            found[name] = [usual | {"message": 1} | each for each in found[name]]
    return Json(NOTHING | found, hold)


def remembers(fact, hold=None, **fields):
    return review(hold, promises=["I'll keep it in mind"], facts=[{"text": fact, **fields}])


def number_of(request, text):
    """The number that her prompt gives to the fact or schedule with this text."""
    return int(re.search(rf"^(\d+)\. .*{re.escape(text)}", request.last, re.MULTILINE)[1])


def corrects(old, new, hold=None, **fields):
    return lambda request: remembers(new, hold, op="replace", numbers=[number_of(request, old)], **fields)


class AsterState:
    """One agent, seen in its repositories and the store."""

    def __init__(self, stack, agent):
        self.stack, self.id = stack, agent.id

    def git(self, *args, own=False):
        folder = f"subconscious-agents/{self.id}-sub" if own else f"agents/{self.id}"
        command = ["git", "-C", self.stack.data_dir / folder / "memory.git", *args]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def file(self, path, own=False):
        return self.git("show", f"main:{path}", own=own).partition("\n---\n")[2].strip()

    def files(self, folder):
        return self.git("ls-tree", "-r", "--name-only", "main", folder).split()

    def ledger(self, name="commitments"):
        return self.file(f"ledger/{name}.md", own=True).splitlines()

    def inbox(self):
        boxes = (self.file(f"subconscious/{box}.md") for box in ("intrusive", "pending", "sent"))
        return [line for box in boxes for line in box.splitlines() if line.startswith("- ")]

    def commits(self):
        """The subjects of Aster's commits to the agent's memory."""
        return self.git("log", "--format=%s", "--author=Aster", "main").splitlines()

    def query(self, sql):
        return self.stack.sql(sql, self.id)

    def lag(self):
        return len(self.query("SELECT 1 FROM tasks WHERE pass_name = 'n1' AND agent_id = ?"))

    def error(self):
        rows = self.query("SELECT last_error FROM passes WHERE name = 'n1' AND agent_id = ?")
        return rows and rows[0][0]

    def settled(self, timeout=60):
        wait_until(lambda: not self.lag(), timeout)
        return self
