"""A good frame of most commands of the App Server protocol, for fuzzing."""

from tests.support.sockets import message, tool

_IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "iVBORw0KGgo="}}


def frames_for(agent_id, conversation_id):
    agent, conversation = {"agent_id": agent_id}, {"conversation_id": conversation_id}
    runtime, tools = {"runtime": agent | conversation}, {"external_tools": [{"tools": [tool("look")]}]}
    policy = {"toolset": {"base": "none", "include": ["Read"]}, "allowlist": ["look"]}
    answer = {"type": "json_schema", "json_schema": {"name": "a", "schema": {"type": "object"}}}
    decision = {"behavior": "allow", "updated_input": {"a": 1}}
    result = {
        "content": [{"type": "text", "text": "A"}, {"type": "image", "data": "AAAA", "mimeType": "image/png"}]
    }
    file = agent | {"path": "notes/a.md"}
    commands = [
        (
            "runtime_start",
            agent | conversation | tools | {"mode": "strict", "cwd": "/a", "tool_policy": policy},
        ),
        (
            "input",
            runtime
            | {"payload": message([{"type": "text", "text": "Hi"}, _IMAGE], "a", response_format=answer)},
        ),
        (
            "input",
            runtime | {"payload": {"kind": "approval_response", "request_id": "a", "decision": decision}},
        ),
        ("external_tool_call_response", {"result": result}),
        ("abort_message", runtime | {"run_id": "run-1"}),
        ("remove_queue_item", runtime | {"item_id": "a"}),
        ("change_device_state", runtime | {"payload": {"mode": "standard", "cwd": "/b"}}),
        ("runtime_external_tools_update", {"updates": [tools | {"runtimes": [runtime["runtime"]]}]}),
        ("update_model", runtime | {"payload": {"model_handle": "letta/auto", "reasoning_effort": "low"}}),
        ("set_reflection_settings", runtime | {"settings": {"trigger": "step-count", "step_count": 50}}),
        ("execute_command", runtime | {"command_id": "context-limit", "args": "30000"}),
        ("agent_update", agent | {"body": {"description": "A", "timezone": "UTC", "metadata": {"a": 1}}}),
        ("agent_list", {"query": {"limit": 1, "tags": ["a"], "after": agent_id}}),
        ("conversation_list", {"query": agent | {"limit": 1, "order": "asc"}}),
        ("conversation_update", conversation | {"body": {"summary": "A", "archived": False}}),
        ("conversation_messages_list", conversation | {"query": {"limit": 2, "order": "desc"}}),
        ("write_memory_file", file | {"content": "---\ndescription: A\n---\nB", "commit_message": "C"}),
        ("read_memory_file", file),
        ("memory_history", agent | {"file_path": "notes/a.md", "limit": 2}),
        ("memory_file_at_ref", agent | {"file_path": "notes/a.md", "ref": "main"}),
    ]
    return [{"type": kind, "request_id": "fuzz"} | fields for kind, fields in commands]
