from tests.support.waiting import wait_until

NOTICE = "X-Souveraine-Search-Notice"
QUIET = {"n1_enabled": False, "reflection_enabled": False, "archivist_enabled": False}


class Memory:
    """One agent, through the HTTP API."""

    def __init__(self, http, switches=None, **settings):
        self.http = http
        self.id = self.post("/v1/agents", _souveraine=QUIET | (switches or {}), **settings)["id"]

    def post(self, path, **body):
        response = self.http.post(path, json=body)
        assert response.status_code == 200, response.text
        self.notice = response.headers.get(NOTICE)
        return response.json()

    def conversation(self):
        return self.post(f"/v1/conversations?agent_id={self.id}")["id"]

    def bring(self, *messages, conversation=None):
        """A bare text is a user's message. Returns the ids."""
        said = [{"role": "user", "content": each} if isinstance(each, str) else each for each in messages]
        path = f"/v1/conversations/{conversation or self.conversation()}/import"
        return self.post(path, messages=said)["message_ids"]

    def archive(self, text, **fields):
        return self.post(f"/v1/agents/{self.id}/archival-memory", text=text, **fields)[0]["id"]

    def say(self, text):
        return self.post(f"/v1/agents/{self.id}/messages", input=text)

    def index(self):
        return self.http.get(f"/v1/agents/{self.id}/index").json()

    def settle(self, timeout=120):
        wait_until(lambda: self.index()["pending"] == 0, timeout)
        return self

    def search(self, query, **options):
        return self.post("/v1/messages/search", query=query, agent_id=self.id, **options)

    def texts(self, query, **options):
        return [hit["content"] for hit in self.search(query, **options)]

    def passages(self, query, **options):
        found = self.post("/v1/passages/search", query=query, agent_id=self.id, **options)
        return [hit["passage"]["text"] for hit in found]
