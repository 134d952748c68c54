"""Tells a story to a new agent, and collects what it left behind."""

import json
import math
from collections import Counter

from benchmarks.stories.checks import Memory, Place
from benchmarks.support.agent_client import AgentClient
from tests.support.model import Call, Say
from tests.support.waiting import wait_until

_PASSES_OFF = dict.fromkeys(["n1_enabled", "reflection_enabled", "archivist_enabled"], False)
_INDEX_SECONDS = 600


class Player:
    def __init__(self, stack, script, story):
        script.fallback = Say("Noted.")
        self._script, self._story = script, story
        self._agent = AgentClient(
            stack,
            name=story.name,
            model=script.handle,
            timezone=story.timezone,
            context_window_limit=story.window,
        )
        self._memory = Memory()
        self._conversations = []
        self.troubles = []
        """What went wrong with the passes."""

    def play(self):
        """Sends messages as fast as they are answered, so the passes take them in batches."""
        conversation = self._new_conversation()
        for position, step in enumerate(self._story.steps):
            if step.kind == "conversation":
                conversation = self._new_conversation()
            self._memory.conversations[position] = conversation
            if step.kind == "say":
                self._say(conversation, step.text, position, step.speaker, step.tool)
            else:
                self._agent.settle()
                self._act(step, conversation)
        self.troubles += self._agent.settle()
        self._ask_questions()
        self._read_memory()
        return self._memory

    def model_calls(self):
        """The passes' calls, by purpose."""
        calls = Counter()
        for purpose, count in self._agent.model_calls(skipped=self._script.name):
            calls[purpose] += count
        return +calls

    def _new_conversation(self):
        self._conversations.append(
            self._agent.request("POST", "/v1/conversations", {"agent_id": self._agent.id})["id"]
        )
        return self._conversations[-1]

    def _to(self, conversation, action, **body):
        return self._agent.request("POST", f"/v1/conversations/{conversation}/{action}", **body)

    def _say(self, conversation, text, position=math.inf, speaker=None, tool=None):
        seen, options = len(self._script.requests), {"streaming": False}
        inputs = [{"role": "user", "content": text, "name": speaker}]
        if tool:
            name, result = tool
            self._script.then(Call(name, id=f"call_{position}"))
            options["client_tools"] = [{"name": name, "parameters": {"type": "object", "properties": {}}}]
            answer = {"type": "tool", "tool_call_id": f"call_{position}", "status": "success"}
            inputs.append({"type": "approval", "approvals": [answer | {"tool_return": result}]})
        for message in inputs:
            reply = self._to(conversation, "messages", messages=[message], **options)
        if reply["stop_reason"]["stop_reason"] != "end_turn":
            raise RuntimeError(f"{self._story.name}: the turn for {text!r} ended with {reply['stop_reason']}")
        self._memory.places += [
            Place("a prompt", request.text, position, conversation)
            for request in self._script.requests[seen:]
        ]

    def _act(self, step, conversation):
        agent = self._agent
        match step.kind:
            case "write":
                block = f"{agent.path}/core-memory/blocks/human"
                value = agent.request("GET", block)["value"].rstrip("\n")
                agent.request("PATCH", block, value=f"{value}\n{step.text}\n".lstrip("\n"))
            case "import":
                # Its facts are read when it is compacted, which leaves out the last exchange.
                old = self._new_conversation()
                self._to(old, "import", messages=[*step.history, {"role": "user", "content": "Bye."}])
                self._compact(old)
            case "forget":
                agent.post("/forget", text=step.text)
            case "compact":
                self._compact(conversation)

    def _compact(self, conversation):
        try:
            self._to(conversation, "compact", compaction_settings={"mode": "all"})
        except RuntimeError as error:
            self.troubles.append(str(error))

    def _ask_questions(self):
        """In each conversation and in a new one, with the passes off so that nothing more is learned."""
        agent = self._agent
        agent.request("PATCH", agent.path, _souveraine=_PASSES_OFF)
        wait_until(lambda: not agent.get("/index")["pending"], _INDEX_SECONDS)
        self._memory.system_prompt = self._to(self._new_conversation(), "recompile")
        self._memory.places.append(Place("the system prompt", self._memory.system_prompt))
        for conversation in reversed(self._conversations):
            for question in self._story.questions:
                self._say(conversation, question)
        agent.settle()

    def _read_memory(self):
        agent, memory = self._agent, self._memory
        memory.facts = agent.facts()
        memory.schedules = [
            _text(each["message"]["messages"]) for each in agent.get("/schedule")["scheduled_messages"]
        ]
        memory.places += [Place(path, content) for path, content in agent.files().items()]
        memory.places += [
            Place(f"the {n}", _text(agent.get(f"/{n}"))) for n in ("ledgers", "inbox", "notices")
        ]
        for conversation in self._conversations:
            history = agent.request("GET", f"/v1/conversations/{conversation}/messages", {"limit": 1000})
            memory.messages |= {m["id"]: m["content"] for m in history if m["message_type"] == "user_message"}
            export = _text(agent.get("/export", conversation_id=conversation))
            memory.places.append(Place("an export", export, conversation=conversation))
        for check in self._story.checks:
            if check.kind in ("gone", "secret"):
                self._search([*check.pattern.split("|"), check.said, *self._story.questions])

    def _search(self, queries):
        for query in queries:
            for what in ("messages", "passages"):
                hits = self._agent.request("POST", f"/v1/{what}/search", agent_id=self._agent.id, query=query)
                self._memory.places.append(Place(f"a search of {what}", _text(hits)))


def _text(value):
    return json.dumps(value, ensure_ascii=False)
