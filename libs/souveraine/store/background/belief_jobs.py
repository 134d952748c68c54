"""The belief engine's unfinished work: model answers that it has yet to apply, and ingest jobs."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    JSON,
    Column,
    Connection,
    Double,
    Integer,
    Table,
    Text,
    delete,
    func,
    insert,
    select,
    update,
)

from souveraine.domain.ids import new_id
from souveraine.domain.passes import INGEST
from souveraine.errors import NotFound, OverLimit
from souveraine.store.agent import tasks
from souveraine.store.agent.agents import lock_agent
from souveraine.store.db.engine import upsert
from souveraine.store.db.schema import belongs_to, metadata, required, select_fields

MOST_WAITING = 256
_KEPT_SECONDS = 30 * 86_400

belief_answers = Table(
    "belief_answers",
    metadata,
    belongs_to("agents", "agent_id", primary_key=True),
    Column("source_id", Text, primary_key=True),
    Column("part", Integer, primary_key=True, autoincrement=False),
    Column("question", Text, primary_key=True),
    # Empty when the model gave none that fits.
    required("answer", Text),
    required("created_at", Double),
)

ingest_jobs = Table(
    "ingest_jobs",
    metadata,
    Column("id", Text, primary_key=True),
    belongs_to("agents", "agent_id", index=True),
    required("source", Text),
    required("windows", Integer),
    required("windows_done", Integer),
    required("windows_accepted", Integer),
    required("topics", JSON),
    Column("refusal", Text),
    Column("error", Text),
    required("created_at", Double),
    Column("completed_at", Double),
    # The document, kept until the job ends.
    Column("text", Text),
)
_a, _j = belief_answers.c, ingest_jobs.c


@dataclass(frozen=True)
class IngestJob:
    id: str
    source: str
    windows: int
    windows_done: int
    windows_accepted: int
    topics: list[str]
    """The topics of the beliefs that it changed."""
    refusal: str | None
    """Why the latest rejected window was not evidence."""
    error: str | None
    created_at: float
    completed_at: float | None


_JOB = select_fields(ingest_jobs, IngestJob)


def answer_to(connection: Connection, agent_id: str, source_id: str, part: int, question: str) -> str | None:
    which = (_a.agent_id == agent_id, _a.source_id == source_id, _a.part == part, _a.question == question)
    answer: str | None = connection.scalar(select(_a.answer).where(*which))
    return answer


def save_answer(
    connection: Connection, agent_id: str, source_id: str, part: int, question: str, answer: str
) -> str:
    """Stores an answer unless there is one, and returns the first, so that asking again changes nothing."""
    lock_agent(connection, agent_id)
    which = {"agent_id": agent_id, "source_id": source_id, "part": part, "question": question}
    row = {**which, "answer": answer, "created_at": time.time()}
    connection.execute(upsert(connection, belief_answers).on_conflict_do_nothing(), row)
    return answer_to(connection, agent_id, source_id, part, question) or ""


def parts_begun(connection: Connection, agent_id: str, source_ids: Collection[str]) -> set[tuple[str, int]]:
    query = select(_a.source_id, _a.part).where(_a.agent_id == agent_id, _a.source_id.in_(source_ids))
    return {(source_id, part) for source_id, part in connection.execute(query)}


def drop_answers(connection: Connection, agent_id: str, source_ids: Collection[str]) -> None:
    """Deletes these sources' answers, and old ones that a deleted conversation left behind."""
    done = _a.source_id.in_(source_ids) | (_a.created_at < time.time() - _KEPT_SECONDS)
    connection.execute(delete(belief_answers).where(_a.agent_id == agent_id, done))


def add_job(connection: Connection, agent_id: str, source: str, text: str, windows: int) -> IngestJob:
    lock_agent(connection, agent_id)
    own, now = _j.agent_id == agent_id, time.time()
    if (connection.scalar(select(func.count()).where(own, _j.completed_at.is_(None))) or 0) >= MOST_WAITING:
        raise OverLimit(f"{MOST_WAITING} documents already wait for this agent; send more when some are done")
    connection.execute(delete(ingest_jobs).where(own, _j.completed_at < now - _KEPT_SECONDS))
    job = IngestJob(new_id("job"), source, windows, 0, 0, [], None, None, now, None)
    connection.execute(insert(ingest_jobs), vars(job) | {"agent_id": agent_id, "text": text})
    tasks.queue(connection, agent_id, "", [INGEST.name])
    return job


def get_job(connection: Connection, agent_id: str, job_id: str) -> IngestJob:
    if (row := connection.execute(_JOB.where(_j.agent_id == agent_id, _j.id == job_id)).first()) is None:
        raise NotFound(f"Job {job_id} not found")
    return IngestJob(*row)


def oldest_job(connection: Connection, agent_id: str) -> tuple[IngestJob, str] | None:
    """The oldest unfinished job and its text."""
    waiting = _JOB.where(_j.agent_id == agent_id, _j.completed_at.is_(None))
    row = connection.execute(waiting.order_by(_j.created_at, _j.id).limit(1)).first()
    if row is None:
        return None
    return IngestJob(*row), connection.scalar(select(_j.text).where(_j.id == row.id)) or ""


def advance_job(connection: Connection, agent_id: str, job: IngestJob) -> None:
    """Saves a job's progress, and queues a task if it is unfinished.

    Every unfinished job has one task, which stands for a window of whichever job is the oldest.
    """
    values: dict[str, Any] = dict(vars(job))
    if job.error or job.windows_done >= job.windows:
        values |= {"completed_at": time.time(), "text": None}
    else:
        tasks.queue(connection, agent_id, "", [INGEST.name])
    connection.execute(update(ingest_jobs).where(_j.id == job.id).values(values))
    drop_answers(connection, agent_id, [job.id])
