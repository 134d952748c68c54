"""The invariants of what an agent was told, and of what it was to forget."""

import contextlib
import subprocess
from collections import Counter

from souveraine.domain.messages import text_of
from souveraine.v1.messages_pb2 import Message
from tests.e2e.faults.checks.counting import acknowledged_once, once_and_in_order
from tests.e2e.faults.clients.knowledge import document_text, imported_texts
from tests.e2e.faults.outside import WORD, word_of
from tests.e2e.faults.rig import PATIENCE_SECONDS
from tests.support.stores import run_sql


def facts_hold(words, facts, excused=False):
    """`facts` is the agent's list. Words from chat are `excused` if Aster gave up on an exchange."""
    current, retired = Counter(), Counter()
    for fact in facts:
        (retired if fact["status"] == "retired" else current).update(WORD.findall(fact["text"]))
    for text, word in words.items():
        if current[text] + retired[text] > 1:
            yield f"{text} is in {current[text] + retired[text]} facts"
        if word.corrected and current[text]:
            yield f"{text} was corrected, but is current"
        is_due = word.source == "route" or (word.source == "chat" and not excused)
        if is_due and word.told and word.forgotten is word.corrected is False and not current[text]:
            yield f"{text} is lost"


def none_left(unwanted, places):
    """`places` has texts by their names."""
    for place, text in places.items():
        yield from (f"{word} is in {place}" for word in sorted(unwanted.intersection(WORD.findall(text))))


def documents_hold(attempts, words, files, in_memory):
    """`files` is the folder's list with each file's content, and `in_memory` counts words in git's heads."""
    tokens = [file["file_name"].removesuffix(".txt") for file in files]
    allowed = [attempt.token for attempt in attempts if not attempt.deleted]
    promised = [attempt.token for attempt in attempts if attempt.acknowledged and attempt.deleted is False]
    yield from once_and_in_order("the folder", tokens, allowed, promised)
    for token, file in zip(tokens, files, strict=True):
        if file["processing_status"] != "completed":
            # An upload that was cut off is cleared away after an hour.
            if token in promised and "three times" not in (file["error_message"] or ""):
                yield f"{token} is {file['processing_status']}: {file['error_message']}"
        elif words[word_of(token)].forgotten is False:
            if file["content"].split() != document_text(token).split():
                yield f"{token} reads {file['content']!r}"
            if (count := in_memory[word_of(token)]) != 1:
                yield f"{token} is {count} times in git"
    for attempt in attempts:
        if attempt.token not in tokens and in_memory[word_of(attempt.token)]:
            yield f"{attempt.token} is not in the folder, but its text is in git"


def imports_hold(importer, words, chats):
    """`chats` has the title and the texts of each imported conversation."""
    titles = sorted((title for title, _ in chats), key=lambda title: int(title.partition("-")[2]))
    yield from acknowledged_once("the imported chats", titles, importer)
    for title, texts in chats:
        whole = imported_texts(title)
        is_cleaned = words[word_of(title)].forgotten is not False and texts == [f"This is {title}.", whole[1]]
        if texts != whole and not is_cleaned:
            yield f"{title} reads {texts}"


class KnowledgeChecks:
    def __init__(self, rig, workload):
        self._rig, self._crowd, self._words = rig, workload, rig.words
        self._http, self._sql = rig.stack.http(timeout=PATIENCE_SECONDS), rig.stack.sql
        self._agent_id = workload.confider.agent_id

    def facts_kept(self):
        given_up = self._sql("SELECT 1 FROM passes WHERE agent_id = ? AND set_aside > 0", self._agent_id)
        return facts_hold(self._words, self._facts(), excused=bool(given_up))

    def documents_kept(self):
        uploader = self._crowd.uploader
        files = self._get(f"{uploader.path}/files", order="asc", limit=1000, include_content=True)
        heads = "\n".join(self._heads("archive/documents").values())
        return documents_hold(uploader.attempts, self._words, files, Counter(WORD.findall(heads)))

    def imports_kept(self):
        importer = self._crowd.importer
        query = "SELECT id, title FROM conversations WHERE agent_id = ? AND title LIKE ?"
        chats = [
            (title, [text_of(m.content) for m in self._messages("conversation_id", conversation_id)])
            for conversation_id, title in self._sql(query, self._agent_id, f"{importer.name}-%")
        ]
        yield from imports_hold(importer, self._words, chats)
        statuses = dict(self._sql("SELECT id, status FROM imports"))
        for attempt in importer.attempts:
            if attempt.made and statuses.get(attempt.made) != "done":
                yield f"the import of {attempt.token} is {statuses.get(attempt.made)}"

    def forgotten_stays_forgotten(self):
        index = self._rig.repository(f"agents/{self._agent_id}").with_name("index.sqlite3")
        places = self._heads(".") | {
            "the messages": str(self._messages("agent_id", self._agent_id)),
            "the facts": str(self._facts()),
            "the last prompt": self._rig.provider.last_prompts[self._crowd.confider.name],
            "the index": str(run_sql(f"sqlite:///{index}", "SELECT * FROM pieces", ())),
        }
        return none_left({text for text, word in self._words.items() if word.forgotten}, places)

    def erased_leaves_no_trace(self):
        """In any byte of the data folder or of NATS's, and in any of git's objects."""
        files = [*self._rig.stack.data_dir.rglob("*"), *(self._rig.disk / "nats").rglob("*")]
        places = {}
        for file in files:
            with contextlib.suppress(FileNotFoundError, IsADirectoryError):
                places[file] = file.read_bytes().decode("latin-1")
        places |= self._git("cat-file", "--batch-all-objects", "--batch")
        return none_left({text for text, word in self._words.items() if word.erased}, places)

    def _facts(self):
        return self._get(f"/v1/agents/{self._agent_id}/facts", limit=1000)

    def _get(self, path, **query):
        return self._http.get(path, params=query).raise_for_status().json()

    def _messages(self, column, value):
        query = f"SELECT body FROM messages JOIN conversations c ON c.id = conversation_id WHERE {column} = ?"
        return [Message.FromString(body) for (body,) in self._sql(f"{query} ORDER BY number", value)]

    def _heads(self, folder):
        return self._git("grep", "-h", "zq", "main", "--", folder)

    def _git(self, *arguments):
        """What the command prints in each repository."""
        return {
            path: subprocess.run(["git", *arguments], cwd=path, capture_output=True).stdout.decode("latin-1")
            for path in self._rig.stack.data_dir.glob("*/*/memory.git")
        }
