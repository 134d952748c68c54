"""Clients that tell one agent words in every way there is, and one that has it forget them."""

from dataclasses import dataclass

from tests.e2e.faults.clients.client import Client
from tests.e2e.faults.clients.speakers import Chatter
from tests.e2e.faults.outside import fact_about, word_of
from tests.support.exports import as_bytes, chatgpt_chat

_CHATS_IN_AN_EXPORT = 3


@dataclass
class Word:
    """Each of its states is None while a request for it has no known outcome."""

    source: str
    told: bool | None = None
    corrected: bool | None = False
    forgotten: bool | None = False
    erased: bool | None = False
    fact_id: str = ""


def document_text(token):
    return f"These are the notes of {token}.\n\nThe word is {word_of(token)}."


def imported_texts(token):
    return [f"This is {token}. The word is {word_of(token)}.", f"I have read {token}."]


class Confider(Chatter):
    """Says a word, of which Aster makes a fact."""

    verbs = ("remember",)

    def order(self, attempt):
        order = super().order(attempt)
        # Before any padding, which Aster's prompt cuts short.
        told = f". My word is {word_of(attempt.token)}."
        return order.replace(".", told, 1) if attempt.verb == "remember" else order

    def act(self, attempt):
        went_well = super().act(attempt)
        if attempt.verb == "remember":
            self.rig.words[word_of(attempt.token)] = Word("chat", told=bool(went_well) or None)
        return went_well


class Curator(Client):
    """Adds facts by hand, and corrects them."""

    def act(self, attempt):
        path, text = f"/v1/agents/{self.agent_id}/facts", word_of(attempt.token)
        own = [w for w in list(self.rig.words.values()) if w.fact_id and w.corrected is w.forgotten is False]
        word = self.rig.words[text] = Word("route")
        if own and self.chance.random() < 0.5:
            (old := own[-1]).corrected = None
            answer = self.http.patch(f"{path}/{old.fact_id}", json={"text": fact_about(text)})
            old.corrected = answer.is_success or None
            excused = [404] * (old.forgotten is not False)
        else:
            answer, excused = self.http.post(path, json={"text": fact_about(text)}), []
        if self.succeeded(answer, *excused):
            attempt.acknowledged, word.fact_id, word.told = True, answer.json()["id"], True
        return attempt.acknowledged


class Uploader(Client):
    """Uploads a document and waits until it has been read. It deletes some of them again."""

    def hold_folder(self):
        folder = self.http.post("/v1/folders/", json={"name": "notes"}).raise_for_status().json()
        self.http.patch(f"/v1/agents/{self.agent_id}/folders/attach/{folder['id']}").raise_for_status()
        self.path = f"/v1/folders/{folder['id']}"
        return self

    def act(self, attempt):
        word = self.rig.words[word_of(attempt.token)] = Word("document")
        file = f"{attempt.token}.txt", document_text(attempt.token).encode()
        if not self.succeeded(answer := self.http.post(f"{self.path}/upload", files={"file": file})):
            return False
        attempt.acknowledged, attempt.made = True, answer.json()["id"]
        path = f"{self.path}/files/{attempt.made}"
        state = self.wait_for_state(path, "processing_status", "completed", "error")
        if state.get("processing_status") != "completed":
            return False
        if self.chance.random() < 0.4:
            attempt.deleted = None
            attempt.deleted = self.succeeded(self.http.delete(f"{self.path}/{attempt.made}")) or None
        else:
            word.told = True
        return True


class Importer(Client):
    """Imports ever newer exports, each of which has the latest chats of the one before."""

    def act(self, attempt):
        path, chats = f"/v1/agents/{self.agent_id}/imports", self.attempts[-_CHATS_IN_AN_EXPORT:]
        self.rig.words[word_of(attempt.token)] = Word("import")
        if len(chats) > 1 and chats[-2].made is None and not self._stop_those_cut_off(path):
            return False
        export = as_bytes([chatgpt_chat(one.token, *imported_texts(one.token)) for one in chats])
        if not self.succeeded(answer := self.http.post(path, content=export), 429):
            return False
        attempt.made = answer.json()["id"]
        for one in chats:
            one.acknowledged = True
        if self.wait_for_state(f"{path}/{attempt.made}", "status", "done", "failed").get("status") != "done":
            return False
        for one in chats:
            self.rig.words[word_of(one.token)].told = True
        return True

    def _stop_those_cut_off(self, path):
        """The server would take a minute to give up on them."""
        if not self.succeeded(listed := self.http.get(path, params={"limit": 1000})):
            return False
        cut_off = [job["id"] for job in listed.json() if job["status"] == "reading"]
        return all(self.succeeded(self.http.delete(f"{path}/{job_id}")) for job_id in cut_off)


class Forgetter(Client):
    """Forgets one of the latest words, which passes and other clients may still be working on."""

    erases = False
    _unanswered = None

    def act(self, attempt):
        known = [(text, word) for text, word in list(self.rig.words.items()) if word.told]
        wanted = [(text, w) for text, w in known if not (w.erased if self.erases else w.forgotten)]
        text, word = self._unanswered = self._unanswered or self.chance.choice((wanted or known)[-4:])
        word.forgotten = word.forgotten or None
        word.erased = word.erased or (None if self.erases else word.erased)
        answer = self.http.post(
            f"/v1/agents/{self.agent_id}/forget", json={"text": text, "erase": self.erases}
        )
        # It is not asked for again, so that the server has to keep its word.
        attempt.acknowledged = self.succeeded(answer) or "the server will finish it" in answer.text
        if attempt.acknowledged:
            self._unanswered = None
            word.forgotten, word.erased = True, self.erases or word.erased
        return attempt.acknowledged


class Eraser(Forgetter):
    erases = True
