"""Answers to some of a reply's waiting calls, kept until every call has one."""

from typing import Any

from sqlalchemy import JSON, Column, Connection, Table, Text, delete, insert, select

from souveraine.store.db.schema import belongs_to, metadata, required

call_answers = Table(
    "call_answers",
    metadata,
    belongs_to("conversations", "conversation_id", primary_key=True),
    # Names the reply, the call, and whether a decision or a result was asked for.
    Column("question_id", Text, primary_key=True),
    required("answer", JSON),
)
_ROW = call_answers.c


def answers_of(connection: Connection, conversation_id: str) -> dict[str, dict[str, Any]]:
    query = select(_ROW.question_id, _ROW.answer).where(_ROW.conversation_id == conversation_id)
    return {row.question_id: row.answer for row in connection.execute(query)}


def add(connection: Connection, conversation_id: str, question_id: str, answer: dict[str, Any]) -> None:
    row = {"conversation_id": conversation_id, "question_id": question_id, "answer": answer}
    connection.execute(insert(call_answers), row)


def clear(connection: Connection, conversation_id: str) -> None:
    connection.execute(delete(call_answers).where(_ROW.conversation_id == conversation_id))
