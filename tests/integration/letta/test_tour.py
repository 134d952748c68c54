"""Every route that is served, through the SDK in strict mode. Other tests go deeper into each."""

import json
import re
import uuid

import httpx
import letta_client
import pytest

from scripts.reference.letta_sdk import sdk_calls
from tests.support.chat import ended_run, kinds, spoken
from tests.support.documents import upload
from tests.support.model import Call, Gate, Json, Say
from tests.support.route_samples import quick_mcp_server
from tests.support.waiting import wait_until

DOUBLE = 'def double(n: int):\n    """Doubles a number."""\n    return n * 2'
# The SDK deprecates two calls that the tour must make all the same.
pytestmark = [pytest.mark.filterwarnings("ignore::DeprecationWarning"), pytest.mark.timeout(400)]


def ids(things):
    return [thing.id for thing in things]


def gone(retrieve, *arguments, **options):
    with pytest.raises(letta_client.NotFoundError):
        retrieve(*arguments, **options)


def agents_and_models(letta, script, agent):
    assert letta.health().status == "ok"
    assert "scripted" in [model.name for model in letta.models.list()]
    assert letta.models.embeddings.list() == []
    letta.agents.update(agent.id, name="Ani", tags=["red", "blue"])
    assert letta.agents.retrieve(agent.id).name == "Ani"
    assert ids(letta.agents.list()) == [agent.id]
    assert (letta.tags.list(), letta.tags.list(after="blue")) == (["blue", "red"], ["red"])
    assert "You are Ani" in letta.agents.recompile(agent.id)
    [copy] = letta.agents.import_file(file=letta.agents.export_file(agent.id).encode(), name="Bo").agent_ids
    assert letta.agents.retrieve(copy).tags == ["red", "blue"]
    letta.agents.delete(copy)
    gone(letta.agents.retrieve, copy)


def blocks(letta, script, agent):
    block = letta.blocks.create(label="team", value="Monday")
    assert block.id in ids(letta.agents.blocks.attach(block.id, agent_id=agent.id).blocks)
    assert ids(letta.blocks.agents.list(block.id)) == [agent.id]
    letta.blocks.update(block.id, value="Tuesday")
    assert letta.agents.blocks.retrieve("team", agent_id=agent.id).value == "Tuesday"
    letta.agents.blocks.update("team", agent_id=agent.id, value="Friday")
    assert letta.blocks.retrieve(block.id).value == "Friday"
    letta.agents.blocks.detach(block.id, agent_id=agent.id)
    assert block.id not in ids(letta.agents.blocks.list(agent.id))
    assert ids(letta.blocks.list(label="team")) == [block.id]
    letta.blocks.delete(block.id)
    gone(letta.blocks.retrieve, block.id)


def passages_and_archives(letta, script, agent):
    [own] = letta.agents.passages.create(agent.id, text="Otters float.")
    archive = letta.archives.create(name="Animals")
    letta.archives.update(archive.id, description="Facts")
    assert letta.archives.retrieve(archive.id).description == "Facts"
    one = letta.archives.passages.create(archive.id, text="Herons wade.", metadata={"page": 3})
    many = letta.archives.passages.create_many(archive.id, passages=[{"text": "Moles dig."}])
    letta.agents.archives.attach(archive.id, agent_id=agent.id)
    assert ids(letta.archives.list(agent_id=agent.id)) == [archive.id]
    listed = letta.agents.passages.list(agent.id)
    assert (ids(listed), listed[1].metadata) == (ids([own, one, *many]), {"page": 3})
    assert ids(letta.agents.passages.search(agent.id, query="otters").results) == [own.id]
    assert [hit.passage.id for hit in letta.passages.search(query="herons")] == [one.id]
    letta.archives.passages.delete(one.id, archive_id=archive.id)
    letta.agents.passages.delete(own.id, agent_id=agent.id)
    assert ids(letta.agents.passages.list(agent.id)) == ids(many)
    letta.agents.archives.detach(archive.id, agent_id=agent.id)
    assert letta.agents.passages.list(agent.id) == []
    letta.archives.delete(archive.id)
    gone(letta.archives.retrieve, archive.id)


