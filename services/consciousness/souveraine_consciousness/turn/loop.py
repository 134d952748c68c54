"""The agent loop. Each step is stored before anything follows from it, so another worker can go on."""

import asyncio
import time
import weakref
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.core.policy.kill_switches import check_switches
from souveraine.core.prompt.builder import SystemPrompt, SystemPromptBuilder
from souveraine.domain.ids import renamed_id
from souveraine.domain.messages import (
    SEND_MESSAGE,
    exchange_starts,
    inline_send_message_calls,
    text_of,
    tool_result,
    unanswered_calls,
)
from souveraine.domain.tool_rules.spelling import misspelling
from souveraine.runtime.telemetry import metrics
from souveraine.store import turns
from souveraine.store.agent.agents import Agent, get_agent
from souveraine.store.agent.tools import usable_tools
from souveraine.store.background.notices import add_notices
from souveraine.store.conversation import current_exchange, runs
from souveraine.store.db.leases import LeaseLost
from souveraine.store.turns import ClaimedRun, RunEnding
from souveraine.v1.bifrost_pb2 import Completion
from souveraine.v1.events_pb2 import Frame, Notice
from souveraine.v1.messages_pb2 import NOT_RUN_FAULTY, ROLE_ASSISTANT, WAIT_NONE, Message, ToolCall
from souveraine_consciousness.common.confirmations import schedule_notice, tell_asker
from souveraine_consciousness.tools.registry import automatic_tools
from souveraine_consciousness.turn import new_facts, no_reply
from souveraine_consciousness.turn.context import TurnContext
from souveraine_consciousness.turn.context_cache import ContextCache
from souveraine_consciousness.turn.context_note.builder import build_context_note
from souveraine_consciousness.turn.distillation import distil, newest_results
from souveraine_consciousness.turn.follow_ups import passes_due
from souveraine_consciousness.turn.frames import FrameWriter
from souveraine_consciousness.turn.stalls import StallDetector
from souveraine_consciousness.turn.steering import Steering
from souveraine_consciousness.turn.step.model_call import ModelCaller, Step, StepFailed
from souveraine_consciousness.turn.step.omission_report import (
    note_for,
    notice_of,
    settings_notices,
    store_report,
)
from souveraine_consciousness.turn.step.window import fit
from souveraine_consciousness.turn.strict_calls import misfits
from souveraine_consciousness.turn.toolbox import Toolbox
from souveraine_consciousness.turn.truncation_alert import alert_if_truncated


