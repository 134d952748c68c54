"""What the archivist and reflection share: the messages that they read, and the statements that they find."""

from collections.abc import Iterable, Mapping, Sequence

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from souveraine.core.facts import load_book
from souveraine.domain.credentials import mask
from souveraine.domain.facts.book import FactBook
from souveraine.domain.facts.lines import bare_text, holds_a_fact
from souveraine.domain.facts.statements import Source, Statement
from souveraine.domain.text import clean, clip, escape_closing_tags, estimate_tokens, one_line
from souveraine.domain.times import parse_zone
from souveraine.store.background import fact_jobs
from souveraine.v1.messages_pb2 import Message
from souveraine_consciousness.common.facts.prompt import WHAT_IS_A_FACT, WORDING
from souveraine_consciousness.common.guard import require_policy
from souveraine_consciousness.common.job import Job
from souveraine_consciousness.common.llm.transcript import Labels, transcript_lines

TIGHTEST_WINDOW = 4096
"""A smaller window has no room for the full instructions on facts."""
FEW_STATEMENTS = 5
"""What the reduced form asks for. Without a bound, a small model goes on until it is cut off."""
_USUAL_TOKENS = 45
_LONGEST_TOKENS = 300

_INSTRUCTIONS = f"""\
`statements` lists the lasting facts that people stated in the messages that begin with a number in \
brackets, each with that number as `message`. Take none from any other message. List what was said at the \
time, even if a later message changed it, and list the change too, as in "The user no longer has a car": \
the dates decide later which of them stands. Often there are none. If there are more than {{most}}, list \
those that matter most.
{WORDING}

{WHAT_IS_A_FACT}"""
REDUCED_INSTRUCTIONS = (
    "statements: the lasting facts that the user told about themselves, each as `text`, with the number of "
    "its message as `message`. Usually there are none."
)


class StatementAnswer(BaseModel):
    message: int
    text: str


class ShortStatement(StatementAnswer):
    text: str = Field(json_schema_extra={"maxLength": 160})


def instructions(tokens: int) -> str:
    """How to answer with statements, given the tokens that the answer has for them."""
    return _INSTRUCTIONS.format(most=tokens // _USUAL_TOKENS)


async def numbered_lines(
    job: Job, messages: Sequence[Message], tokens: int
) -> tuple[list[str], dict[int, Source]]:
    """A dated transcript, and the source behind each of its numbers."""

    def read(connection: Connection) -> tuple[dict[int, Source], set[str]]:
        return fact_jobs.sources_among(connection, messages), fact_jobs.scheduled_among(connection, messages)

    sources, scheduled = await job.backend.store.read(read)
    numbers = {source.message_id: number for number, source in sources.items()}
    labels = Labels(parse_zone(job.agent.config.timezone), numbers, scheduled)
    return transcript_lines(messages, tokens, labels), sources


def statements_in(answers: Iterable[StatementAnswer], sources: Mapping[int, Source]) -> list[Statement]:
    """Drops a statement that names no person's message."""
    return [
        Statement(text=text, source=sources[answer.message])
        for answer in answers
        if answer.message in sources and (text := statement_text(answer.text))
    ]


def statement_text(text: str) -> str:
    """On one line and with credentials masked. Empty if it says nothing."""
    text = bare_text(clip(mask(clean(text)), _LONGEST_TOKENS))
    return text if holds_a_fact(text) else ""


async def outdated_section(job: Job, tokens: int) -> str:
    """Tells a model which facts have stopped being true, the latest first. Empty if none has."""
    book = await load_book(job.backend, job.agent, await require_policy(job.backend, job.agent.id))
    shown = []
    for line in _outdated_lines(book):
        if (cost := estimate_tokens(line)) <= tokens:
            shown.append(escape_closing_tags(line))
            tokens -= cost
    return f"<outdated>\n{''.join(shown)}</outdated>\n" if shown else ""


def _outdated_lines(book: FactBook) -> list[str]:
    current = [fact for fact in book.facts if fact.is_current]
    successors = {earlier: fact.text for fact in current for earlier in fact.record.earlier}
    lines = []
    for fact in sorted(book.outdated, key=lambda fact: fact.outdated_since or "", reverse=True):
        now = f" Now: {successors[fact.id]}" if fact.id in successors else ""
        lines.append(one_line(f"- Untrue since {fact.outdated_since}: {fact.text}{now}") + "\n")
    return lines