def folders(letta, script, agent):
    folder = letta.folders.create(name="Birds")
    letta.folders.update(folder.id, description="Notes")
    assert (letta.folders.retrieve(folder.id).description, ids(letta.folders.list())) == (
        "Notes",
        [folder.id],
    )
    file = upload(letta, folder, "herons.md", "Herons wade.")
    letta.agents.folders.attach(folder.id, agent_id=agent.id)
    assert ids(letta.agents.folders.list(agent.id)) == [folder.id]
    assert letta.folders.agents.list(folder.id) == [agent.id]
    assert ids(letta.folders.files.list(folder.id)) == ids(letta.agents.files.list(agent.id)) == [file.id]
    letta.agents.files.close(file.id, agent_id=agent.id)
    letta.agents.files.open(file.id, agent_id=agent.id)
    assert letta.agents.files.close_all(agent.id) == ["Birds/herons.md"]
    letta.agents.folders.detach(folder.id, agent_id=agent.id)
    letta.folders.files.delete(file.id, folder_id=folder.id)
    letta.folders.delete(folder.id)
    gone(letta.folders.retrieve, folder.id)


def tools(letta, script, agent):
    tool = letta.tools.create(source_code=DOUBLE.replace("* 2", "* 3"))
    assert letta.tools.upsert(source_code=DOUBLE).id == tool.id
    letta.tools.update(tool.id, description="Makes twins")
    assert letta.tools.retrieve(tool.id).description == "Makes twins"
    assert ids(letta.tools.list(name="double")) == [tool.id]
    assert [hit.tool.id for hit in letta.tools.search(query="twins")] == [tool.id]
    letta.agents.tools.attach(tool.id, agent_id=agent.id)
    assert letta.agents.tools.run("double", agent_id=agent.id, args={"n": 21}).func_return == 42
    state = letta.agents.tools.update_approval("double", agent_id=agent.id, body_requires_approval=True)
    assert [rule.tool_name for rule in state.tool_rules] == ["double"]
    assert tool.id in ids(letta.agents.tools.list(agent.id))
    assert tool.id not in ids(letta.agents.tools.detach(tool.id, agent_id=agent.id).tools)
    letta.tools.delete(tool.id)
    gone(letta.tools.retrieve, tool.id)


def mcp_servers(letta, script, agent):
    servers = letta.mcp_servers
    server = servers.create(server_name="echoes", config=quick_mcp_server("first"))
    assert ids(servers.list()) == [server.id]
    servers.update(server.id, server_name="renamed", config=quick_mcp_server("second"))
    assert servers.retrieve(server.id).server_name == "renamed"
    servers.refresh(server.id)
    [tool] = servers.tools.list(server.id)
    assert servers.tools.retrieve(tool.id, mcp_server_id=server.id).description == "second"
    assert servers.tools.run(tool.id, mcp_server_id=server.id, args={}).func_return == "second"
    servers.delete(server.id)
    gone(servers.retrieve, server.id)


def messages_runs_and_steps(letta, script, agent):
    script.then(Call("memory", {"command": "ls"}), Say("Walruses."), Say("Streamed."), Say("Later."))
    answer = letta.agents.messages.create(agent.id, input="What swims?")
    reply = answer.messages[-1]
    assert letta.messages.retrieve(reply.id)[0].content == "Walruses."
    assert letta.runs.retrieve(reply.run_id).stop_reason == "end_turn"
    assert kinds(letta.runs.messages.list(reply.run_id)) == ["user_message", *kinds(answer.messages)]
    assert spoken(letta.runs.messages.stream(reply.run_id)) == "Walruses."
    steps = list(letta.runs.steps.list(reply.run_id, order="asc"))
    assert ids(steps) == [answer.messages[0].step_id, reply.step_id]
    total = letta.runs.usage.retrieve(reply.run_id).total_tokens
    assert total == answer.usage.total_tokens == sum(step.total_tokens for step in steps) > 0
    assert letta.steps.retrieve(reply.step_id).run_id == reply.run_id
    assert ids(letta.steps.list(order="asc")) == ids(steps)
    assert spoken(letta.steps.messages.list(reply.step_id)) == "Walruses."

    assert spoken(letta.agents.messages.stream(agent.id, input="Again")) == "Streamed."
    run = ended_run(letta, letta.agents.messages.create_async(agent.id, input="No hurry").id, 120)
    assert ids(letta.runs.list(background=True)) == [run.id]
    assert spoken(letta.agents.messages.list(agent.id, order="asc")) == "Walruses.Streamed.Later."
    assert letta.messages.list(limit=1)[0].content == "Later."
    found = wait_until(lambda: letta.messages.search(query="walruses"), 120)
    assert found[0].message_id == reply.id

    assert letta.agents.messages.compact(agent.id).summary == "They talked."
    script.then(Say("Never.", hold=Gate()))
    stuck = letta.agents.messages.create_async(agent.id, input="Wait")
    assert letta.agents.messages.cancel(agent.id) == {stuck.id: "cancelled"}
    assert letta.agents.messages.reset(agent.id).message_ids == []


