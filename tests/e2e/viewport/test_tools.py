"""Tools, secrets, skills and MCP servers."""

import uuid

from playwright.sync_api import expect

from souveraine_cli.common.addresses import free_port
from tests.integration.mcp.conftest import running
from tests.integration.mcp.oauth_server import Protected
from tests.support.route_samples import quick_mcp_server

SOURCE = '''def NAME(city: str) -> str:
    """Looks up the weather.

    Args:
        city: Where.
    """
    return f"Rain in {city}, by a key of {len(os.environ['WEATHER_KEY'])} letters"
'''


def press(row, name):
    row.get_by_role("button", name=name, exact=True).click()


def saved(place):
    expect(place.get_by_text("Saved", exact=True)).to_be_visible()


def test_tools_secrets_and_skills(device, http, letta, agent):
    device.expected_failures += [400, 404, 412]
    name = f"weather_{uuid.uuid4().hex[:6]}"
    device.open(agent).follow("Tools")
    other = device.new_tab().open(agent, "tools")
    device.sees("It needs a SearXNG server")
    device.press("Attach bash")
    expect(device.role("button", "Detach bash")).to_be_focused()
    other.role("switch", "Ask first: bash").click()
    expect(device.role("switch", "Ask first: bash")).to_be_checked()
    device.look("tools")
    other.press("Detach schedule")
    expect(device.role("region", "On offer")).to_contain_text("Get a prompt later")
    held = {tool.name: tool.default_requires_approval for tool in letta.agents.tools.list(agent.id)}
    assert held["bash"] and "schedule" not in held

    device.follow("Secrets")
    device.text("New secret").click()
    device.fill({"Name": "WEATHER_KEY", "Value": "first"})
    device.press("Add secret")
    device.press("Replace")
    device.fill({"New value": "canary-value"})
    device.look("secrets")
    device.press("Save")
    saved(device.page)
    kept = "JSON.stringify([localStorage, sessionStorage, [...document.all].map((one) => one.value)])"
    assert "canary" not in device.page.content() + device.page.evaluate(kept)

    device.follow("Custom")
    device.text("New tool").click()
    device.fill({"Python": "def broken(:"})
    device.press("Add and attach")
    expect(device.role("alert")).to_contain_text("line 1")
    device.fill({"Python": SOURCE.replace("NAME", name)})
    device.press("Add and attach")
    expect(other.role("button", f"Detach {name}")).to_be_visible()
    tool = device.row(name)
    press(tool, "Edit")
    tool.get_by_label("Python").fill(SOURCE.replace("NAME", name).replace("Rain", "Sun"))
    [stored] = letta.tools.list(name=name)
    letta.tools.update(stored.id, source_code=SOURCE.replace("NAME", name).replace("Rain", "Snow"))
    press(tool, "Save")
    device.sees("Saved meanwhile")
    press(tool, "Save")
    saved(tool)
    tool.get_by_label("city").fill("Oslo")
    press(tool, "Try it")
    device.sees("Sun in Oslo, by a key of 12 letters")
    device.look("custom-tools")
    press(tool, "Delete tool")
    expect(other.text(name)).to_have_count(0)

    for tab in (device, other):
        tab.follow("Skills")
    device.sees("No skills")
    device.look("skills-empty")
    device.text("New skill").click()
    device.fill({"Name": "Brew tea", "What it does": "Makes tea: properly", "Instructions": "Warm the pot."})
    device.press("Add skill")
    skill = other.row("Brew tea")
    press(skill, "Edit")
    skill.get_by_label("Instructions").fill("Warm the pot first.")
    other.look("skills")
    press(skill, "Save")
    saved(skill)
    assert http.get(f"/v1/agents/{agent.id}/skills/brew tea").json()["instructions"] == "Warm the pot first."
    device.press("Remove")
    other.sees("No skills")


def test_mcp_servers_are_added_mended_signed_in_to_and_attached(stack, device, letta, agent):
    device.expected_failures += [400, 403, 404, 409, 503]
    name = f"notes-{uuid.uuid4().hex[:6]}"
    device.open(agent, "tools").follow("MCP servers")
    device.text("New server").click()
    device.field("Where it runs").select_option("stdio")
    arguments = "\n".join(quick_mcp_server("Says it again")["args"])
    device.fill({"Name": name, "Command": "no-such-program", "Arguments (optional)": arguments})
    device.fill({"Variables (optional)": "TOKEN=canary-value"})
    device.look("mcp-new")
    device.press("Add server")
    program = device.row(name)
    expect(program).to_contain_text("failing")
    press(program, "Edit")
    expect(program).to_contain_text("Stored: TOKEN")
    program.get_by_label("Command").fill("sed")
    press(program, "Save")
    program.get_by_text("1 tool, none attached").click()
    program.get_by_role("button", name="Attach").click()
    expect(program).to_contain_text("1 tool, 1 attached")
    press(program, "Test and refresh")
    device.sees("It answers. Its tools are as they were.")

    with running(Protected(free_port())) as protected:
        device.text("New server").click()
        device.fill({"Name": "Mail" + name[5:], "Address": f"{protected.url}/mcp"})
        device.press("Add server")
        expect(device.role("alert")).to_be_visible()
        device.look("mcp-refused")
        # The address is a private one, which an operator may choose.
        body = {"server_name": "Mail" + name[5:], "config": {"server_url": f"{protected.url}/mcp"}}
        stack.operator().post("/v1/mcp-servers", json=body).raise_for_status()
        device.text("New server").click()
        mail = device.row(body["server_name"])
        press(mail, "Sign in")
        onward = mail.get_by_role("link", name="Continue at")
        expect(onward).to_be_visible()
        device.look("mcp")
        with device.context.expect_page() as opened:
            onward.click()
        expect(opened.value.get_by_text("You are signed in")).to_be_visible()
        expect(mail).to_contain_text("1 tool, none attached")
        press(mail, f"Sign out of {body['server_name']}")
        expect(mail).not_to_contain_text("You are signed in")
        press(mail, "Test and refresh")
        expect(mail).to_contain_text("needs a sign-in")
        press(mail, "Remove")
        expect(mail).to_have_count(0)
    press(program, "Remove")
    expect(program).to_have_count(0)
    assert all(tool.tool_type != "external_mcp" for tool in letta.agents.tools.list(agent.id))
