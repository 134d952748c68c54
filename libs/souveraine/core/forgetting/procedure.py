"""The steps of a forgetting. It is recorded first and each step can be repeated, so it survives a crash."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import cast

from pydantic import BaseModel
from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.core.facts import edit_book
from souveraine.core.forgetting import files, hold
from souveraine.core.forgetting.documents import clean_documents
from souveraine.core.forgetting.imports import clean_imports
from souveraine.core.forgetting.report import Report
from souveraine.core.forgetting.target import Selection, Target, check, resolve
from souveraine.core.forgetting.wipe import wipe_now
from souveraine.core.memory.forgotten import ForgottenFile
from souveraine.core.memory.repository import Actor
from souveraine.core.policy.audit_rewriting import erase_from_audit
from souveraine.core.policy.authorizer import Authorizer
from souveraine.core.policy.client_answers import deny_waiting_calls
from souveraine.domain import passages
from souveraine.domain.facts.book import FactBook
from souveraine.domain.facts.forgetting import remove, revive
from souveraine.domain.passes import ASTER
from souveraine.domain.scrubber import Scrubber, in_batches
from souveraine.errors import Conflict, Forbidden, Invalid, NotFound, SouveraineError, TooLarge, Unavailable
from souveraine.runtime.secrets import seal, unseal
from souveraine.settings import Settings
from souveraine.store import turns
from souveraine.store.agent import forgettings
from souveraine.store.agent.agents import Agent, get_agent, lock_agent
from souveraine.store.agent.forgettings import Forgetting
from souveraine.store.conversation import conversations
from souveraine.store.db.engine import sqlite_file
from souveraine.store.db.leases import LeaseLost
from souveraine.store.documents import folders
from souveraine.store.forgetting import documents, messages, records
from souveraine.v1.memfs_pb2 import ACTOR_ASTER

log = logging.getLogger(__name__)

_MESSAGES_AT_ONCE = 200
_REFUSALS = (Invalid, TooLarge, Forbidden)
"""Errors that another attempt would meet again."""


class _Order(BaseModel):
    """What the record of a forgetting holds, sealed."""

    selection: Selection
    actor: int
    erase: bool
    by: str
    target: Target = Target()


async def forget(
    backend: Backend,
    agent: Agent,
    selection: Selection,
    *,
    actor: Actor,
    erase: bool = False,
    dry_run: bool = False,
    force: bool = False,
    by: str = "",
    run_id: str = "",
) -> Report:
    """Forgets the selection everywhere, and returns when that is done. It is safe to repeat.

    The agent's other turns and passes stop meanwhile. Those that go on are the run `run_id`, which must then
    read its context again, and Aster if she is the actor, who must not write what she read before.
    `force` allows a common text, or a passage that others repeat. `by` names the person for the audit.
    """
    await check(backend, agent, selection, limited=not (force or dry_run))
    if selection.passage_ids and not (force or dry_run):
        await _spare_other_passages(backend, agent, selection.passage_ids, actor)
    order = _Order(selection=selection, actor=actor, erase=erase, by=by)
    if dry_run:
        order.target = await resolve(backend, agent, selection)
        return await _Attempt(backend, agent, order).run()
    spared_pass = ASTER.name if actor == ACTOR_ASTER else ""
    begun = await hold.begin(backend, agent.id, _sealed(backend.settings, order), spared_pass)
    try:
        report = await _carry_out(backend, begun, order, run_id, spared_pass)
        if erase:
            await wipe_now(backend)
    except (LeaseLost, Unavailable) as error:
        reason = str(error) or "another process took it over"
        raise Unavailable(f"The forgetting has begun, and the server will finish it: {reason}") from error
    return report


async def _spare_other_passages(backend: Backend, agent: Agent, named: Sequence[str], actor: Actor) -> None:
    """A passage that repeats a named one may say more, and would lose that unasked."""
    trial = await forget(backend, agent, Selection(passage_ids=named), actor=actor, dry_run=True)
    inside = (f"{passages.FOLDER}/", f"{passages.SHARED_FOLDER}/")
    touched = {PurePosixPath(file.path).stem for file in trial.files if file.path.startswith(inside)}
    if others := sorted(touched.difference(named)):
        raise Invalid(
            f"The text is repeated in {len(others)} of the other passages, such as {others[0]}. "
            "Nothing was forgotten. See them with `dry_run`, and then name them too or add `force`. "
            "To remove one passage alone, delete it."
        )


async def finish_abandoned(backend: Backend) -> None:
    """The sweep: finishes the forgettings whose process died, or met a service that was down."""
    settings = backend.settings
    for left in await backend.store.read_small(forgettings.abandoned):
        try:
            order = _Order.model_validate_json(unseal(settings, left.sealed, "signing"))
            if taken := await backend.store.write(
                forgettings.take_over, left, settings.consciousness.lease_seconds
            ):
                await _carry_out(backend, taken, order)
                if order.erase:
                    await wipe_now(backend)
        except (SouveraineError, LeaseLost) as error:
            log.warning("forgetting left unfinished", extra={"agent_id": left.agent_id, "reason": str(error)})


async def _carry_out(
    backend: Backend, forgetting: Forgetting, order: _Order, spared_run: str = "", spared_pass: str = ""
) -> Report:
    store, settings = backend.store, backend.settings

    def finish(connection: Connection) -> None:
        if order.by:
            authorizer = Authorizer(connection, settings, forgetting.agent_id, "user")
            authorizer.note("erase:memory" if order.erase else "forget:memory", f"Asked for by {order.by}")
            authorizer.close()
        forgettings.remove(connection, forgetting)
        if order.erase:
            forgettings.request_wipe(connection, settings.consciousness.lease_seconds)

    async with hold.holding(backend, forgetting):
        agent = await store.read_small(get_agent, forgetting.agent_id)
        # While memfs is down, this fails before any turn is disturbed.
        await backend.memory(agent).status()
        stopped = await hold.stop_work(backend, agent.id, spared_run, spared_pass)
        try:
            order.target = order.target.joined(await resolve(backend, agent, order.selection))
            await store.write(forgettings.save, forgetting, _sealed(settings, order))
            attempt = _Attempt(backend, agent, order, f"{forgetting.id}/{forgetting.claims}", spared_pass)
            report = await attempt.run()
        except _REFUSALS:
            await store.write(forgettings.remove, forgetting)
            raise
        # No model reads frames, so NATS being down must not keep the agent held.
        with suppress(Unavailable):
            await backend.bus.drop_frames([agent.id, *{*stopped, *attempt.run_ids} - {spared_run}])
        await store.write(finish)
    return report


def _sealed(settings: Settings, order: _Order) -> str:
    return seal(settings, order.model_dump_json(), "signing")


class _Attempt:
    """One pass over every place. Without an `operation_id` it is a dry run."""

    def __init__(
        self, backend: Backend, agent: Agent, order: _Order, operation_id: str = "", spared_pass: str = ""
    ) -> None:
        self._backend = backend
        self._agent = agent
        self._order = order
        self._actor = cast(Actor, order.actor)
        self._operation_id = operation_id
        self._dry_run = not operation_id
        self._spared_pass = spared_pass
        self._report = Report(fact_ids=order.target.fact_ids)
        self.run_ids: set[str] = set()
        """The runs whose messages it changed."""

    async def run(self) -> Report:
        scrubber = await asyncio.to_thread(self._order.target.scrubber)
        backend, agent, target = self._backend, self._agent, self._order.target
        if agent.config.folders and target.texts:
            erase = self._order.erase
            self._report.files += await clean_documents(
                backend, agent, scrubber, erase=erase, dry_run=self._dry_run
            )
        # Memfs comes first, so that a refusal of its leaves the messages, which git cannot restore.
        remotes = await self._clean_memory()
        if agent.config.folders and not self._dry_run:
            await backend.store.write(documents.finish, agent.config.folders, target.document_ids)
        await self._clean_store(scrubber)
        if target.texts and not self._dry_run:
            await clean_imports(backend, agent.id, scrubber)
        await self._clean_files(scrubber)
        self._report.remaining_copies = _remaining_copies(self._backend.settings, self._order, remotes)
        if agent.config.folders and self._order.erase:
            self._report.remaining_copies.append(
                "what documents' originals hold outside their text, as in scans"
            )
        return self._report

    async def _clean_memory(self) -> list[str]:
        """Returns the remotes that may hold a copy."""
        target, report, remotes = self._order.target, self._report, list[str]()
        deleted = (
            await self._backend.store.read(folders.deleted_ids, self._agent.user_id)
            if self._order.erase
            else []
        )
        for index, texts in enumerate(in_batches(target.texts) or [[]]):
            if not (texts or target.message_ids or target.passage_ids):
                break
            done = await self._backend.memory(self._agent).forget(
                texts,
                target.message_ids,
                target.passage_ids,
                document_ids=target.document_ids,
                deleted_folder_ids=deleted,
                erase=self._order.erase,
                dry_run=self._dry_run,
                actor=self._actor,
                operation_id=f"{self._operation_id}/{index}",
            )
            report.files = list(dict.fromkeys([*report.files, *done.files]))
            report.commits = done.commits | report.commits
            report.rewritten_commits += done.rewritten_commits
            remotes += done.remotes
        if (target.revived_fact_ids or self._order.selection.retracted) and not self._dry_run:
            await self._revive_facts()
        return list(dict.fromkeys(remotes))

    async def _revive_facts(self) -> None:
        retracted = self._order.selection.retracted

        async def edit(book: FactBook) -> None:
            if retracted:
                remove(book, self._order.target.fact_ids)
            revive(book, self._order.target.revived_fact_ids)

        # If the block has no room, they stay in the archive, where search finds them.
        with suppress(Conflict, *_REFUSALS):
            summary = (
                "Undo what an edited message said" if retracted else "Keep the other facts of a merged line"
            )
            await edit_book(self._backend, self._agent, edit, actor=self._actor, summary=summary)

    async def _clean_store(self, scrubber: Scrubber) -> None:
        store, agent_id, report = self._backend.store, self._agent.id, self._report
        changed: set[str] = set()
        # A fork or a client's tool result that arrives meanwhile is found by the next round.
        for _ in range(3):
            found = await store.read(messages.affected, agent_id, scrubber)
            report.message_ids = list(dict.fromkeys([*report.message_ids, *found.ids]))
            self.run_ids |= found.run_ids
            changed |= found.conversation_ids
            if self._dry_run or not found.ids:
                break
            await store.write(self._deny_changed_calls, found.ids)
            ids = [*found.ids, *found.sealed_ids]
            for start in range(0, len(ids), _MESSAGES_AT_ONCE):
                await store.write(
                    messages.rewrite, agent_id, scrubber, ids[start : start + _MESSAGES_AT_ONCE]
                )
        cleaner = records.RecordCleaner(agent_id, scrubber, report.message_ids, changed, self._spared_pass)

        def clean_records(connection: Connection) -> None:
            if not self._dry_run:
                lock_agent(connection, agent_id)
                self._delete_conversation(connection)
            report.records = cleaner.run(connection, dry_run=self._dry_run)
            settings = self._backend.settings
            if self._order.erase and (
                count := erase_from_audit(connection, settings, agent_id, scrubber, dry_run=self._dry_run)
            ):
                report.records["audit_entries"] = count
            report.files += [
                ForgottenFile("settings", name, "left", "a person wrote it, and can change it")
                for name in records.settings_that_match(connection, agent_id, scrubber)
            ]

        await (store.read if self._dry_run else store.write)(clean_records)

    def _deny_changed_calls(self, connection: Connection, message_ids: list[str]) -> None:
        """A call that waits for a person must not run with arguments that the model never gave."""
        for conversation in conversations.waiting_conversations(connection, self._agent.id):
            if (waiting := turns.waiting_calls(connection, conversation)) and waiting[0].id in message_ids:
                deny_waiting_calls(
                    connection, self._backend.settings, conversation, "part of it was forgotten"
                )

    def _delete_conversation(self, connection: Connection) -> None:
        if conversation_id := self._order.selection.conversation_id:
            with suppress(NotFound):
                conversation = conversations.get_conversation(connection, conversation_id)
                conversations.delete_conversation(connection, conversation)

    async def _clean_files(self, scrubber: Scrubber) -> None:
        settings, erase = self._backend.settings, self._order.erase
        if self._order.target.texts:
            self._report.files += await asyncio.to_thread(
                files.clean_workspace, settings, self._agent.id, scrubber, erase=erase, dry_run=self._dry_run
            )
        if erase and not self._dry_run:
            await asyncio.to_thread(
                files.clean_logs, settings, lambda line: scrubber.matches(line, quoting=True)
            )


def _remaining_copies(settings: Settings, order: _Order, remotes: list[str]) -> list[str]:
    copies = [] if order.erase else ["the memory's git history, from which a person can restore it"]
    if order.erase and not order.selection.texts:
        copies.append("other wordings, such as facts that were removed earlier: erase those by their text")
    copies += [
        f"any message that told of {fact_id}, which has no source: forget that by its text"
        for fact_id in order.target.sourceless_fact_ids
    ]
    copies += [
        "backups and exports made before now",
        "git clones of the memory",
        *(f"the git remote {remote}" for remote in remotes),
        "the model providers that were sent it",
        "chat apps' and clients' own transcripts, and logs kept outside the data folder",
    ]
    if order.erase and not sqlite_file(settings):
        copies.append("PostgreSQL's free space, write-ahead log and replicas, until they are overwritten")
    return copies
