"""`EffectivePolicy`, the rules that bind an agent now, and `Authorizer`, which decides by them and audits."""

import hmac
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from souveraine import soul
from souveraine.core.policy.audit_text import describe_amendment
from souveraine.core.policy.loader import agent_policy, derive_key
from souveraine.core.policy.server_rules import server_policy
from souveraine.core.policy.unseen_urls import evaluate_unseen_url, is_unseen_url
from souveraine.domain.text import clean
from souveraine.errors import Forbidden
from souveraine.settings import Settings
from souveraine.soul import AuditEntry, EvaluationResult, Policy, Unverified
from souveraine.store.account import usage
from souveraine.store.agent.agents import lock_agent
from souveraine.store.policy import constitutions
from souveraine.store.policy.constitutions import StoredAuditEntry, StoredPolicy

_LONGEST_ACTION = 4200


class Stopped(Forbidden):
    """No action at all is allowed until an operator steps in. Background work waits for that."""


@dataclass(frozen=True)
class EffectivePolicy:
    """The server's and the agent's constitutions together, or the reason why the agent may do nothing."""

    verified: Policy | None
    """The verified constitutions. None when verification failed."""
    blocked_reason: str | None = None
    """Why no action is allowed."""

    def evaluate(self, action: str) -> EvaluationResult:
        if self.verified is None or self.blocked_reason:
            return EvaluationResult(allowed=False, reason=self.blocked_reason or "")
        if is_unseen_url(action):
            return evaluate_unseen_url(self.verified, action)
        return self.verified.evaluate(action)

    def hides(self, scope: str) -> bool:
        """Whether a file stays out of prompts. That takes a rule against it, not a missing allow."""
        if self.verified is None:
            return True
        evaluation = self.verified.evaluate(scope)
        return not evaluation.allowed and evaluation.constraint_id is not None

    @property
    def may_hide(self) -> bool:
        """Whether any rule could keep a file out of prompts."""
        return self.verified is None or any(
            rule.action != "allow" and rule.scope.lower().startswith(("*", "read:"))
            for one in self.verified.constitutions
            for rule in one.constraints
        )

    @property
    def has_switches(self) -> bool:
        return self.verified is not None and any(one.kill_switches for one in self.verified.constitutions)


@dataclass(frozen=True)
class Verdict:
    """The decision on one action."""

    action: str
    evaluation: EvaluationResult

    @property
    def denied(self) -> bool:
        return not (self.evaluation.allowed or self.evaluation.requires_approval)

    @property
    def refusal(self) -> str:
        return f"{self.action[:300]} is not allowed. {self.evaluation.reason}"


def load_effective_policy(connection: Connection, settings: Settings, agent_id: str) -> EffectivePolicy:
    return effective_policy_from(settings, agent_id, constitutions.get_stored_policy(connection, agent_id))


def effective_policy_from(settings: Settings, agent_id: str, stored: StoredPolicy) -> EffectivePolicy:
    """Verifies what is stored and merges it with the server's constitution. It never raises."""
    try:
        server = server_policy(settings, stored.server)
    except Unverified as error:
        return EffectivePolicy(
            None, f"All actions are stopped, since the server's constitution failed verification: {error}"
        )
    try:
        policy = agent_policy(settings, agent_id, stored.signature, stored.document)
        if not audit_head_is_valid(settings, agent_id, stored):
            raise Unverified("the sealed end of the audit trail does not vouch for it")
    except Unverified as error:
        return EffectivePolicy(
            None,
            f"All actions are stopped, since the agent's constitution failed verification: {error}. "
            f"An operator must save it again: `souveraine soul edit {agent_id} "
            f"--user {shlex.quote(stored.user_name)}`.",
        )
    halted = stored.stop["reason"] if stored.stop and stored.stop["action"] == "halt" else None
    return EffectivePolicy(soul.merge(server, policy) if server else policy, halted)


def audit_head_is_valid(settings: Settings, agent_id: str, stored: StoredPolicy) -> bool:
    """Whether the audit trail's sealed head is genuine, is its newest entry, and names this constitution."""
    if stored.head is None:
        return stored.signature is None and stored.newest is None
    expected = audit_head_seal(settings, agent_id, stored.head, stored.signature)
    if not hmac.compare_digest(expected.encode(), (stored.seal or "").encode()):
        return False
    return (stored.newest or 0) <= AuditEntry.model_validate_json(stored.head).sequence


def audit_head_seal(settings: Settings, agent_id: str, entry: str, signature: str | None) -> str:
    return hmac.digest(
        derive_key(settings, "head", agent_id), f"{signature}\n{entry}".encode(), "sha256"
    ).hex()


