"""Letta's steps, with their feedback, timings and traces. All are read off stored messages."""

from collections.abc import Mapping, Sequence
from typing import Literal

from souveraine.domain.ids import renamed_id
from souveraine.domain.messages import text_of
from souveraine.store.conversation.runs import Run
from souveraine.store.conversation.step_feedback import Feedback
from souveraine.store.conversation.timeline import TimelineFilter
from souveraine.v1.messages_pb2 import ROLE_ASSISTANT, ROLE_TOOL, Message
from souveraine_gateway.schemas.common import Body, Json, Moment, Paging, Tags, date
from souveraine_gateway.schemas.messages import function_calls_json
from souveraine_gateway.schemas.usage import usage_json

Rating = Literal["positive", "negative"]


class FeedbackBody(Body):
    feedback: Rating | None = None
    tags: Tags | None = None

    def applied_to(self, old: Feedback) -> Feedback:
        rating = self.feedback if "feedback" in self.model_fields_set else old.rating
        return Feedback(rating, old.tags if self.tags is None else self.tags)


class StepQuery(Paging):
    agent_id: str | None = None
    project_id: str | None = None
    start_date: Moment | None = None
    end_date: Moment | None = None
    model: str | None = None
    feedback: Rating | None = None
    has_feedback: bool | None = None
    tags: tuple[str, ...] = ()
    trace_ids: tuple[str, ...] = ()

    def span(self, user_id: str, run: Run | None = None) -> TimelineFilter:
        """What the store can filter by. `admits` does the rest."""
        start, end = (moment.timestamp() if moment else None for moment in (self.start_date, self.end_date))
        reviewed = bool(self.feedback or self.has_feedback or self.tags)
        return TimelineFilter(user_id, self.agent_id, run, start, end, self.project_id, reviewed)

    def admits(self, step: Json) -> bool:
        return (
            self.model in (None, step["model"])
            and self.feedback in (None, step["feedback"])
            and self.has_feedback in (None, bool(step["feedback"]))
            and (not self.tags or not set(self.tags).isdisjoint(step["tags"]))
            and (not self.trace_ids or step["trace_id"] in self.trace_ids)
        )


def step_json(agent_id: str, reply: Message, feedback: Feedback) -> Json:
    return {
        **_step_ids(agent_id, reply),
        "trace_id": _hex(reply.run_id) or None,
        "created_at": date(reply.created_at),
        "model": reply.model or None,
        "status": "failed" if reply.failed else "success",
        "feedback": feedback.rating,
        "tags": list(feedback.tags),
        "cached_input_tokens": reply.usage.cached_tokens,
        "reasoning_tokens": reply.usage.reasoning_tokens,
        **usage_json(reply.usage),
    }


def metrics_json(agent_id: str, step: Sequence[Message], stored_at: Mapping[str, float]) -> Json:
    """A reply is dated when its model is called, and stored when the model has answered."""
    reply, *results = step
    if not reply.run_id:
        return _step_ids(agent_id, reply)
    answered = stored_at[reply.id]
    # A result in a later run waited for a person or a client, which is no time of the step's.
    finished = [stored_at[result.id] for result in results if result.run_id == reply.run_id]
    return _step_ids(agent_id, reply) | {
        "step_start_ns": _nanoseconds(reply.created_at),
        "llm_request_start_ns": _nanoseconds(reply.created_at),
        "llm_request_ns": _nanoseconds(answered - reply.created_at),
        "tool_execution_ns": _nanoseconds(max(finished) - answered) if finished else None,
        "step_ns": _nanoseconds(max([answered, *finished]) - reply.created_at),
    }


def provider_trace_json(agent_id: str, reply: Message) -> Json:
    """The reply as a chat completion. Prompts are not kept, so the request names only the model."""
    said = {"content": text_of(reply.content), "reasoning_content": reply.reasoning}
    message = {"role": "assistant", **said, "tool_calls": function_calls_json(reply)}
    return _step_ids(agent_id, reply) | {
        "id": renamed_id("provider_trace", reply.id),
        "step_id": renamed_id("step", reply.id),
        "call_type": "agent_step",
        "created_at": date(reply.created_at),
        "request_json": {"model": reply.model},
        "response_json": {
            "model": reply.model,
            "choices": [{"index": 0, "message": message}],
            "usage": usage_json(reply.usage),
        },
    }


def spans_json(run: Run, output: Sequence[Message], stored_at: Mapping[str, float], now: float) -> list[Json]:
    """The run, its steps and their tool calls, in the columns of OpenTelemetry's ClickHouse exporter."""

    def span(name: str, own: str, parent: str, start: float, end: float, failed: bool, about: Json) -> Json:
        return {
            "TraceId": _hex(run.id),
            "SpanId": _hex(own)[:16],
            "ParentSpanId": _hex(parent)[:16],
            "SpanName": name,
            "Timestamp": date(start),
            "Duration": _nanoseconds(end - start),
            "StatusCode": "Error" if failed else "Ok",
            "SpanAttributes": about,
        }

    about = {"run_id": run.id, "agent_id": run.agent_id}
    spans = [span("run", run.id, "", run.created_at, run.completed_at or now, bool(run.error), about)]
    step_ends = {message.step_id: stored_at[message.id] for message in output}
    # Calls that were approved run before the first reply.
    parent, began = run.id, run.created_at
    for each in output:
        if each.role == ROLE_ASSISTANT:
            about, end = {"step_id": each.step_id, "model": each.model}, step_ends[each.step_id]
            spans.append(span("agent_step", each.id, run.id, each.created_at, end, each.failed, about))
            parent, began = each.id, stored_at[each.id]
        elif each.role == ROLE_TOOL:
            about, end = {"step_id": each.step_id, "tool_name": each.name}, stored_at[each.id]
            spans.append(span("execute_tool", each.id, parent, began, end, each.failed, about))
    return spans


def _step_ids(agent_id: str, reply: Message) -> Json:
    return {"id": renamed_id("step", reply.id), "agent_id": agent_id, "run_id": reply.run_id or None}


def _hex(identifier: str) -> str:
    return identifier.partition("-")[2].replace("-", "")


def _nanoseconds(seconds: float) -> int:
    return max(0, round(seconds * 1e9))
