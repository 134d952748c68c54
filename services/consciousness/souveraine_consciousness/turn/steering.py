"""Holds one run to the agent's tool rules, and to the tools that its request chose."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import takewhile

from souveraine.domain.messages import SEND_MESSAGE, new_message, total_usage
from souveraine.domain.text import parse_json
from souveraine.domain.tool_rules.progress import Progress, progress_of
from souveraine.domain.tool_rules.solver import NextStep, Solver
from souveraine.errors import Invalid
from souveraine.store.turns import ClaimedRun
from souveraine.v1.messages_pb2 import LEFT_OUT_NOTE, ROLE_ASSISTANT, ROLE_SYSTEM, Message

MOST_MISSES = 3
"""Replies in a row that may be words where a call is due."""
MOST_VIOLATIONS = 5
"""Steps in a row whose calls may all break a rule."""


class Steering:
    def __init__(self, claim: ClaimedRun, output: Sequence[Message]) -> None:
        """`output` is the turn's own list of what the run has stored."""
        self._run = claim.run
        self._rules = claim.agent.config.tool_rules
        self._solver = Solver(self._rules, claim.run.request.chosen_tools)
        self._output = output
        self.earlier: Sequence[Message] = ()
        """The exchange before the run's output. It is needed only if there are rules."""
        self.misspelling: str | None = None
        """A slip in the rules' names, with which no step is taken."""
        self._misses: list[Message] = []
        """The newest replies, while they are words where a call is due."""

    def next_step(self, available: Collection[str]) -> NextStep:
        return self._solver.next_step(self._progress(), available)

    def stop_reason(self, available: Collection[str], unstored: Sequence[Message] = ()) -> str | None:
        """Why the turn is over, or None. `unstored` is a reply that would be its last."""
        replies = [m for m in (*self._output, *unstored) if m.role == ROLE_ASSISTANT]
        progress = progress_of([*self.earlier, *self._output, *unstored])
        reason = self._solver.stop_reason(progress, available, sent=bool(replies and replies[-1].sent_at))
        # Words of an earlier run, such as those beside a call that waited, do not end this one.
        return None if reason == "end_turn" and not replies else reason

    def objections(self, reply: Message) -> dict[str, str]:
        """By a call's id, why it may not run. It depends only on what was stored before the reply."""
        if not reply.tool_calls or not (self._rules or self._run.request.chosen_tools):
            return {}
        # An approved call of an earlier run owes nothing to this request's choice.
        solver = self._solver if reply.run_id in ("", self._run.id) else Solver(self._rules)
        names = [call.name for call in reply.tool_calls]
        for position in reply.sent_at:
            names.insert(position, SEND_MESSAGE)
        found = solver.objections(self._progress(before=reply), names)
        found = [why for position, why in enumerate(found) if position not in reply.sent_at]
        return {call.id: why for call, why in zip(reply.tool_calls, found, strict=True) if why}

    def prefill(self, reply: Message) -> None:
        """Puts the rules' arguments in the calls, so that a person approves what will run."""
        progress = self._progress()
        for call in reply.tool_calls:
            with suppress(Invalid):  # A malformed call fails as it is.
                fixed = self._solver.prefilled(progress, call.name)
                if fixed and isinstance(given := parse_json(call.arguments or "{}"), dict):
                    call.arguments = json.dumps(given | fixed, ensure_ascii=False)

    def accepts(self, reply: Message, step: NextStep) -> bool:
        """Words where a call is due are not kept. The step is tried again, and bears what they cost."""
        if step.demand and not reply.tool_calls:
            self._misses.append(reply)
            return False
        if self._misses:
            reply.usage.CopyFrom(total_usage([*self._misses, reply]))
            self._misses = []
        return True

    def failure_notes(self) -> list[Message]:
        """For a step that failed: a note that bears the cost of its earlier tries, if it had any."""
        if not self._misses:
            return []
        return [self._note("the model gave words where a call was due, and then failed")]

    def reminded(self, context: Sequence[Message], step: NextStep) -> Sequence[Message]:
        """The context, with a reminder at its end if the model spoke too soon. That is not stored."""
        if step.demand and (self._misses or context[-1].role == ROLE_ASSISTANT):
            return [*context, _aside(f"Call a tool now, since {step.demand}.")]
        return [*context, _aside("Go on.")] if context and context[-1].sent_at else context

    def reason_to_give_up(self, step: NextStep, *, stalled: bool) -> tuple[str, Message] | None:
        """A stop reason, and a note for the history that gives the cause."""
        if self.misspelling:
            return "invalid_tool_call", self._note(self.misspelling)
        if step.demand and not step.tools:
            return "no_tool_call", self._note(f"{step.demand}, and the agent has no tool that it may call")
        if len(self._misses) >= MOST_MISSES:
            cause = f"{step.demand}, but {MOST_MISSES} replies in a row called no tool"
            return "no_tool_call", self._note(cause)
        newest = [m for m in self._output if m.role == ROLE_ASSISTANT][-MOST_VIOLATIONS:]
        refused = [why for m in newest if (why := self._refusal_of_all(m))]
        if len(refused) == MOST_VIOLATIONS:
            cause = f"{MOST_VIOLATIONS} steps in a row broke a rule: {refused[-1]}"
            return "invalid_tool_call", self._note(cause)
        if stalled and step.demand:
            return "max_steps", self._note(f"{step.demand}, but the model's calls bring nothing new")
        return None

    def _note(self, cause: str) -> Message:
        note = new_message(ROLE_SYSTEM, f"The turn was stopped: {cause}.")
        note.left_out = LEFT_OUT_NOTE
        note.usage.CopyFrom(total_usage(self._misses))
        return note

    def _refusal_of_all(self, reply: Message) -> str | None:
        objections = self.objections(reply)
        return next(iter(objections.values()), None) if len(objections) == len(reply.tool_calls) else None

    def _progress(self, before: Message | None = None) -> Progress:
        if not self._rules:
            return Progress()
        stored = [*self.earlier, *self._output]
        return progress_of([*takewhile(lambda m: before is None or m.id != before.id, stored)])


def _aside(text: str) -> Message:
    return new_message(ROLE_SYSTEM, text)
