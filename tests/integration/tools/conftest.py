import uuid

import pytest

from tests.support.tools import ToolAgent, site


@pytest.fixture
def tool_agent(stack, script):
    return ToolAgent(stack, script)


@pytest.fixture
def open_site():
    with site() as server:
        yield server


@pytest.fixture
def closed_site():
    """No setting allows it, so nothing may reach it."""
    with site() as server:
        yield server
        assert server.seen == []


@pytest.fixture
def name():
    return f"tool_{uuid.uuid4().hex}"


@pytest.fixture
def holding(stack, script, name):
    """Makes an agent with one custom tool, whose source calls it NAME."""

    def make(source, secrets=None, on=stack, agent=None, **options):
        tool = on.letta().tools.create(source_code=source.replace("NAME", name), **options)
        return ToolAgent(on, script, tools=[tool.name], secrets=secrets, **agent or {})

    return make
