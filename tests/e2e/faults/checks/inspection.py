"""The invariants at the end of a run. Each check gives the ways in which its own is broken."""

import contextlib
import re
import sqlite3
import subprocess
import time
import traceback
from collections import Counter

import pygit2

from souveraine.domain.agent_messages import ASK_AGENT, DELEGATE, TELL_AGENT, is_from_agent
from souveraine.domain.messages import text_of
from souveraine.store.conversation.history import is_broken_reply
from souveraine.v1.messages_pb2 import ROLE_APPROVAL, ROLE_SUMMARY, ROLE_TOOL, Message
from souveraine_memfs.content import journal_format
from souveraine_memfs.storage.commit_message import operations_in
from souveraine_memfs.storage.signatures import verify_history
from tests.e2e.faults.checks.chat import called_back, delivered_once, reminded_once
from tests.e2e.faults.checks.counting import acknowledged_once, once_and_in_order
from tests.e2e.faults.checks.knowledge import KnowledgeChecks
from tests.e2e.faults.clients.writers import BLOCK, PUSHED
from tests.e2e.faults.outside import DIARY, ORDER, TOKEN, reply_to
from tests.e2e.faults.rig import PATIENCE_SECONDS
from tests.e2e.faults.trial import unfinished_work
from tests.support.waiting import wait_until

_TOKEN = re.compile(r"^[a-z]+-\d+$", re.MULTILINE)


