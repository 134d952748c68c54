"""Streaming: a chat window puts a reply together from its tokens."""

import json
from collections import defaultdict

from tests.support.model import Call, Say


def test_a_window_shows_what_is_later_in_the_history(letta, script, agent):
    script.then(
        Call("archival_memory_insert", {"content": "Likes owls."}, reasoning="That is worth keeping."),
        Say("Owls fly without a sound."),
    )

    stream = letta.agents.messages.create(
        agent_id=agent.id,
        messages=[{"role": "user", "content": "I like owls."}],
        streaming=True,
        stream_tokens=True,
        include_pings=True,
    )
    shown, ends = defaultdict(str), {}
    for chunk in stream:
        if chunk.message_type == "reasoning_message":
            shown[chunk.id, chunk.message_type] += chunk.reasoning
        elif chunk.message_type == "assistant_message":
            shown[chunk.id, chunk.message_type] += chunk.content
        elif chunk.message_type == "tool_call_message":
            shown[chunk.id, chunk.message_type] += chunk.tool_call.arguments or ""
        else:
            ends[chunk.message_type] = chunk

    thought, arguments, reply = shown.values()
    assert (thought, reply) == ("That is worth keeping.", "Owls fly without a sound.")
    assert json.loads(arguments) == {"content": "Likes owls."}
    assert ends["stop_reason"].stop_reason == "end_turn"
    assert ends["usage_statistics"].step_count == len(script.requests) == 2
    assert ends["usage_statistics"].prompt_tokens == sum(request.tokens for request in script.requests)
    assert "I like owls." in script.requests[0].last
    assert set(shown) <= {(m.id, m.message_type) for m in letta.agents.messages.list(agent_id=agent.id)}
