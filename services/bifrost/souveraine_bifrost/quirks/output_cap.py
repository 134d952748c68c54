"""Works out the reasoning effort, and how many tokens a model may write, thinking included."""

from souveraine.v1.bifrost_pb2 import ChatRequest, Reasoning
from souveraine_bifrost.quirks.dialect import Dialect, Quirk

THINKING_ROOMS = (8192, 32_768)
"""Tokens added to the cap of a model that thinks: the first, and the second once that has run out."""
EFFORTS = ("minimal", "low", "medium", "high", "xhigh", "max")
_BUDGETS = dict(zip(EFFORTS, (1024, 2048, 8192, 16_384, 32_768, 32_768), strict=True))
_DEFAULT_ANSWER = 16_384
_SMALLEST_DEFAULT = 1024


def thinking_budget(reasoning: Reasoning) -> int:
    """The thinking budget in tokens, derived from the effort if the agent named only that."""
    return reasoning.budget_tokens or _BUDGETS.get(reasoning.effort, _BUDGETS["medium"])


def effort_of(reasoning: Reasoning) -> str:
    """The effort, derived from the budget if the agent named only that. Empty leaves it to the model."""
    if thinking_off(reasoning):
        return "none"
    if reasoning.effort or not thinking_on(reasoning):
        return reasoning.effort
    budget = thinking_budget(reasoning)
    return next((effort for effort in ("low", "medium") if budget <= _BUDGETS[effort]), "high")


def thinking_on(reasoning: Reasoning) -> bool:
    return not thinking_off(reasoning) and bool(
        reasoning.enabled or reasoning.effort or reasoning.budget_tokens
    )


def thinking_off(reasoning: Reasoning) -> bool:
    return reasoning.HasField("enabled") and not reasoning.enabled


def output_cap(answer: int, request: ChatRequest, dialect: Dialect, window: int) -> int | None:
    """The cap to send, if any. `answer` is the cap on the visible reply, or 0."""
    if Quirk.CAP_OVERFLOWS in dialect.quirks or not (answer or Quirk.LOW_DEFAULT_CAP in dialect.quirks):
        return None
    reasoning = request.reasoning
    # Even when thinking is off: some models cannot stop.
    room = max(dialect.thinking_room, thinking_budget(reasoning) if thinking_on(reasoning) else 0)
    left = max(window - request.estimated_prompt_tokens, answer or _SMALLEST_DEFAULT)
    return min((answer or _DEFAULT_ANSWER) + room, left, dialect.output_limit or left)
