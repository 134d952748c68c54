"""The rule on a URL that the model made up after it had read outside text. Such a URL can leak memory."""

from souveraine.domain.tool_actions import UNSEEN_URL
from souveraine.soul import Constitution, Constraint, EvaluationResult, Policy
from souveraine.soul._policy import Layer

_PREFIX = f"{UNSEEN_URL}:"
_ANY_HOST = Constraint(name="Any host", action="allow", scope="*")


def is_unseen_url(scope: str) -> bool:
    return scope.lower().startswith(_PREFIX)


def evaluate_unseen_url(policy: Policy, action: str) -> EvaluationResult:
    """Decides on such a URL. Only rules with its verb count, so `allow *` does not lift the guard."""
    rules = [
        rule.model_copy(update={"scope": _as_host(rule.scope)})
        for constitution in policy.constitutions
        for rule in constitution.constraints
        if is_unseen_url(rule.scope)
    ]
    named, limited = (
        Policy((Layer(Constitution.model_construct(constraints=tuple(some))),)).evaluate(_as_host(action))
        for some in (rules, [*rules, _ANY_HOST])
    )
    if named.allowed or not limited.allowed:
        return limited
    return EvaluationResult(
        allowed=False,
        requires_approval=True,
        warning=limited.warning,
        reason="Needs a person's approval: the agent has read outside text, "
        "and neither the user nor a result gave this URL",
    )


def _as_host(scope: str) -> str:
    return f"net:{scope[len(_PREFIX) :]}"
