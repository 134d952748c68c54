"""Random lives of facts, corrections, edits, compactions and forgettings, against what should be known.

A life has a few topics, and each statement gives one of them a value that is a word of its own. The test
plays a model that always judges rightly, so whatever goes wrong is the code's doing.
"""

import re
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from random import Random

import pytest

from souveraine.domain.facts import forgetting, lines, room
from souveraine.domain.facts.book import FactBook, holds_records
from souveraine.domain.facts.operations import Operation, apply
from souveraine.domain.redaction import Redaction
from souveraine.v1.memfs_pb2 import File

HUMAN = "system/human.md"
TOPICS = ["home", "job", "allergy", "pet", "sport", "diet"]
VALUE = re.compile(r"value\d+x")


@dataclass
class Known:
    """One line that should be current."""

    values: dict
    """By topic."""
    stated_at: float
    is_core: bool = False
    stated: set = field(default_factory=set)
    """The values whose messages it leads to."""
    history: set = field(default_factory=set)
    """The outdated values behind it."""
    merged: set = field(default_factory=set)
    """The values of all the originals that were ever merged into it."""
    originals: tuple = ()
    """Set while it is as the merge wrote it."""

    @property
    def text(self):
        if len(self.values) == 1:
            return "The {} is {}.".format(*next(iter(self.values.items())))
        return f"({', '.join(f'{value} as {topic}' for topic, value in self.values.items())})"

    @property
    def id(self):
        return lines.id_of(self.text)

    def without(self, value):
        """What is still known after the value is forgotten."""
        if value not in {*self.values.values(), *self.merged}:
            return [self]
        return [kept for original in self.originals for kept in original.without(value)]


class Life:
    def __init__(self, seed):
        self.random = Random(seed)
        self.files = {HUMAN: File(path=HUMAN)}
        self.now = datetime(2030, 3, 1, tzinfo=UTC).timestamp()
        self.count = 0
        self.known = []
        self.past = set()
        """The outdated values that had a line of their own, which must stay as history."""
        self.forgotten = set()

    @property
    def book(self):
        return FactBook(self.files.values())

    def commit(self, book):
        for change in book.changes():
            self.files[change.path] = File(path=change.path, body=change.write)

    def do(self, kind, text="", targets=(), **fields):
        book, fields = self.book, {"stated_at": self.now} | fields
        apply(book, Operation(kind=kind, text=text, targets=[each.id for each in targets], **fields), UTC)
        self.commit(book)

    def new_value(self):
        self.count += 1
        return f"value{self.count}x"

    def take_one(self):
        return self.known.pop(self.random.randrange(len(self.known)))

    def outdate(self, line):
        self.past |= set(line.values.values()) if len(line.values) == 1 else set()

    def step(self):
        self.now += self.random.choice([60, 7 * 3600, 20 * 86_400])
        events = {self.say: 8}
        if self.known:
            events |= {self.an_older_statement_arrives: 2, self.retire: 1, self.edit: 1, self.archive: 2}
            events |= {self.forget_a_text: 2, self.forget_a_message: 1, self.forget_a_fact: 1}
        if len(self.known) > 1:
            events[self.merge] = 4
        self.random.choices(list(events), list(events.values()))[0]()

    def say(self):
        """A new fact, or a correction."""
        topic, value = self.random.choice(TOPICS), self.new_value()
        importance = self.random.choice(lines.IMPORTANCES)
        fields = {"source": f"message-{value}", "importance": importance}
        new = Known({topic: value}, self.now, importance == "core", {value})
        if old := next((line for line in self.known if topic in line.values), None):
            new.values, new.is_core = old.values | new.values, new.is_core or old.is_core
            new.history, new.merged = old.history | {old.values[topic]}, old.merged
            self.do("replace", new.text, [old], **fields)
            self.known.remove(old)
            self.outdate(old)
        else:
            self.do("add", new.text, **fields)
        self.known.append(new)

    def an_older_statement_arrives(self):
        """As a compaction finds it."""
        line = self.random.choice(self.known)
        late = Known({self.random.choice(list(line.values)): self.new_value()}, line.stated_at - 30)
        self.do("replace", late.text, [line], stated_at=late.stated_at, from_history=True)
        self.outdate(late)

    def retire(self):
        self.do("retire", targets=[line := self.take_one()])
        self.outdate(line)

    def edit(self):
        """A person deletes a line, or rewords it, which parts it from its record."""
        old, written = self.take_one(), ""
        [fact] = self.book.with_id(old.id)
        if self.random.random() < 0.7:
            self.known.append(new := Known({topic: self.new_value() for topic in old.values}, self.now))
            written = fact.line.replace(old.text, new.text)
        self.files[fact.path].body = self.files[fact.path].body.replace(fact.line, written)

    def archive(self):
        room.archive(book := self.book, self.random.randint(1, 60), date(2030, 4, 1))
        self.commit(book)

    def merge(self):
        one, other = self.take_one(), self.take_one()
        new = Known(one.values | other.values, max(one.stated_at, other.stated_at), originals=(one, other))
        new.is_core, new.stated = one.is_core or other.is_core, one.stated | other.stated
        new.history, new.merged = (
            one.history | other.history,
            {*new.values.values(), *one.merged, *other.merged},
        )
        self.do("merge", new.text, [one, other])
        self.known.append(new)

    def forget_a_text(self):
        held = [value for line in self.known for value in (*line.values.values(), *sorted(line.merged))]
        value = self.random.choice(held * 3 + sorted(self.past))
        self.forget(texts=[value.upper()])
        self.expect_gone(value)

    def forget_a_message(self):
        if stated := sorted(value for line in self.known for value in line.stated):
            self.forget(message_ids=[f"message-{(value := self.random.choice(stated))}"])
            self.expect_gone(value)

    def forget_a_fact(self):
        line = self.take_one()
        self.forget(fact_ids=[line.id])
        self.forgotten |= {*line.values.values(), *line.history}
        self.past -= line.history

    def expect_gone(self, value):
        self.known = [kept for line in self.known for kept in line.without(value)]
        self.forgotten.add(value)
        self.past.discard(value)

    def forget(self, texts=(), fact_ids=(), message_ids=()):
        """As the server does it: the facts that go add their texts, and every file loses what matches."""
        gone = forgetting.taken(book := self.book, fact_ids, message_ids, Redaction(texts).matches)
        survivors = forgetting.survivors(book, gone)
        redaction = Redaction([*texts, *(fact.text for fact in gone)])
        for file in self.files.values():
            file.body = file.body if holds_records(file.path) else redaction.remove(file.body)
        forgetting.revive(book := self.book, survivors)
        self.commit(book)

    def check(self):
        facts = self.book.facts
        assert sorted(fact.text for fact in facts if fact.is_current) == sorted(
            line.text for line in self.known
        )
        prompt = self.files[HUMAN].body
        assert all(line.text in prompt for line in self.known if line.is_core)
        assert self.past.isdisjoint(VALUE.findall(prompt))
        kept = {value for fact in facts for value in VALUE.findall(fact.text)}
        assert self.past <= kept
        assert kept.isdisjoint(self.forgotten)


@pytest.mark.parametrize("first_seed", range(0, 200, 50))
def test_the_memory_holds_exactly_what_should_be_known(first_seed):
    for seed in range(first_seed, first_seed + 50):
        life = Life(seed)
        for step in range(40):
            try:
                life.step()
                life.check()
            except AssertionError as error:
                raise AssertionError(f"seed {seed}, step {step}:\n{life.files}") from error
