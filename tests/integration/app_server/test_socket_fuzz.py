"""Damaged frames, through a real server."""

import json

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.damage import damaged_json
from tests.support.passes import agent_with
from tests.support.socket_frames import frames_for


def test_a_damaged_frame_is_carried_out_or_refused_and_the_socket_goes_on(letta, script, connect):
    agent = agent_with(letta, script)
    frames = frames_for(agent.id, letta.conversations.create(agent_id=agent.id).id)
    socket = connect()

    @settings(max_examples=settings().max_examples // 3, suppress_health_check=list(HealthCheck))
    @given(st.sampled_from(frames).flatmap(damaged_json))
    def send(frame):
        seen = len(socket.seen)
        socket.wire.send(json.dumps(frame))
        socket.ask("app_server_info")
        assert "the server failed" not in str(socket.seen[seen:])

    send()
    letta.agents.delete(agent.id)