def conversations(letta, script, agent):
    talks = letta.conversations
    talk = talks.create(agent_id=agent.id)
    talks.update(talk.id, summary="Boats")
    assert [each.summary for each in talks.list(agent_id=agent.id)] == ["Boats"]
    script.then(Say("One."), Say("Two."))
    assert [spoken(talks.messages.create(talk.id, input="Count")) for _ in range(2)] == ["One.", "Two."]
    # The Python SDK hands a JSON string over undecoded.
    assert json.loads(talks.recompile(talk.id)) == script.requests[-1].system
    fork = talks.fork(talk.id)
    assert spoken(talks.messages.list(fork.id, order="asc")) == "One.Two."
    compacted = talks.messages.compact(talk.id)
    assert compacted.num_messages_after == len(talks.retrieve(talk.id).in_context_message_ids) < 4

    script.then(Say("Never.", hold=Gate()))
    sent = talks.messages.create(talk.id, input="Wait", include_pings=True)
    run_id, attached = next(sent).run_id, talks.messages.stream(talk.id)
    assert talks.cancel(talk.id) == {run_id: "cancelled"}
    for frames in (sent, attached):
        assert [frame.stop_reason for frame in frames if frame.message_type == "stop_reason"] == ["cancelled"]
    talks.delete(talk.id)
    gone(talks.retrieve, talk.id)


def schedules(letta, script, agent):
    schedule, yearly = letta.agents.schedule, {"type": "recurring", "cron_expression": "0 9 1 6 *"}
    made = schedule.create(agent.id, messages=[{"role": "user", "content": "Look"}], schedule=yearly)
    assert schedule.retrieve(made.id, agent_id=agent.id).schedule.cron_expression == "0 9 1 6 *"
    assert ids(schedule.list(agent.id).scheduled_messages) == [made.id]
    schedule.delete(made.id, agent_id=agent.id)
    gone(schedule.retrieve, made.id, agent_id=agent.id)


def identities_and_step_details(letta, script, agent):
    ann = {"identifier_key": "ann", "name": "Ann", "identity_type": "user"}
    unrecorded = letta.with_options(http_client=httpx.Client())  # The SDK has no call for this route.
    identity_id = unrecorded.post("/v1/identities/", body=ann, cast_to=object)["id"]
    letta.agents.identities.attach(identity_id, agent_id=agent.id)
    assert ids(letta.agents.retrieve(agent.id).identities) == [identity_id]
    letta.agents.identities.detach(identity_id, agent_id=agent.id)

    reply = letta.agents.messages.create(agent.id, input="Hi").messages[-1]
    assert letta.steps.feedback.create(reply.step_id, feedback="positive").feedback == "positive"
    assert letta.steps.metrics.retrieve(reply.step_id).run_id == reply.run_id
    assert letta.steps.trace.retrieve(reply.step_id).step_id == reply.step_id
    assert len(letta.runs.trace.retrieve(reply.run_id)) == 2


def test_every_served_route(stack, model_server):
    answered = set()

    def record(response):
        if response.is_success:
            answered.add((response.request.method, response.request.url.path))

    headers = {"X-Souveraine-User": f"user {uuid.uuid4()}", "X-Souveraine-Bandwidth": "minimal"}
    recording = httpx.Client(event_hooks={"response": [record]})
    letta = stack.letta(stack.secret, default_headers=headers, http_client=recording)
    stops = (
        agents_and_models,
        blocks,
        passages_and_archives,
        folders,
        tools,
        mcp_servers,
        identities_and_step_details,
    )
    for stop in (*stops, messages_runs_and_steps, conversations, schedules):
        script = model_server.script().on_schema("n100", Json({"summary": "They talked."}))
        agent = letta.agents.create(model=script.handle)
        stop(letta, script, agent)
        letta.agents.delete(agent.id)

    calls = list(sdk_calls())
    served = {call for call in calls if call.answer == "served"}
    assert len(calls) == 129
    assert served - {call_for(calls, *request) for request in answered} == set()


def call_for(calls, method, path):
    """Of the templates that fit, the one with the fewest parameters."""
    fitting = (
        c for c in calls if c.method == method and re.fullmatch(re.sub(r"\{.*?\}", "[^/]+", c.path), path)
    )
    return min(fitting, key=lambda call: call.path.count("{"))