class Turn:
    """One worker's attempt at one run."""

    def __init__(
        self, backend: Backend, prompt_builder: SystemPromptBuilder, contexts: ContextCache, claim: ClaimedRun
    ) -> None:
        self._backend = backend
        self._prompt_builder = prompt_builder
        self._contexts = contexts
        self._claim = claim
        self._run = claim.run
        self._frames = FrameWriter(backend.bus, claim.run)
        turn = weakref.proxy(self)  # A cycle would keep the whole context until the collector's next round.
        self._toolbox = Toolbox(
            backend, claim, lambda: fit(turn._context, turn._room, turn._model.known).text
        )
        self._room = 0
        """The tokens that the window has for the conversation."""
        two_phase = claim.agent.flags(backend.settings).distilling == "always"
        one_call = two_phase or claim.run.request.options.parallel_tool_calls is False
        self._model = ModelCaller(backend, claim.run, self._frames, self._toolbox.specs, one_call=one_call)
        self._stalls = StallDetector()
        self._window = 0
        self._context: list[Message] = []
        self._output: list[Message] = []
        self._revised: list[Message] = []
        """Changed messages that the next write to the store takes along."""
        self._steering = Steering(claim, self._output)
        self._wants_json = False
        self._strict = False
        self._has_kill_switches = False
        self._storing = asyncio.Lock()

    async def run(self) -> None:
        system_prompt = await self._begin()
        stale = await self._answer_calls(self._open_calls(), may_have_run=self._run.claims > 1)
        while not (ending := self._reason_to_stop()):
            if stale:
                system_prompt = await self._build_system_prompt(await self._with_current_blocks())
            offer = self._steering.next_step(self._available())
            if given_up := self._steering.reason_to_give_up(offer, stalled=self._stalls.stalled):
                stop_reason, note = given_up
                return await self._end(system_prompt, RunEnding(stop_reason), [note])
            self._revised += await distil(self._turn_context(system_prompt))
            try:
                self._model.may_be_silent = may_be_silent = no_reply.is_allowed(self._run, self._context)
                context = self._steering.reminded(self._stalls.advised(self._context), offer)
                step = await self._model.call(
                    system_prompt, context, offer, may_call=not self._stalls.stalled
                )
            except StepFailed as failure:
                last = [*filter(None, [failure.partial]), *self._steering.failure_notes()]
                return await self._end(system_prompt, RunEnding(failure.stop_reason, failure.reason), last)
            await self._report_omissions(step)
            reply = step.completion.reply
            if self._stalls.stalled and not reply.content:
                return await self._end(system_prompt, RunEnding("max_steps"), [])
            if not self._steering.accepts(reply, offer):
                continue
            if reply.tool_calls:
                await self._record_calls(reply, may_be_silent)
            if not reply.tool_calls:
                if ending := await self._take_words(step.completion, may_be_silent):
                    return await self._end(system_prompt, ending, [reply])
                continue
            await self._check_kill_switches()
            began = time.monotonic()
            stale = await self._answer_calls(self._open_calls(), may_have_run=False)
            self._stalls.note(reply, newest_results(self._context), time.monotonic() - began)
            await self._check_kill_switches()
        return await self._end(system_prompt, ending, [])

    async def _begin(self) -> SystemPrompt:
        claim, store = self._claim, self._backend.store
        if claim.agent.config.autoclear:
            await store.write(turns.clear_earlier_exchanges, self._run)
        if claim.agent.config.tool_rules:
            self._steering.earlier = await store.read(current_exchange.before_output, self._run)
        self._window = await self._prompt_builder.window(claim.agent, claim.conversation, self._run.request)
        system_prompt, _ = await asyncio.gather(self._build_system_prompt(claim.agent), self._read_context())
        await self._resume(system_prompt)
        self._steering.misspelling = await self._misspelt_rule()
        return system_prompt

    async def _misspelt_rule(self) -> str | None:
        """The rules were checked when they were set, but not against a client's tools or later ones."""
        agent, held = self._claim.agent, self._available()
        if not (agent.config.tool_rules and misspelling(agent.config.tool_rules, held)):
            return None
        known = await self._backend.store.read(usable_tools, agent.user_id)
        return misspelling(agent.config.tool_rules, held, [tool.name for tool in known])

    async def _take_words(self, completion: Completion, may_be_silent: bool) -> RunEnding | None:
        """How a reply without calls ends the turn. If a tool rule has it go on, the reply is stored here."""
        reply = completion.reply
        if reason := self._steering.stop_reason(self._available(), [reply]):
            if may_be_silent:
                no_reply.settle(reply, self._run.request.reminder, self._output)
            return RunEnding("max_tokens_exceeded" if completion.cut_short else reason)
        self._hide_aside(reply, may_be_silent)
        self._frames.outline([reply])
        await self._backend.store.write(turns.record_step, self._run, [reply], self._revised)
        await self._add_to_context(reply)
        return None

    async def _build_system_prompt(self, agent: Agent) -> SystemPrompt:
        system_prompt = await self._prompt_builder.of(agent, self._claim.conversation, self._run.request)
        self._has_kill_switches = system_prompt.policy.has_switches
        self._wants_json = system_prompt.options.wants_json
        self._strict = bool(system_prompt.options.strict)
        self._toolbox.instructions = system_prompt.sources.given_instructions
        settings = self._backend.settings
        self._toolbox.set_automatic(
            automatic_tools(settings, self._claim.agent.flags(settings), system_prompt.skills)
        )
        system_prompt = system_prompt.fitted(self._toolbox.specs)
        self._room = self._model.budget(system_prompt).conversation
        await alert_if_truncated(self._backend, system_prompt)
        return system_prompt

    async def _with_current_blocks(self) -> Agent:
        """The agent with the run's original settings, but with the blocks that are shared by now."""
        agent = self._claim.agent
        held = (await self._backend.store.read_small(get_agent, agent.id)).config.shared_blocks
        return replace(agent, config=agent.config.model_copy(update={"shared_blocks": held}))

    def _available(self) -> list[str]:
        """The tools before any rule. JSON is checked only as a reply, so it rules out `send_message`."""
        speaks_json = self._wants_json and self._toolbox.offers(SEND_MESSAGE)
        return [spec.name for spec in self._toolbox.specs if not (speaks_json and spec.name == SEND_MESSAGE)]

    def _turn_context(self, system_prompt: SystemPrompt) -> TurnContext:
        return TurnContext(
            self._backend,
            self._claim,
            system_prompt,
            self._model.budget(system_prompt),
            self._context,
            self._model.known,
            self._frames,
        )

    async def _resume(self, system_prompt: SystemPrompt) -> None:
        """Announces again the output that is stored, and gives the user's message its context note."""
        newest = self._context[-1].number if self._context else 0
        if self._run.claims > 1 or newest >= self._run.first_output:
            await self._announce(await self._backend.store.read(runs.output_of, self._run))
        own = [*takewhile(lambda m: m.number >= self._run.first_number, reversed(self._context))][::-1]
        user_message = next((own[index] for index in reversed(exchange_starts(own))), None)
        if user_message is not None and user_message.run_id == self._run.id and not user_message.aside:
            user_message.aside = await build_context_note(self._turn_context(system_prompt), user_message)
            new_facts.note_system_message(system_prompt, self._context, user_message)
            self._revised.append(user_message)

    def _open_calls(self) -> list[tuple[Message, ToolCall]]:
        for index in reversed(range(len(self._context))):
            if (reply := self._context[index]).role == ROLE_ASSISTANT:
                # Only this run's replies and those that it answers can have calls to settle.
                following = self._context[index:]
                ours = reply.run_id == self._run.id or any(
                    m.approvals and m.run_id == self._run.id for m in following
                )
                return [(reply, call) for call in unanswered_calls(reply, following)] if ours else []
        return []

    async def _answer_calls(self, calls: Sequence[tuple[Message, ToolCall]], *, may_have_run: bool) -> bool:
        """Runs, side by side, the calls that wait for nobody. Returns whether there were any."""

        async def answer(reply: Message, call: ToolCall) -> None:
            if objection := objections.get(call.id):
                text = f"Error: {objection}."
                await self._record(tool_result(reply, call, text, failed=True, not_run=NOT_RUN_FAULTY))
            else:
                await self._record(await self._toolbox.answer(reply, call, may_have_run=may_have_run))

        objections = self._objections(calls[0][0]) if calls else {}
        # A waiting call of an earlier run that is still open was approved: a denial stores a result.
        ready = [
            (reply, call) for reply, call in calls if call.wait == WAIT_NONE or reply.run_id != self._run.id
        ]
        last = [pair for pair in ready if self._toolbox.rewrites_context(pair[1])]
        answering = [asyncio.ensure_future(answer(*pair)) for pair in ready if pair not in last]
        try:
            await asyncio.gather(*answering)
        finally:
            for task in answering:
                task.cancel()
        if last:
            # A forgetting must find in the store all that the turn holds, the other calls' results included.
            await self._backend.store.write(turns.record_step, self._run, [], self._revised)
            self._revised = []
            for reply, call in last:
                await answer(reply, call)
            await self._read_context()
        return bool(ready)

    def _objections(self, reply: Message) -> dict[str, str]:
        """By a call's id, why it may not run."""
        kinds = {
            "does not fit the tool's parameters": misfits(self._claim, reply, strict=self._strict),
            "broke a tool rule": self._steering.objections(reply),
        }
        return {
            call_id: f"this call {kind}, and has not run: {why}"
            for kind, found in kinds.items()
            for call_id, why in found.items()
        }

    async def _read_context(self) -> None:
        self._context, self._model.known = await self._contexts.read(self._run, self._window)

    def _reason_to_stop(self) -> RunEnding | None:
        if self._open_calls():
            seconds = self._backend.settings.consciousness.approval_expiry_seconds
            return RunEnding("requires_approval", wait_seconds=seconds)
        if reason := self._steering.stop_reason(self._available()):
            return RunEnding(reason)
        if sum(message.role == ROLE_ASSISTANT for message in self._output) >= self._run.request.max_steps:
            return RunEnding("max_steps")
        return None

    async def _report_omissions(self, step: Step) -> None:
        """Stores and announces what the step left out of its prompt, ahead of its reply."""
        note, notices = note_for(step, self._context), settings_notices(step, self._run.agent_id)
        if note:
            notices.append(
                notice_of(renamed_id("notice", note.id), text_of(note.content), self._run.conversation_id)
            )
        if not notices:
            return
        if step.omission:
            self._contexts.drop(self._run.conversation_id)
            self._model.known = {}
        notes = [note] if note else []
        self._frames.outline(notes)
        added = await self._backend.store.write(
            store_report, self._run, step, self._context, note, notices, self._revised
        )
        self._revised = []
        if step.omission:
            self._context = step.omission.applied(self._context)
        await self._announce(notes)
        for notice in added:
            await self._frames.send(Frame(notice=notice))

    async def _check_kill_switches(self) -> None:
        """Stops the turn if a kill switch halts it. As with a cancel, the run has already ended."""
        if self._has_kill_switches and await check_switches(self._backend, self._run.agent_id):
            raise LeaseLost

    async def _record_calls(self, reply: Message, may_be_silent: bool) -> None:
        """Screens a reply's calls and stores it. One that only used `send_message` is stored at the end."""

        def transaction(connection: Connection) -> None:
            self._has_kill_switches = self._toolbox.screen(connection, reply, ruled_out).has_switches
            may_speak = self._toolbox.offers(SEND_MESSAGE) and not self._toolbox.refuses(reply, SEND_MESSAGE)
            if may_speak and not self._wants_json:
                inline_send_message_calls(reply)
            if reply.tool_calls:
                self._hide_aside(reply, may_be_silent)
                turns.record_step(connection, self._run, [reply], self._revised)

        self._steering.prefill(reply)
        ruled_out = self._objections(reply)
        self._frames.outline([reply])
        await self._backend.store.write(transaction)
        if reply.tool_calls:
            await self._add_to_context(reply)

    def _hide_aside(self, reply: Message, may_be_silent: bool) -> None:
        """Keeps from clients the words of a step that is not the last, where they would spoil the answer."""
        if may_be_silent:
            no_reply.hide(reply)
        if self._wants_json and reply.content:
            reply.shortened = text_of(reply.content)
            del reply.content[:]

    async def _record(self, result: Message) -> None:
        run, confirmation = self._run, self._toolbox.confirmations.pop(result.tool_call_id, "")

        def transaction(connection: Connection) -> tuple[list[Notice], list[str]]:
            turns.record_step(connection, run, [result], self._revised)
            if not confirmation:
                return [], []
            notice = schedule_notice(result.id, confirmation, run.conversation_id)
            return add_notices(connection, run.agent_id, [notice]), tell_asker(connection, run, confirmation)

        async with self._storing:
            self._frames.outline([result])
            notices, senders = await self._backend.store.write(transaction)
            await self._add_to_context(result)
            for notice in notices:
                await self._frames.send(Frame(notice=notice))
            await self._backend.bus.wake(run.agent_id, senders)

    async def _add_to_context(self, stored: Message) -> None:
        self._revised = []
        self._context.append(stored)
        await self._announce([stored])

    async def _end(self, system_prompt: SystemPrompt, ending: RunEnding, new: Sequence[Message]) -> None:
        self._context.extend(new)
        turn = self._turn_context(system_prompt)
        interval = turn.flags.reflection_interval if turn.flags.reflection_enabled else None
        ending = replace(ending, passes=passes_due(turn, ending), reflection_interval=interval)
        self._frames.outline(new)
        passes = await self._backend.store.write(turns.end_run, self._run, ending, new, self._revised)
        await self._announce(new)
        if self._has_kill_switches:
            await check_switches(self._backend, self._run.agent_id)
        await self._frames.send(Frame(end=runs.end_of(ending.stop_reason, ending.error, self._output)))
        await self._backend.bus.wake(self._run.agent_id, passes)
        metrics.TURN_SECONDS.labels(ending.stop_reason).observe(time.time() - self._run.created_at)

    async def _announce(self, stored: Sequence[Message]) -> None:
        for message in stored:
            self._output.append(message)
            await self._frames.send(Frame(stored=message))
