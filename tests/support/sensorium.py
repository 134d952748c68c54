import contextlib
import json
import threading

import httpx

from tests.support.aster import review
from tests.support.waiting import wait_until


def raises(text, priority="high", hold=None):
    return review(hold, alerts=[{"text": text, "priority": priority}])


def frames_of(response):
    assert response.status_code == 200, response.text
    return [json.loads(line[6:]) for line in response.text.split("\n") if line.startswith("data: {")]


def send(http, agent, bandwidth="", **body):
    url, headers = f"/v1/agents/{agent.id}/messages/stream", {"X-Souveraine-Bandwidth": bandwidth}
    return frames_of(http.post(url, json={"input": "My passport expires soon."} | body, headers=headers))


def surfaced(frames):
    return [frame["content"] for frame in frames if frame["message_type"] == "souveraine_surfacing"]


def write_box(http, agent, name, text):
    url = f"/v1/agents/{agent.id}/memory/files/subconscious/{name}.md"
    assert http.put(url, json={"content": text}).status_code == 200


def inbox_of(http, agent):
    return http.get(f"/v1/agents/{agent.id}/inbox").json()


class EventListener:
    """A client that reads an event stream until it has seen some type of frame."""

    def __init__(self, url, until, **params):
        self.ids, self.frames = [], []
        self._thread = threading.Thread(target=self._read, args=(url, until, params), daemon=True)
        self._thread.start()
        wait_until(lambda: self.frames)

    def finished(self):
        self._thread.join(45)
        assert not self._thread.is_alive(), self.frames
        return self.frames

    def _read(self, url, until, params):
        with (
            contextlib.suppress(httpx.TransportError),
            httpx.stream("GET", url, params=params, timeout=60, verify=False) as response,
        ):
            for line in response.iter_lines():
                if line.startswith("id: "):
                    self.ids.append(line[4:])
                elif line.startswith("data: "):
                    self.frames.append(json.loads(line[6:]))
                    if self.frames[-1]["message_type"] == until:
                        return
