"""`--user` never acts for anyone but the user that it names."""

import json
import uuid

from tests.support.commands import done, refusal


def test_a_slip_in_the_name_is_refused_with_the_nearest_and_makes_no_user(stack):
    name = f"maria-{uuid.uuid4().hex[:8]}"
    done(stack.cli("agents", "create", "Hers", "--user", name))
    for slip, *command in (
        (name.upper(), "agents", "list"),
        (name.upper(), "agents", "create", "Twin"),
        (name.upper(), "chat", "--message", "Hello"),
        (name[1:], "chat", "Hers", "--message", "Hello"),
        (name[1:], "agents", "list"),
    ):
        assert f"no such user: {slip!r}; did you mean {name!r}?" in refusal(
            stack.cli(*command, "--user", slip)
        )
    assert "souveraine keys create" in refusal(stack.cli("agents", "list", "--user", "§§§"))
    assert len(json.loads(done(stack.cli("agents", "list", "--json", "--user", name)).stdout)) == 1


def test_a_key_is_not_taken_for_another_users(stack):
    command = ("agents", "list", "--url", stack.url, "--key", stack.create_key("ada"))
    done(stack.cli(*command, "--user", "ada"))
    assert "acts only for 'ada'" in refusal(stack.cli(*command, "--user", "owner"))
