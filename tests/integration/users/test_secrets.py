import base64
import contextlib
import socket
import stat
from pathlib import Path

from tests.support.keys import PROVIDER_KEY
from tests.support.model_steps import Call, Fail, Say
from tests.support.route_samples import RouteSamples, answer, operations, quick_mcp_server


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_config_file_with_a_secret_is_made_private_at_the_start(stack):
    assert mode(stack.data_dir / "config.toml") == 0o600
    assert "its mode is now 0600" in stack.log_text()


def test_no_secret_is_in_any_answer_export_log_or_file(stack, script):
    """Each secret is used, in a way that fails, before everything that can be read is read."""
    samples, said = RouteSamples(stack, "keeper", script.handle), []
    http, agent = stack.http(samples.operator_key), f"/v1/agents/{samples.ids['agent_id']}"

    def ask(method, path, status, **body):
        got, text = answer(http, method, path, json=body)
        assert got == status, text
        said.append(text)

    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        nobody = f"127.0.0.1:{unheard.getsockname()[1]}"
        remote = f"https://me:canary-git-token@{nobody}/memory.git"
        ask("PATCH", agent, 200, secrets={"TOKEN": "canary-agent-secret"}, memory={"remote_template": remote})
        ask("POST", f"{agent}/git/push", 503)
        config = {
            "server_url": f"http://me:canary-password@{nobody}/mcp?key=canary-query",
            "auth_token": "canary-mcp-token",
            "custom_headers": {"X-Key": "canary-header"},
        }
        ask("POST", "/v1/mcp-servers", 200, server_name="remote", config=config)
        assert "cannot connect" in said[-1]
    ask("PATCH", agent, 422, secrets={"TOKEN": ["canary-agent-secret"]})
    program = {"command": "sh", "args": ["-c", "echo $TOKEN >&2"], "env": {"TOKEN": "canary-variable"}}
    ask("POST", "/v1/mcp-servers", 200, server_name="loud", config=program)
    assert "[secret]" in said[-1]
    quiet = quick_mcp_server("") | {"env": {"TOKEN": "canary-variable"}}
    ask("PATCH", f"/v1/mcp-servers/{samples.ids['mcp_server_id']}", 200, config=quiet)
    source = 'def own_tool():\n    """Fails."""\n    import os\n    raise ValueError(os.environ["TOKEN"])'
    ask("PATCH", f"/v1/tools/{samples.ids['tool_id']}", 200, source_code=source)
    script.then(Call("own_tool"), Say("Done."), Fail(401, f"Incorrect API key provided: {PROVIDER_KEY}"))
    ask("POST", f"{agent}/messages", 200, input="Go")
    assert "ValueError: [secret]" in said[-1]
    ask("POST", f"{agent}/messages", 502, input="Again")
    assert PROVIDER_KEY in script.requests[-1].headers["Authorization"]

    for operation in operations(http.get("/openapi.json").json()):
        if operation.method == "GET":
            path = operation.path.format(**samples.path_values(operation))
            said.append(answer(http, "GET", path, params=samples.query(operation))[1])
    places = {f"answer {number}": text for number, text in enumerate(said)} | {"log": stack.log_text()}
    for path in set(stack.data_dir.rglob("*")) - {stack.data_dir / "config.toml"}:
        with contextlib.suppress(OSError):
            places[path] = path.read_text("latin-1")
    encoded = base64.b64encode(b"me:canary-git-token").decode()
    for secret in ("canary-", encoded, samples.key, samples.operator_key):
        assert [place for place, text in places.items() if secret in text] == []
    assert [
        place for place, text in places.items() if stack.secret in text and not isinstance(place, Path)
    ] == []
