"""Clients that edit a block, push, and create agents."""

from tests.e2e.faults.clients.client import Client
from tests.support.git import Clone

BLOCK = "slate"
PUSHED = "pushed/lines.md"


class Editor(Client):
    """Overwrites a block. It never tries an edit again, since nothing would mark that as a repeat."""

    def act(self, attempt):
        path = f"/v1/agents/{self.agent_id}/core-memory/blocks/{BLOCK}"
        attempt.acknowledged = self.succeeded(self.http.patch(path, json={"value": attempt.token}))
        return attempt.acknowledged


class Pusher(Client):
    """Adds a line to a file with stock git. A commit that is refused is given up."""

    def clone(self, folder):
        self._clone = Clone.of(f"{self.rig.lines['gateway'].url}/v1/git/{self.agent_id}/state.git", folder)
        return self

    def act(self, attempt):
        if self._clone.attempt("fetch").returncode:
            return False
        self._clone.git("reset", "--hard", "origin/main")
        lines = self._clone.attempt("show", f"HEAD:{PUSHED}").stdout
        self._clone.commit({PUSHED: f"{lines}{attempt.token}\n"}, attempt.token)
        pushed = self._clone.attempt("push")
        if "error: 500" in pushed.stderr or "HTTP 500" in pushed.stderr:
            self.surprises.append(f"git push: {pushed.stderr}")
        attempt.acknowledged = pushed.returncode == 0
        return attempt.acknowledged


class AgentCreator(Client):
    """Creates agents, and deletes most of them again."""

    def act(self, attempt):
        made = self.http.post("/v1/agents/", json={"name": attempt.token})
        if self.succeeded(made):
            attempt.acknowledged, attempt.made = True, made.json()["id"]
            if self.chance.random() < 0.9:
                attempt.deleted = None
                attempt.deleted = self.succeeded(self.http.delete(f"/v1/agents/{attempt.made}")) or None
        return attempt.acknowledged
