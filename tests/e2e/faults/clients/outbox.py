"""Clients that wait for something from the outbox."""

import time

from tests.e2e.faults.clients.client import Client
from tests.e2e.faults.outside import TOKEN


class Planner(Client):
    """Sets a reminder that is due at once, and waits for it on Telegram."""

    def act(self, attempt):
        due = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        content = f"---\nkind: once\nschedule: {due}\nreminder: true\n---\nPlease remind {attempt.token}.\n"
        path = f"/v1/agents/{self.agent_id}/memory/files/schedules/{attempt.token}.md"
        sent, seen = self.rig.telegram.sent, len(self.rig.telegram.sent)
        attempt.acknowledged = self.succeeded(self.http.put(path, json={"content": content}))

        def has_come():
            named = any(attempt.token in TOKEN.findall(one.text) for one in sent[seen:])
            return named or attempt.token in self.rig.provider.garbled

        return attempt.acknowledged and self.wait(has_come)


class Poster(Client):
    """Starts a run whose outcome is posted back to it."""

    def act(self, attempt):
        posts, seen = self.rig.receiver.posts, len(self.rig.receiver.posts)
        body = {"input": f"Please deliver {attempt.token}.", "callback_url": self.rig.receiver.url}
        answer = self.http.post(f"/v1/agents/{self.agent_id}/messages/async", json=body)
        if not self.succeeded(answer, 409):
            return False
        attempt.acknowledged, attempt.made = True, answer.json()["id"]
        return self.wait(lambda: any(attempt.made.encode() in post.body for post in posts[seen:]))
