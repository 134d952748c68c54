from hypothesis import given
from hypothesis import strategies as st

from souveraine.store.agent.mcp_config import local_name


@given(st.text(), st.lists(st.text() | st.just("x" * 70)))
def test_every_tool_gets_a_name_of_its_own_that_providers_accept(server, offered):
    taken = {"memory"}
    for remote_name in ["memory", *offered]:
        name = local_name(server, remote_name, taken)
        assert name not in taken and 0 < len(name) <= 64 and name.isascii()
        assert name.replace("-", "a").replace("_", "a").isalnum()
        taken.add(name)
