"""Stock git, with none of the developer's configuration."""

import os
import subprocess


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