class Authorizer:
    """Decides on an agent's actions inside one write transaction. `close` writes them to the audit."""

    def __init__(self, connection: Connection, settings: Settings, agent_id: str, actor: str) -> None:
        lock_agent(connection, agent_id)
        self._connection, self._settings, self._agent_id, self._actor = connection, settings, agent_id, actor
        self._stored = constitutions.get_stored_policy(connection, agent_id)
        self._verdicts: list[Verdict] = []
        self._can_audit = audit_head_is_valid(settings, agent_id, self._stored)
        self.policy = effective_policy_from(settings, agent_id, self._stored)

    def decide(
        self, actions: Sequence[str], approved: Sequence[Verdict] = (), *, answered: bool = False
    ) -> list[Verdict]:
        """Decides on actions. A person has approved those in `approved`, and with `answered` all of these."""
        found = [Verdict(action, self.policy.evaluate(action)) for action in actions]
        verdicts = [with_approval(verdict, found if answered else approved) for verdict in found]
        self._verdicts += verdicts
        return verdicts

    def note(self, action: str, reason: str, *, allowed: bool = True) -> None:
        """Adds an audit entry for something that a person or a kill switch did."""
        self._verdicts.append(Verdict(action, EvaluationResult(allowed=allowed, reason=reason)))

    def own_constitution(self) -> soul.Constitution | None:
        """The agent's constitution, or the default. None when it fails verification."""
        try:
            policy = agent_policy(
                self._settings, self._agent_id, self._stored.signature, self._stored.document
            )
        except Unverified:
            return None
        return policy.constitutions[0]

    def amend(self, constitution: soul.Constitution, by: str) -> None:
        """Puts a signed constitution in force. This also lets a broken audit trail go on, behind a gap."""
        reasons = describe_amendment(by, self.own_constitution(), constitution)
        document, signature = constitution.model_dump_json(), constitution.signature
        constitutions.save(
            self._connection, self._agent_id, document, signature, bool(constitution.kill_switches)
        )
        self._stored = replace(self._stored, signature=signature, document=document)
        try:
            server = server_policy(self._settings, self._stored.server)
        except Unverified:
            server = None
        policy = agent_policy(self._settings, self._agent_id, signature, document)
        self.policy = EffectivePolicy(soul.merge(server, policy) if server else policy)
        for reason in reasons:
            self.note("amend:constitution", reason)
        if not self._can_audit:
            lost = soul.audit(
                self._agent_id, "", self._verdicts[0].evaluation, policy=None, previous=None, secret="lost"
            )
            gap = lost.model_copy(update={"sequence": (self._stored.newest or 0) + 1})
            self._stored, self._can_audit = replace(self._stored, head=gap.model_dump_json()), True

    def close(self, purpose: str | None = None) -> None:
        """Writes the verdicts to the audit trail. With `purpose`, it also counts the denials as usage."""
        if purpose:
            denials = sum(verdict.denied for verdict in self._verdicts)
            usage.add(self._connection, self._agent_id, purpose, usage.Counts(denials=denials))
        # Appending after a forged head would make that head look genuine.
        if not self._verdicts or not self._can_audit:
            return
        key, rows = derive_key(self._settings, "audit", self._agent_id), []
        entry = AuditEntry.model_validate_json(self._stored.head) if self._stored.head else None
        for verdict in self._verdicts:
            entry = soul.audit(
                self._agent_id,
                clean(verdict.action[:_LONGEST_ACTION]),
                verdict.evaluation,
                policy=self.policy.verified,
                previous=entry,
                secret=key,
                actor=self._actor,
            )
            rows.append(StoredAuditEntry(entry.sequence, entry.id, entry.model_dump_json()))
        seal = audit_head_seal(self._settings, self._agent_id, rows[-1].entry, self._stored.signature)
        constitutions.append(self._connection, self._agent_id, rows, seal)


def with_approval(verdict: Verdict, approved: Sequence[Verdict]) -> Verdict:
    """Applies approvals. One covers its action and, under the same rule, all inside that folder."""
    evaluation = verdict.evaluation
    if evaluation.requires_approval and any(
        f"{verdict.action}/".startswith(f"{yes.action.rstrip('/')}/")
        and yes.evaluation.constraint_id == evaluation.constraint_id
        for yes in approved
    ):
        granted = {"allowed": True, "requires_approval": False, "reason": f"{evaluation.reason} (approved)"}
        return Verdict(verdict.action, evaluation.model_copy(update=granted))
    return verdict
