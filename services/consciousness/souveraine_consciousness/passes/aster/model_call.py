"""Gathers what Aster is shown, and asks her model to review the exchanges."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo

from souveraine.core.schedule_set import ScheduleEntry
from souveraine.domain.facts.book import FactBook
from souveraine.domain.passes import ASTER
from souveraine.domain.text import clip, estimate_tokens
from souveraine.domain.times import parse_timestamp, parse_zone
from souveraine.errors import Invalid
from souveraine.store.conversation import exchanges as stored_exchanges
from souveraine.v1.bifrost_pb2 import TIER_STRUCTURED
from souveraine.v1.memfs_pb2 import File
from souveraine.v1.messages_pb2 import ROLE_TOOL
from souveraine_consciousness.common.facts.listing import Listing, list_facts
from souveraine_consciousness.common.guard import require_policy
from souveraine_consciousness.common.job import Job
from souveraine_consciousness.common.llm.asker import Asker
from souveraine_consciousness.common.llm.forms import Form, form_for
from souveraine_consciousness.passes.aster import cautious
from souveraine_consciousness.passes.aster.answer import Review
from souveraine_consciousness.passes.aster.exchanges import Exchange, Said, numbered, transcript
from souveraine_consciousness.passes.aster.prompt import (
    ReviewPrompt,
    latest_lines,
    ledgers,
    other_files,
    sections,
)
from souveraine_consciousness.passes.aster.reading import read_agents, read_own
from souveraine_consciousness.passes.aster.reminders import list_schedules

_EARLIER_EXCHANGES = 2


@dataclass(frozen=True)
class Answer:
    """A review, with all that its numbers stand for."""

    review: Review
    messages: dict[int, Said]
    book: FactBook
    facts: Listing = field(default_factory=Listing)
    schedules: Sequence[ScheduleEntry] = ()
    suggests: bool = False
    """Its facts wait for the person to accept them."""
    rated: bool = True
    """The model was asked how important they are."""


@dataclass(frozen=True)
class Reviewer:
    job: Job
    form: Form
    asker: Asker
    prompt: ReviewPrompt
    own: Sequence[File]
    """Her blocks and ledgers, as the job found them."""

    @classmethod
    async def of(cls, job: Job) -> "Reviewer":
        asker = Asker(job.backend, job.agent, TIER_STRUCTURED, ASTER.name, temperature=0, job=job)
        own, model = await asyncio.gather(read_own(job.memory), asker.model())
        form = form_for(job.flags.n1_form, model, job.backend.settings.starter)
        prompt = ReviewPrompt.of(own, model.context_window, full=form == "full")
        return cls(job, form, replace(asker, examples=prompt.examples), prompt, own)

    @property
    def zone(self) -> tzinfo:
        return parse_zone(self.job.agent.config.timezone)

    async def review(self, exchanges: Sequence[Exchange], findings: Sequence[str]) -> Answer:
        job, prompt, messages = self.job, self.prompt, numbered(exchanges)
        policy = await require_policy(job.backend, job.agent.id)
        book, schedule_set, outline = await read_agents(job, policy)
        if self.form == "cautious":
            return await self._review_cautiously(exchanges[0], book, schedule_set.live)
        # An earlier round may have had something forgotten.
        own = await read_own(job.memory) if findings else self.own
        earlier = await self._earlier(exchanges[0])
        visible = [each for each in schedule_set.live if not policy.hides(f"read:memory/{each.file.path}")]
        schedules, listed = list_schedules(visible, job.agent.config.timezone, prompt.schedule_tokens)
        rest = self._background(listed, outline, own, earlier)
        found = clip("\n".join(findings), prompt.findings_tokens)
        rest += transcript(exchanges, self.zone, prompt.transcript_tokens - estimate_tokens(found))
        if found:
            rest += f"\n\nYou have answered once already. Since then:\n{found}"
        said = [one.text for one in messages.values() if one.by_person]
        facts = await list_facts(job.backend, job.agent, book, prompt.room - estimate_tokens(rest), said)
        review = await self.asker.structured(
            prompt.shape,
            prompt.instructions,
            sections({"Facts": facts.text or "None yet."}) + rest,
            prompt.answer_tokens,
            may_blame=not earlier,
        )
        return Answer(Review(**dict(review)), messages, book, facts, schedules)

    def _background(self, schedules: str, outline: str, own: Sequence[File], earlier: Sequence[Said]) -> str:
        tokens = self.prompt.aside_tokens
        return sections(
            {
                "Schedules": schedules or "None.",
                "Memory files": clip(other_files(outline), tokens) if self.form == "full" else "",
                "Your ledgers, already handled": clip(ledgers(own), tokens) if self.form == "full" else "",
                "Earlier in the conversation, already reviewed": latest_lines(earlier, tokens),
            }
        )

    async def _earlier(self, exchange: Exchange) -> list[Said]:
        """Left out after a failure, since it may be what the model could not take."""
        if self.job.lease.failures:
            return []
        found = await self.job.backend.store.read(
            stored_exchanges.before, exchange.messages[0], _EARLIER_EXCHANGES
        )
        return [said for each in found for said in Exchange(*each).said if said.message.role != ROLE_TOOL]

    async def _review_cautiously(
        self, exchange: Exchange, book: FactBook, schedules: Sequence[ScheduleEntry]
    ) -> Answer:
        messages = numbered([exchange])
        if not (theirs := {number: said.text for number, said in messages.items() if said.by_person}):
            return Answer(Review(facts=[], reminders=[], promises=[], alerts=[]), messages, book)
        review, asked = await cautious.review_message(
            self.asker,
            max(theirs),
            "\n".join(theirs.values()),
            datetime.fromtimestamp(exchange.began_at, self.zone),
            may_remind=not any(_was_made_during(entry, exchange) for entry in schedules),
        )
        # The agent may have saved it with a tool, and this model cannot tell whether two facts are the same.
        used_tool = any(message.role == ROLE_TOOL and not message.failed for message in exchange.messages)
        return Answer(review, messages, book, suggests=used_tool or not asked, rated=False)


def _was_made_during(entry: ScheduleEntry, exchange: Exchange) -> bool:
    with suppress(Invalid):
        made = parse_timestamp(entry.schedule.created_at).timestamp()
        during = int(exchange.began_at) <= made <= exchange.messages[-1].created_at
        used_tool = any(m.role == ROLE_TOOL and m.name == "schedule" for m in exchange.messages)
        return during and (used_tool or entry.schedule.source == "agent")
    return False
