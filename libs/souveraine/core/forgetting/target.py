"""`Selection` is what a caller names, and `Target` is all that goes with it."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel
from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.core.facts import load_book
from souveraine.core.forgetting.retellings import reflections_on, saved_by_tools
from souveraine.domain.facts import forgetting
from souveraine.domain.facts.book import FactBook
from souveraine.domain.messages import new_message, text_of
from souveraine.domain.passages import passage_path
from souveraine.domain.redaction import MAX_TEXTS, Redaction
from souveraine.domain.scrubber import Scrubber, matchable, quotes_of
from souveraine.errors import Invalid, NotFound, TooLarge
from souveraine.store.agent.agents import Agent
from souveraine.store.background import pass_notes, whispers
from souveraine.store.documents import attachments
from souveraine.store.forgetting import messages
from souveraine.v1.messages_pb2 import ROLE_USER, Message

MOST_MESSAGES = 100
MOST_FACTS = 20
FEW_FACTS = 5
"""Above this, a text may also take no more than half of the facts."""
_DISTINCT_BYTES = 24
"""A message or passage this long is also forgotten wherever it is repeated in full."""
_DISTINCT_NOTE_BYTES = 16
"""The same for what a model wrote about it, which a person is less likely to have said too."""


@dataclass(frozen=True)
class Selection:
    texts: Sequence[str] = ()
    message_ids: Sequence[str] = ()
    fact_ids: Sequence[str] = ()
    passage_ids: Sequence[str] = ()
    conversation_id: str = ""
    """All its messages are selected, and it is deleted."""
    retracted: bool = False
    """The messages are an exchange that an edit replaces. What they changed in memory is undone, but their
    words are no secret: they stay wherever else they were said."""


class Target(BaseModel):
    """It is stored, sealed, before anything is changed, since the ids lead nowhere afterwards."""

    texts: list[str] = []
    quotes: list[str] = []
    message_ids: list[str] = []
    fact_ids: list[str] = []
    passage_ids: list[str] = []
    document_ids: list[str] = []
    """The files that came with the messages."""
    revived_fact_ids: list[str] = []
    sourceless_fact_ids: list[str] = []
    """The named facts that lead to no message."""

    def scrubber(self) -> Scrubber:
        return Scrubber(self.texts, self.message_ids, self.quotes)

    def joined(self, other: "Target") -> "Target":
        return Target(**{name: _unique([*own, *getattr(other, name)]) for name, own in self})


async def check(backend: Backend, agent: Agent, selection: Selection, *, limited: bool) -> None:
    """Refuses an empty selection and, if `limited`, texts so common that they would gut the memory."""
    named = [*selection.message_ids, *selection.fact_ids, *selection.passage_ids]
    if not (selection.texts or named or selection.conversation_id):
        raise Invalid("name a text to forget, or the ids of messages, facts or passages")
    if len(named) > MAX_TEXTS:
        raise TooLarge(f"at most {MAX_TEXTS:,} ids can be forgotten at once")
    if not (redaction := Redaction(selection.texts)) or not limited:
        return
    facts = [fact for fact in (await load_book(backend, agent)).facts if fact.is_current]
    fact_count = sum(redaction.matches(fact.text) for fact in facts)
    message_count = await backend.store.read(messages.count_said, agent.id, redaction.matches)
    if message_count > MOST_MESSAGES or fact_count > min(MOST_FACTS, max(FEW_FACTS, len(facts) // 2)):
        raise Invalid(
            f"The text is too common: it is in {fact_count} of {len(facts)} facts and in {message_count} "
            "of the user's messages. Nothing was forgotten. Give more of its words. A person can see all "
            "that it takes with `dry_run`, and forget that with `force`."
        )


async def require_known(backend: Backend, agent: Agent, selection: Selection) -> None:
    """Raises `NotFound` for an id that is not the agent's."""
    found = await backend.store.read(messages.own_messages, agent.id, selection.message_ids)
    known = {message.id for message in found} | (await _passages(backend, agent, selection)).keys()
    if selection.fact_ids:
        known |= {fact.id for fact in (await load_book(backend, agent)).facts}
    for each in (*selection.message_ids, *selection.fact_ids, *selection.passage_ids):
        if each not in known:
            raise NotFound(
                f"{each[:100]} is not among the agent's messages, facts and passages. "
                "To erase what is forgotten or deleted already, give its text."
            )


