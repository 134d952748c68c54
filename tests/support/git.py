"""Stock git, with none of the developer's configuration."""

import os
import subprocess
import tempfile
from pathlib import Path


class Clone:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True)

    @classmethod
    def of(cls, source, folder, *options):
        clone = cls(folder)
        clone.git("clone", *options, str(source), ".")
        return clone

    def attempt(self, *arguments, input=None):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0"}
        command = ["git", *identity, *arguments]
        return subprocess.run(command, cwd=self.folder, env=env, input=input, capture_output=True, text=True)

    def git(self, *arguments, input=None):
        done = self.attempt(*arguments, input=input)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, files=(), message="Edit"):
        """A file's content is text or bytes, or None to delete it."""
        for name, content in dict(files).items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")


def url_of(stack, agent_id, key=None):
    server = stack.url.replace("//", f"//letta:{key}@") if key else stack.url
    return f"{server}/v1/git/{agent_id}/state.git"


def store_unchecked(stack, agent_id, files):
    """Adds files that a write would refuse, as a memory may hold from earlier, by restoring a commit."""
    with tempfile.TemporaryDirectory() as folder, stack.operator() as operator:
        clone = Clone.of(url_of(stack, agent_id), Path(folder) / "clone")
        commit = clone.commit(files)
        clone.git("revert", "--no-edit", commit)
        clone.git("push")
        for path in files:
            restore = {"commit": commit, "path": path}
            operator.post(f"/v1/agents/{agent_id}/memory/restore", json=restore).raise_for_status()
