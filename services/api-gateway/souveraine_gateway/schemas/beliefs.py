"""Beliefs and ingest jobs as clients see them."""

from typing import Annotated

from pydantic import Field

from souveraine.domain.beliefs.belief import Belief, HistoryEntry
from souveraine.store.background.belief_jobs import IngestJob
from souveraine_gateway.schemas.common import Body, Json, date


class Document(Body):
    text: str
    source: Annotated[str, Field(max_length=400)] | None = None
    """A name for it, such as its file's."""


def belief_json(belief: Belief) -> Json:
    evidence, support = len(belief.evidence), len(belief.support)
    return {
        "id": belief.topic,
        "topic": belief.topic,
        "text": belief.text,
        "valence": belief.valence,
        "confidence": belief.confidence,
        "uncertainty": round(1 - belief.confidence, 4),
        "evidence_count": evidence,
        "support_count": support,
        "contradiction_count": evidence - support,
        "path": belief.path,
        "updated_at": belief.history[-1].date.isoformat() if belief.history else None,
    }


def belief_in_full(belief: Belief) -> Json:
    evidence = [
        _entry_json(entry) | {"supports": not belief.opposes(entry.direction), "quote": entry.quote}
        for entry in belief.evidence
    ]
    return belief_json(belief) | {"evidence": evidence, "history": list(map(_entry_json, belief.history))}


def _entry_json(entry: HistoryEntry) -> Json:
    source = {
        "type": entry.source_type,
        "id": entry.source_id,
        "name": entry.source_name or None,
        "conversation_id": entry.conversation_id or None,
    }
    return {
        "date": entry.date.isoformat(),
        "effect": entry.effect,
        "valence": entry.valence,
        "confidence": entry.confidence,
        "reason": entry.reason,
        "reasoning_type": entry.reasoning_type or None,
        "score": entry.score if entry.source_id else None,
        "source": source if entry.source_id else None,
    }


def job_json(job: IngestJob) -> Json:
    if job.completed_at is None:
        status = "running" if job.windows_done else "pending"
    else:
        status = "failed" if job.error else "completed"
    return vars(job) | {
        "job_id": job.id,
        "status": status,
        "created_at": date(job.created_at),
        "completed_at": date(job.completed_at),
    }