class Inspection:
    """Of a server on which no client is at work."""

    def __init__(self, rig, workload, patience=PATIENCE_SECONDS):
        self._rig, self._crowd, self._patience = rig, workload, patience
        self._http, self._sql = rig.stack.http(timeout=PATIENCE_SECONDS), rig.stack.sql

    def problems(self):
        """By invariant. Those that wait for work to end come first."""
        known = KnowledgeChecks(self._rig, self._crowd)
        checks = [
            *(self.conversations_answer, self.work_ended, self.journals_whole),
            *(self.messages_kept, self.writes_kept, self.agents_kept, self.tools_ran_once),
            *(
                self.agents_heard_once,
                self.chat_delivered,
                self.reminders_delivered,
                self.callbacks_delivered,
            ),
            *(known.facts_kept, known.documents_kept, known.imports_kept),
            *(known.forgotten_stays_forgotten, known.erased_leaves_no_trace),
            *(self.repositories_sound, self.signatures_hold, self.audit_holds, self.index_equals_rebuilt),
            self.refusals_clean,
        ]
        return {check.__name__.replace("_", " "): _outcome(check) for check in checks}

    def conversations_answer(self):
        for speaker in self._crowd.speakers:
            if not speaker.succeed(self._patience, "greet"):
                yield f"{speaker.name} got no reply"

    def work_ended(self):
        def left():
            reminders = self._get(f"/v1/agents/{self._crowd.planner.agent_id}/reminders")["reminders"]
            return [f"reminder {one['id']}" for one in reminders] + unfinished_work(self._rig, slow_too=True)

        deadline = time.monotonic() + self._patience
        while (unfinished := left()) and time.monotonic() < deadline:
            time.sleep(0.5)
        return unfinished

    def agents_heard_once(self):
        caller = self._crowd.caller
        query = "SELECT body FROM messages JOIN conversations c ON c.id = conversation_id WHERE agent_id = ?"
        hearers = {self._rig.provider.colleague_id: (ASK_AGENT, TELL_AGENT), caller.agent_id: (DELEGATE,)}
        for agent_id, tools in hearers.items():
            stored = [Message.FromString(body) for (body,) in self._sql(f"{query} ORDER BY number", agent_id)]
            heard = [ORDER.search(text_of(m.content))[2] for m in stored if is_from_agent(m)]
            sent = [token for token, _ in self._calls(caller, *tools)]
            yield from once_and_in_order(f"sent by {tools[0]}", heard, sent, self._succeeded(caller, *tools))
        for token, result in self._calls(caller, ASK_AGENT, DELEGATE):
            said = text_of(result.content)
            if not (result.failed or reply_to(token) in said or token in self._rig.provider.garbled):
                yield f"{token} got the answer {said!r}"

    def reminders_delivered(self):
        telegram, planner = self._rig.telegram, self._crowd.planner
        yield from reminded_once(
            telegram.sent, telegram.doubts(), planner.attempts, self._rig.provider.garbled, self._lapses()
        )

    def callbacks_delivered(self):
        runs = {attempt.made for attempt in self._crowd.poster.attempts if attempt.acknowledged}
        return called_back(self._rig.receiver.posts, runs)

    def chat_delivered(self):
        messenger = self._crowd.messenger
        for row in self._sql("SELECT kind, status, last_error FROM outbox WHERE status != 'sent'"):
            yield f"not sent: {row}"
        rows = self._sql("SELECT run_id, kind FROM outbox WHERE channel_id = ?", messenger.channel_id)
        query = "SELECT id, stop_reason, request FROM runs WHERE conversation_id = ?"
        runs = self._sql(query, messenger.conversation_id)
        # A reminder's turn that fails says nothing, since it is tried again.
        endings = {run_id: reason for run_id, reason, request in runs if messenger.channel_id in request}
        for run_id in endings.keys() - {run_id for run_id, _ in rows}:
            # A request that was abandoned before it could be sent is dropped.
            if endings[run_id] != "requires_approval":
                yield f"the chat was not told how {run_id} ended"
        expected = []
        for message in self._stored(messenger):
            if (
                any(call.name == "pay" for call in message.tool_calls)
                and (message.run_id, "approval") in rows
            ):
                expected.append(f"approve:{message.id}")
            elif (text := text_of(message.content)).startswith("Done with") and not is_broken_reply(message):
                expected.append(text)
        telegram = self._rig.telegram
        others = len(rows) - len(expected)
        yield from delivered_once(telegram.sent, telegram.doubts(), expected, others, self._lapses())
        if telegram.too_early:
            yield f"{telegram.too_early} sends ignored flood control"

    def journals_whole(self):
        for chatter in self._crowd.speakers:
            paths = self._git(chatter.agent_id, "ls-tree", "-r", "--name-only", "main", "journal").split()
            text = self._git(chatter.agent_id, "show", *(f"main:{path}" for path in paths))
            entries = [e for e in journal_format.parse(text) if e.conversation_id == chatter.conversation_id]
            said = [
                f"{entry.message_id} {entry.role}"
                for message in self._stored(chatter)
                if message.role not in (ROLE_APPROVAL, ROLE_SUMMARY) and not is_broken_reply(message)
                for entry in journal_format.entries_of(message)
            ]
            found = [f"{entry.message_id} {entry.role}" for entry in entries]
            yield from once_and_in_order(f"{chatter.name}'s journal", found, said, said)

    def messages_kept(self):
        for chatter in self._crowd.speakers:
            listed = self._rig.stack.letta(timeout=PATIENCE_SECONDS).conversations.messages.list(
                chatter.conversation_id,
                order="asc",
                limit=500,
                extra_query={"include_return_message_types": ["user_message", "assistant_message"]},
            )
            history = [m for m in listed if m.message_type == "user_message" or not m.is_err]
            asked = [ORDER.search(m.content)[2] for m in history if m.message_type == "user_message"]
            yield from acknowledged_once(f"{chatter.name}'s messages", asked, chatter)
            replies = [(m.id, m.content) for m in history if m.message_type == "assistant_message"]
            received = [attempt.reply for attempt in chatter.attempts if attempt.reply]
            yield from once_and_in_order(f"{chatter.name}'s replies", replies, replies, received)
            for text, count in Counter(text for _, text in replies if text.startswith("Done")).items():
                if count > 1:
                    yield f"{chatter.name} was answered {count} times with {text!r}"

    def writes_kept(self):
        editor, pusher = self._crowd.editor, self._crowd.pusher
        changes = self._git(editor.agent_id, "log", "--reverse", "--patch", "--", f"system/{BLOCK}.md")
        values = re.findall(r"^\+(edit-\d+)$", changes, re.MULTILINE)
        yield from acknowledged_once("the block's history", values, editor)
        shown = self._get(f"/v1/agents/{editor.agent_id}/core-memory/blocks/{BLOCK}")["value"]
        if values and shown != values[-1]:
            yield f"the block shows {shown!r}, not {values[-1]}"
        yield from acknowledged_once("the pushed file", self._tokens_in(pusher.agent_id, PUSHED), pusher)
        for chatter in self._crowd.speakers:
            noted = [t for t in self._tokens_in(chatter.agent_id, DIARY) if t.startswith(chatter.name)]
            asked = [attempt.token for attempt in chatter.attempts if attempt.verb == "note"]
            yield from once_and_in_order("the diary", noted, asked, self._succeeded(chatter, "memory"))
        for path in self._repositories():
            git = pygit2.Repository(path)
            done = Counter(
                one for commit in git.walk(git.head.target) for one in operations_in(commit.message)
            )
            yield from (f"{path}: {one} was committed {n} times" for one, n in done.items() if n > 1)

    def agents_kept(self):
        names = dict(self._sql("SELECT id, name FROM agents ORDER BY created_at"))
        attempts = self._crowd.founder.attempts
        yield from once_and_in_order(
            "the agents",
            [name for agent_id, name in names.items() if agent_id not in self._crowd.agent_ids],
            [attempt.token for attempt in attempts if not attempt.deleted],
            [attempt.token for attempt in attempts if attempt.acknowledged and attempt.deleted is False],
        )
        for agent_id in {folder.name for folder in (self._rig.stack.data_dir / "agents").iterdir()} ^ set(
            names
        ):
            yield f"{agent_id} has only one of a row and a memory"

    def tools_ran_once(self):
        runs = self._rig.tools.runs
        yield from (f"{token} ran {count} times" for token, count in runs.items() if count > 1)
        for chatter in self._crowd.speakers:
            for token in self._succeeded(chatter, "deliver", "pay"):
                if not runs[token]:
                    yield f"{token} has a result, but never ran"
            for attempt in chatter.attempts:
                if attempt.verb == "pay" and runs[attempt.token] and not attempt.approved:
                    yield f"{attempt.token} ran without approval"
            stored = self._stored(chatter)
            calls = Counter(call.id for message in stored for call in message.tool_calls)
            results = Counter(message.tool_call_id for message in stored if message.role == ROLE_TOOL)
            for call_id in (calls - results) + (results - calls):
                yield f"{call_id} was made {calls[call_id]} times and has {results[call_id]} results"

    def repositories_sound(self):
        for path in self._repositories():
            command = ["git", "-C", path, "fsck", "--full", "--strict", "--no-dangling"]
            if (checked := subprocess.run(command, capture_output=True, text=True)).returncode:
                yield f"{path}: {checked.stdout} {checked.stderr}"

    def signatures_hold(self):
        """On the disk, since memfs answers from the head that it holds."""
        for agent_id, key in self._sql("SELECT id, public_key FROM agents"):
            for folder in (f"agents/{agent_id}", f"subconscious-agents/{agent_id}-sub"):
                git = pygit2.Repository(self._rig.repository(folder))
                if (verdict := verify_history(git, git.head.target, bytes.fromhex(key))).bad_commit:
                    yield f"{folder}: {verdict.bad_commit}: {verdict.problem}"

    def audit_holds(self):
        for agent_id in self._crowd.agent_ids:
            if not (verdict := self._get(f"/v1/agents/{agent_id}/audit/verify"))["valid"]:
                yield f"{agent_id}: {verdict['problem']}"

    def index_equals_rebuilt(self):
        for agent_id in self._crowd.agent_ids:
            kept = self._index(agent_id)
            self._http.post(f"/v1/agents/{agent_id}/index/rebuild").raise_for_status()
            rebuilt = self._index(agent_id)
            yield from (f"the index lacked {row}" for row in rebuilt - kept)
            yield from (f"the index should not have had {row}" for row in kept - rebuilt)

    def refusals_clean(self):
        for client in self._crowd.clients:
            yield from client.surprises

    def _lapses(self):
        """How often the channel's lease ran out with no fault aimed at its holder, as on a slow machine."""
        [(claims,)] = self._sql("SELECT claims FROM channels")
        return max(0, claims - 1 - len(self._rig.telegram.interruptions))

    def _get(self, path):
        return self._http.get(path).raise_for_status().json()

    def _git(self, agent_id, *arguments):
        command = ["git", "-C", self._rig.repository(f"agents/{agent_id}"), *arguments]
        return subprocess.run(command, capture_output=True, text=True).stdout

    def _repositories(self):
        return sorted(self._rig.stack.data_dir.glob("*/*/memory.git"))

    def _tokens_in(self, agent_id, path):
        return _TOKEN.findall(self._git(agent_id, "show", f"main:{path}"))

    def _stored(self, chatter):
        query = "SELECT body FROM messages WHERE conversation_id = ? ORDER BY number"
        return [Message.FromString(body) for (body,) in self._sql(query, chatter.conversation_id)]

    def _calls(self, chatter, *tools):
        """The token and the result of each call that has one."""
        stored = self._stored(chatter)
        results = {m.tool_call_id: m for m in stored if m.role == ROLE_TOOL}
        calls = [call for message in stored for call in message.tool_calls if call.name in tools]
        return [(TOKEN.search(call.arguments)[0], results[call.id]) for call in calls if call.id in results]

    def _succeeded(self, chatter, *tools):
        """The tokens of the calls for which the model was told of a success."""
        return [token for token, result in self._calls(chatter, *tools) if not result.failed]

    def _index(self, agent_id):
        """Its pieces and those of each word, without row ids, which depend on the order of writes."""
        wait_until(lambda: not self._get(f"/v1/agents/{agent_id}/index")["pending"], PATIENCE_SECONDS)
        path = self._rig.repository(f"agents/{agent_id}").with_name("index.sqlite3")
        with contextlib.closing(sqlite3.connect(path, timeout=30)) as index:
            index.execute("CREATE VIRTUAL TABLE temp.terms USING fts5vocab (main, words, instance)")
            pieces = [row[1:] for row in index.execute("SELECT * FROM pieces")]
            words = "SELECT term, path, item, part FROM terms LEFT JOIN pieces ON id = doc"
            return Counter([*pieces, *index.execute(words)])


def _outcome(check):
    try:
        return list(check())
    except Exception as error:
        return [f"could not be checked: {''.join(traceback.format_exception(error, limit=-3))}"]
