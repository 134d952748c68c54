"""`Guard` checks actions against the constitution: a tool's call, a pass's write, a redirect's host."""

from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.core.policy.authorizer import (
    Authorizer,
    EffectivePolicy,
    Stopped,
    Verdict,
    load_effective_policy,
    with_approval,
)
from souveraine.core.policy.root_blocks import forbidden_system_scope, has_root_layout
from souveraine.domain.withheld_memory import why_withheld
from souveraine.errors import Forbidden
from souveraine.store.account import usage
from souveraine.store.agent.agents import get_agent
from souveraine.v1.memfs_pb2 import Change


@dataclass(frozen=True)
class Scopes:
    """The patterns in force, for a sandbox to plan its mounts by. `Guard.permits` decides for one path."""

    denied: tuple[str, ...]
    """The patterns of hard denies and of `require` rules."""
    allowed: tuple[tuple[str, ...], ...]
    """The `allow` patterns of each constitution. What any one of them leaves out is denied."""


class Guard:
    """Authorizes the actions of one tool call or job. Each has its own, so a changed rule binds at once."""

    def __init__(
        self, backend: Backend, agent_id: str, purpose: str = usage.TURN, *, blind_to_history: bool = False
    ) -> None:
        self._withheld = partial(why_withheld, earlier_messages=blind_to_history)
        self._backend = backend
        self._agent_id = agent_id
        self._purpose = purpose
        self._actor = (
            f"client {backend.client}" if backend.client else "agent" if purpose == usage.TURN else purpose
        )
        self.policy = EffectivePolicy(None, "The constitution has not been read yet")
        self._cleared: list[Verdict] = []

    async def authorize(self, scopes: Iterable[str], *, approved: bool = False) -> None:
        """Verifies, evaluates and audits. Raises `Forbidden`, naming the rule, unless all are allowed.

        A `require` rule refuses too, unless a person has `approved` the scope, now or for this guard before.
        """
        if wanted := list(dict.fromkeys(scopes)):
            self.accept(*await self._backend.store.write(self._decide, wanted, approved))
            await self._authorize_as_blocks(wanted)

    async def authorize_once(self, scopes: Iterable[str]) -> None:
        """As `authorize`, but skips the scopes that this guard has already allowed."""
        cleared, wanted = {verdict.action for verdict in self._cleared}, [*scopes]
        await self.authorize(scope for scope in wanted if scope not in cleared)
        await self._authorize_as_blocks(cleared.intersection(wanted))

    async def _authorize_as_blocks(self, scopes: Iterable[str]) -> None:
        """In the root layout a file at the root is a block, so the rules on `system/` bind it too."""
        twins = filter(None, (forbidden_system_scope(self.policy, scope) for scope in scopes))
        if open_twins := [twin for twin in twins if not self.permits(twin)]:
            agent = await self._backend.store.read_small(get_agent, self._agent_id)
            if await has_root_layout(self._backend, agent):
                await self.authorize(open_twins)

    def accept(self, policy: EffectivePolicy, verdicts: Sequence[Verdict]) -> None:
        """Takes over verdicts that have just been audited, and raises as `authorize` does."""
        self.policy = policy
        if policy.blocked_reason:
            raise Stopped(policy.blocked_reason)
        if refused := [verdict for verdict in verdicts if not verdict.evaluation.allowed]:
            raise Forbidden(max(refused, key=lambda verdict: verdict.denied).refusal)
        if withheld := next(filter(None, (self._withheld(verdict.action) for verdict in verdicts)), None):
            raise Forbidden(withheld)
        self._cleared += verdicts

    async def note_refusals(self, reasons: Mapping[str, str], *, counted: bool = True) -> None:
        """Audits, by scope, what the address guard or the sandbox withholds. `counted` makes them denials."""

        def note(connection: Connection) -> None:
            authorizer = Authorizer(connection, self._backend.settings, self._agent_id, self._actor)
            for scope, reason in reasons.items():
                authorizer.note(scope, reason, allowed=False)
            authorizer.close(self._purpose if counted else None)

        if reasons:
            await self._backend.store.write(note)

    @asynccontextmanager
    async def auditing_refusal(self, scope: str) -> AsyncIterator[None]:
        """Audits a `Forbidden` that the block raises as a denial of `scope`, and raises it again."""
        try:
            yield
        except Forbidden as refusal:
            await self.note_refusals({scope: str(refusal)})
            raise

    def permits(self, scope: str) -> bool:
        """Whether a scope is allowed, without an audit. For filtering listings and search results."""
        if self._withheld(scope):
            return False
        return with_approval(Verdict(scope, self.policy.evaluate(scope)), self._cleared).evaluation.allowed

    def hard_denied_scopes(self) -> Scopes:
        policy = self.policy.verified
        if policy is None or self.policy.blocked_reason:
            return Scopes(("*",), ((),))
        layers = [one.constraints for one in policy.constitutions]
        return Scopes(
            tuple(
                rule.scope
                for rules in layers
                for rule in rules
                if rule.action == "require" or (rule.action, rule.enforcement_level) == ("deny", "hard")
            ),
            tuple(tuple(rule.scope for rule in rules if rule.action == "allow") for rules in layers),
        )

    @property
    def warnings(self) -> list[str]:
        """The warnings of the soft denies that matched the allowed actions."""
        return list(dict.fromkeys(v.evaluation.warning for v in self._cleared if v.evaluation.warning))

    def _decide(
        self, connection: Connection, scopes: list[str], approved: bool
    ) -> tuple[EffectivePolicy, list[Verdict]]:
        authorizer = Authorizer(connection, self._backend.settings, self._agent_id, self._actor)
        verdicts = authorizer.decide(scopes, self._cleared, answered=approved)
        authorizer.close(self._purpose)
        return authorizer.policy, verdicts


async def require_policy(backend: Backend, agent_id: str) -> EffectivePolicy:
    """The agent's policy. Raises `Stopped` while all its actions are stopped, which keeps a job for later."""
    policy = await backend.store.read_small(load_effective_policy, backend.settings, agent_id)
    if policy.blocked_reason:
        raise Stopped(policy.blocked_reason)
    return policy


def scopes_of(changes: Iterable[Change]) -> list[str]:
    """The scopes that changes to memory need. A replacement or a move reveals a file, so it also reads."""
    scopes = []
    for change in changes:
        scopes += [f"write:memory/{path}" for path in (change.path, change.move_to) if path]
        if change.WhichOneof("edit") in ("replace", "move_to"):
            scopes.append(f"read:memory/{change.path}")
    return scopes
