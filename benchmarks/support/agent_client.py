"""One agent, driven and inspected over HTTP alone."""

import math
import time

CURRENT = ("active", "archived")
_MOST_FAILURES = 6
_POLL_SECONDS = 0.5


class AgentClient:
    def __init__(self, stack, **fields):
        self.http = stack.http(timeout=None)
        self.id = self.request("POST", "/v1/agents", **fields)["id"]
        self.path = f"/v1/agents/{self.id}"

    def request(self, method, path, params=None, **body):
        response = self.http.request(method, path, params=params, json=body if method != "GET" else None)
        if response.is_error:
            raise RuntimeError(f"{method} {path} gave {response.status_code}: {response.text}")
        return response.json()

    def get(self, path, **params):
        return self.request("GET", self.path + path, params)

    def post(self, path, **body):
        return self.request("POST", self.path + path, **body)

    def settle(self, deadline=math.inf):
        """Waits until each pass has finished its work or keeps failing. Returns the troubles, in words."""
        while True:
            passes = self.get("/passes")
            stuck = [each for each in passes if each["paused"] or each["failures"] >= _MOST_FAILURES]
            if not any(each["lag"] for each in passes if each not in stuck):
                return [f"{each['id']} is stuck: {each['last_error']}" for each in stuck] + [
                    f"{each['id']} set aside {each['last_set_aside']}" for each in passes if each["set_aside"]
                ]
            if time.monotonic() > deadline:
                raise TimeoutError
            time.sleep(_POLL_SECONDS)

    def files(self):
        """The content of every file at the head of the memory, by path."""
        paths = []
        while page := self.get("/memory/files", **{"after": paths[-1]} if paths else {}):
            paths += [entry["path"] for entry in page]
        return {path: self.get(f"/memory/files/{path}")["content"] for path in paths}

    def facts(self):
        statuses = (*CURRENT, "retired", "suggested")
        return [fact for status in statuses for fact in self.get("/facts", status=status)]

    def model_calls(self, skipped):
        """The number of calls by purpose, other than those to the model with the name `skipped`."""
        return [
            (row["purpose"], row["model_calls"])
            for row in self.get("/usage")
            if not (row["model"] or "").endswith(skipped)
        ]