async def resolve(backend: Backend, agent: Agent, selection: Selection) -> Target:
    """An id that leads nowhere is passed over, so that a repeat does no harm."""
    book = await load_book(backend, agent)
    if selection.retracted:
        return await backend.store.read(_retracted, agent, book, selection.message_ids)
    passages = await _passages(backend, agent, selection)
    sources = [each for f in forgetting.with_lineage(book, selection.fact_ids) for each in f.record.sources]

    def read(connection: Connection) -> tuple[Target, list[Message]]:
        named = messages.own_messages(connection, agent.id, selection.message_ids)
        stating = messages.own_messages(connection, agent.id, sources)
        deleted = messages.of_conversation(connection, selection.conversation_id)
        chosen = messages.with_replies(connection, agent.id, [*named, *deleted])
        # The other facts that these exchanges stated are not forgotten, so their words may stand elsewhere.
        whole = [*chosen, *messages.with_replies(connection, agent.id, stating)]
        repeated = [*(text_of(message.content) for message in named), *passages.values()]
        texts = [text for text in repeated if len(text.encode()) >= _DISTINCT_BYTES]
        texts += messages.summaries_of(connection, whole)
        facts = _facts(book, selection, chosen)
        made = [*saved_by_tools(chosen), *pass_notes.reminders_from(connection, agent.id, chosen)]
        staying = "\n".join(fact.text for fact in book.facts if fact.id not in facts.fact_ids)
        notes = [note for note in pass_notes.notes_on(connection, agent.id, whole) if note not in staying]
        texts += [text for text in (*made, *notes) if len(text.encode()) >= _DISTINCT_NOTE_BYTES]
        quoted = [*whole, *(new_message(ROLE_USER, text) for text in passages.values())]
        target = Target(
            texts=_unique([*selection.texts, *(piece for text in texts for piece in matchable(text))]),
            quotes=quotes_of(quoted),
            message_ids=_unique([*(message.id for message in whole), *sources]),
            passage_ids=list(selection.passage_ids),
            document_ids=[each.id for each in attachments.only_with(connection, agent.id, whole)],
        )
        return target.joined(facts), whole

    target, whole = await backend.store.read(read)
    reflections = await reflections_on(backend.memory(agent), whole)
    return target.joined(Target(texts=[piece for text in reflections for piece in matchable(text)]))


def _retracted(connection: Connection, agent: Agent, book: FactBook, message_ids: Sequence[str]) -> Target:
    exchange = messages.own_messages(connection, agent.id, message_ids)
    told = [whisper.text for whisper in whispers.about(connection, message_ids)]
    made = [*saved_by_tools(exchange), *pass_notes.reminders_from(connection, agent.id, exchange), *told]
    gone = forgetting.known_only_from(book, message_ids)
    staying = "\n".join(fact.text for fact in book.facts if fact not in gone and fact.day)
    texts = [text for text in made if len(text.encode()) >= _DISTINCT_NOTE_BYTES and text not in staying]
    return Target(
        texts=_unique([piece for text in texts for piece in matchable(text)]),
        message_ids=list(message_ids),
        fact_ids=[fact.id for fact in gone],
        revived_fact_ids=[*forgetting.survivors(book, gone), *forgetting.overruled(book, gone, told)],
    )


def _facts(book: FactBook, selection: Selection, chosen: Sequence[Message]) -> Target:
    redaction = Redaction(selection.texts)
    gone = forgetting.taken(book, selection.fact_ids, {message.id for message in chosen}, redaction.matches)
    return Target(
        texts=[piece for fact in gone if not redaction.matches(fact.text) for piece in matchable(fact.text)],
        fact_ids=[fact.id for fact in gone],
        revived_fact_ids=forgetting.survivors(book, gone),
        sourceless_fact_ids=[f.id for f in gone if f.id in selection.fact_ids and not f.record.sources],
    )


async def _passages(backend: Backend, agent: Agent, selection: Selection) -> dict[str, str]:
    """The texts of the selected passages, by id."""
    memory, found = backend.memory(agent), dict[str, str]()
    for archive_id in ("", *agent.config.archives) if selection.passage_ids else ():
        ids = {passage_path(each, archive_id): each for each in selection.passage_ids}
        files = await (memory.shared if archive_id else memory.own).files(ids)
        found |= {ids[path]: file.body for path, file in files.items()}
    return found


def _unique(values: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(values))
