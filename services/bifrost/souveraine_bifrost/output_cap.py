"""How many tokens a model may write, its thinking included. Pure."""

from souveraine.v1.bifrost_pb2 import ChatRequest, Reasoning
from souveraine_bifrost.dialect import Dialect, Quirk

THINKING_ROOMS = (8192, 32_768)
"""The first for a model that thinks, and the second once thought has filled the first."""
EFFORTS = ("minimal", "low", "medium", "high", "xhigh", "max")
_BUDGETS = dict(zip(EFFORTS, (1024, 2048, 8192, 16_384, 32_768, 32_768), strict=True))
_DEFAULT_ANSWER = 16_384
_SMALLEST_DEFAULT = 1024


def thinking_budget(reasoning: Reasoning) -> int:
    """For a provider that takes tokens where the agent named an effort."""
    return reasoning.budget_tokens or _BUDGETS.get(reasoning.effort, _BUDGETS["medium"])


def effort_of(reasoning: Reasoning) -> str:
    """For a provider that takes an effort. Empty leaves it to the model."""
    if is_off(reasoning):
        return "none"
    if reasoning.effort or not is_on(reasoning):
        return reasoning.effort
    budget = thinking_budget(reasoning)
    return next((effort for effort in ("low", "medium") if budget <= _BUDGETS[effort]), "high")


def is_on(reasoning: Reasoning) -> bool:
    return not is_off(reasoning) and bool(reasoning.enabled or reasoning.effort or reasoning.budget_tokens)


def is_off(reasoning: Reasoning) -> bool:
    return reasoning.HasField("enabled") and not reasoning.enabled


def output_cap(answer: int, request: ChatRequest, dialect: Dialect, window: int) -> int | None:
    """`answer` is the cap on what is shown, or 0."""
    if Quirk.CAP_OVERFLOWS in dialect.quirks or not (answer or Quirk.LOW_DEFAULT_CAP in dialect.quirks):
        return None
    reasoning = request.reasoning
    # Even when thinking is off: some models cannot stop.
    room = max(dialect.thinking_room, thinking_budget(reasoning) if is_on(reasoning) else 0)
    left = max(window - request.estimated_prompt_tokens, answer or _SMALLEST_DEFAULT)
    return min((answer or _DEFAULT_ANSWER) + room, left, dialect.output_limit or left)
