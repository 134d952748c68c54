"""The agents, and who works on each."""

import itertools
import random

from souveraine.domain.agent_messages import ASK_AGENT, DELEGATE, TELL_AGENT
from tests.e2e.faults.clients.knowledge import Confider, Curator, Eraser, Forgetter, Importer, Uploader
from tests.e2e.faults.clients.outbox import Planner, Poster
from tests.e2e.faults.clients.socket_speaker import SocketSpeaker
from tests.e2e.faults.clients.speakers import Caller, Chatter, Messenger
from tests.e2e.faults.clients.writers import BLOCK, AgentCreator, Editor, Pusher
from tests.e2e.faults.outside import DIARY
from tests.e2e.faults.rig import PATIENCE_SECONDS


class Workload:
    """`by_work` has a client for each kind of work that a plan names."""

    def __init__(self, rig, folder, seed):
        chances = (random.Random(f"{seed}/{number}") for number in itertools.count())
        first, second, confidant, colleague = self.agent_ids = _agents(rig)
        rig.provider.colleague_id = colleague

        def client(kind, name, agent_id):
            return kind(name, rig, agent_id, next(chances))

        self.chatter = client(Chatter, "ann", first).join()
        self.messenger = client(Messenger, "tess", second).pair()
        self.caller = client(Caller, "cleo", first).join()
        self.confider = client(Confider, "fay", confidant).join()
        self.editor = client(Editor, "edit", first)
        self.pusher = client(Pusher, "push", second).clone(folder / "clone")
        self.founder = client(AgentCreator, "agent", "")
        self.planner = client(Planner, "plan", second)
        self.poster = client(Poster, "post", first)
        self.uploader = client(Uploader, "doc", confidant).hold_folder()
        self.importer = client(Importer, "chat", confidant)
        self.by_work = {
            "chat": self.chatter,
            "socket": client(SocketSpeaker, "sol", first).join(),
            "Telegram": self.messenger,
            "agent call": self.caller,
            "fact from chat": self.confider,
            "fact by hand": client(Curator, "fact", confidant),
            "document": self.uploader,
            "import": self.importer,
            "forgetting": client(Forgetter, "forget", confidant),
            "erasing": client(Eraser, "erase", confidant),
            "reminder": self.planner,
            "callback": self.poster,
            "block edit": self.editor,
            "push": self.pusher,
            "new agent": self.founder,
        }
        rig.callback(self.by_work["socket"].close)
        self.clients = list(self.by_work.values())
        self.speakers = [one for one in self.clients if one.speaks]


def _agents(rig):
    letta, http = rig.stack.letta(timeout=PATIENCE_SECONDS), rig.stack.http(timeout=PATIENCE_SECONDS)
    config = {"mcp_server_type": "streamable_http", "server_url": f"http://127.0.0.1:{rig.tools.port}/mcp"}
    server = letta.mcp_servers.create(server_name="errands", config=config)
    tool_ids = [tool.id for tool in letta.mcp_servers.tools.list(server.id)]

    def agent(tools=(), **switches):
        made = letta.agents.create(
            memory_blocks=[{"label": BLOCK, "value": ""}],
            tools=list(tools),
            tool_ids=tool_ids,
            tool_rules=[{"type": "requires_approval", "tool_name": "pay"}],
            extra_body={"_souveraine": {"reflection_interval": 5, "n1_form": "full"} | switches},
        )
        diary = f"/v1/agents/{made.id}/memory/files/{DIARY}"
        http.put(diary, json={"body": "", "description": "Errands"}).raise_for_status()
        return made.id

    return [agent([ASK_AGENT, TELL_AGENT, DELEGATE]), agent(beliefs_enabled=True), agent(), agent()]
