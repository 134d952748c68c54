"""Random lives of facts, corrections, edits, compactions and forgettings, against what should be known.

A life has a few topics, and each statement gives one of them a value that is a word of its own. The test
plays a model that always judges rightly, so whatever goes wrong is the code's doing.
"""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from souveraine.domain.facts import forgetting, lines, room
from souveraine.domain.facts.book import FactBook, holds_records
from souveraine.domain.facts.operations import Operation, apply
from souveraine.domain.redaction import Redaction
from souveraine.v1.memfs_pb2 import File

HUMAN = "system/human.md"
START = datetime(2030, 3, 1, tzinfo=UTC).timestamp()
VALUE = re.compile(r"value\d+x")
TOPICS = st.sampled_from(["home", "job", "allergy", "pet", "sport"])
IMPORTANCES = st.sampled_from(lines.IMPORTANCES)
PICKS = st.integers(0, 1000)


@dataclass
class Statement:
    topic: str
    value: str
    stated_at: float
    is_core: bool = False

    @property
    def text(self):
        return f"The {self.topic} is {self.value}."

    @property
    def message_id(self):
        return f"message-{self.value}"


class Life(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.files = {HUMAN: File(path=HUMAN)}
        self.now = START
        self.count = 0
        self.true = {}
        """By topic, the statement that must be known."""
        self.past = set()
        """The values that must be kept as history."""
        self.forgotten = set()

    @property
    def book(self):
        return FactBook(self.files.values())

    def commit(self, book):
        for change in book.changes():
            self.files[change.path] = File(path=change.path, body=change.write)

    def statement(self, topic, stated_at=None):
        self.count += 1
        self.now += 7 * 3600
        return Statement(topic, f"value{self.count}x", stated_at or self.now)

    def holder(self, topic):
        """The current fact about a topic."""
        return next(f for f in self.book.facts if f.is_current and self.true[topic].value in f.text)

    def topics_in(self, fact):
        return [topic for topic, said in self.true.items() if said.value in fact.text]

    def pick(self, number):
        return sorted(self.true)[number % len(self.true)]

    def do(self, **operation):
        book = self.book
        apply(book, Operation(**operation), UTC)
        self.commit(book)

    def enter(self, said, importance, from_history=False):
        fields = {"stated_at": said.stated_at, "source": said.message_id, "importance": importance}
        if old := self.true.get(said.topic):
            fact = self.holder(said.topic)
            text = said.text if from_history else fact.text.replace(old.value, said.value)
            self.do(kind="replace", targets=[fact.id], text=text, from_history=from_history, **fields)
        else:
            self.do(kind="add", text=said.text, from_history=from_history, **fields)

    @initialize()
    def begin(self):
        for topic in ("home", "job", "pet"):
            self.say(topic, "normal")

    @rule(topic=TOPICS, importance=IMPORTANCES)
    def say(self, topic, importance):
        """A new fact, or a correction."""
        said, old = self.statement(topic), self.true.get(topic)
        said.is_core = importance == "core" or bool(old and old.is_core)
        self.enter(said, importance)
        self.past |= {old.value} if old else set()
        self.true[topic] = said

    @precondition(lambda self: self.true)
    @rule(number=PICKS)
    def an_older_statement_arrives_late(self, number):
        topic = self.pick(number)
        said = self.statement(topic, self.true[topic].stated_at - 60 - number)
        self.enter(said, "normal", from_history=True)
        self.past.add(said.value)

    @precondition(lambda self: self.true)
    @rule(number=PICKS)
    def retire(self, number):
        fact = self.holder(self.pick(number))
        self.now += 60
        self.do(kind="retire", targets=[fact.id], stated_at=self.now)
        self.past |= {self.true.pop(topic).value for topic in self.topics_in(fact)}

    @precondition(lambda self: self.true)
    @rule(number=PICKS, deletes=st.booleans())
    def a_person_edits_the_file(self, number, deletes):
        fact = self.holder(topic := self.pick(number))
        if deletes:
            line = ""
            for each in self.topics_in(fact):
                del self.true[each]
        else:
            line = fact.line.replace(self.true[topic].value, (said := self.statement(topic)).value)
            self.true[topic] = said
            for each in self.topics_in(lines.Fact(fact.path, line, "active")):
                self.true[each].is_core = False  # A reworded line has no record.
        self.files[fact.path].body = self.files[fact.path].body.replace(fact.line, line)

    @rule(tokens=st.integers(1, 60))
    def archive(self, tokens):
        book = self.book
        room.archive(book, tokens, date(2030, 4, 1))
        self.commit(book)

    @precondition(lambda self: self.true)
    @rule(one=PICKS, other=PICKS)
    def merge(self, one, other):
        facts = self.holder(self.pick(one)), self.holder(self.pick(other))
        if facts[0].id != facts[1].id:
            # In new words, so that no original's text is part of it.
            parts = (f"{t}: {self.true[t].value}" for fact in facts for t in self.topics_in(fact))
            self.do(kind="merge", targets=[f.id for f in facts], text=", ".join(parts), stated_at=self.now)

    @precondition(lambda self: self.true or self.past)
    @rule(number=PICKS)
    def forget_a_text(self, number):
        values = sorted(self.past | {said.value for said in self.true.values()})
        value = values[number % len(values)]
        self.forget(texts=[value.upper()])
        self.forgotten.add(value)

    @precondition(lambda self: self.true)
    @rule(number=PICKS)
    def forget_a_fact(self, number):
        fact = self.holder(self.pick(number))
        self.forget(fact_ids=[fact.id])
        assert not {fact.id, *fact.record.earlier} & {each.id for each in self.book.facts}

    @precondition(lambda self: self.true)
    @rule(number=PICKS)
    def forget_a_message(self, number):
        said = self.true[self.pick(number)]
        if said.message_id in self.holder(said.topic).record.sources:
            self.forget(message_ids=[said.message_id])
            self.forgotten.add(said.value)

    def forget(self, texts=(), fact_ids=(), message_ids=()):
        """As the server does it: the facts that go add their texts, and every file loses what matches."""
        book = self.book
        gone = forgetting.taken(book, fact_ids, message_ids, Redaction(texts).matches)
        survivors = forgetting.survivors(book, gone)
        redaction = Redaction([*texts, *(fact.text for fact in gone)])
        for file in self.files.values():
            file.body = file.body if holds_records(file.path) else redaction.remove(file.body)
        book = self.book
        forgetting.revive(book, survivors)
        self.commit(book)

        # A line goes whole. Of a merged line's other facts, those come back that nobody reworded since.
        lost = {value for fact in gone for value in VALUE.findall(fact.text)}
        revived = " ".join(fact.text for fact in book.facts if fact.is_current)
        for topic, said in list(self.true.items()):
            if said.value in lost and said.value not in revived:
                assert fact_ids or not self.is_plain_original(said, gone, texts, message_ids)
                del self.true[topic]
        self.past -= lost

    def is_plain_original(self, said, gone, texts, message_ids):
        """Whether it was not asked for, and a line that goes holds it only because of one merge."""
        if said.value.upper() in texts or said.message_id in message_ids:
            return False
        original = next((fact for fact in self.book.facts if fact.text == said.text), None)
        behind = [
            fact for fact in (*gone, *self.book.facts) if original and original.id in fact.record.earlier
        ]
        return len(behind) == 1 and behind[0].is_current

    @invariant()
    def exactly_the_true_values_are_current(self):
        current = [value for f in self.book.facts if f.is_current for value in VALUE.findall(f.text)]
        assert sorted(current) == sorted(said.value for said in self.true.values())

    @invariant()
    def the_prompt_has_every_core_fact_and_nothing_outdated(self):
        in_prompt = set(VALUE.findall(self.files[HUMAN].body))
        assert {said.value for said in self.true.values() if said.is_core} <= in_prompt
        assert in_prompt.isdisjoint(self.past)

    @invariant()
    def history_is_kept_and_what_was_forgotten_is_in_no_fact(self):
        kept = {value for fact in self.book.facts for value in VALUE.findall(fact.text)}
        assert self.past <= kept
        assert kept.isdisjoint(self.forgotten)


TestLife = Life.TestCase
TestLife.settings = settings(stateful_step_count=30)
