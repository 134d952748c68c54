import re
import tarfile
import uuid

import pytest
from playwright.sync_api import expect

from tests.support.chat import say
from tests.support.keys import new_key
from tests.support.passes import agent_with
from tests.support.providers import PROVIDERS
from tests.support.soul import ANYTHING, switch
from tests.support.stack import Stack, scripted_settings

KEY = "sk-not-to-be-seen"


@pytest.fixture(scope="module")
def stack(tmp_path_factory, model_server):
    """Its own, since it has keys, and its rules and caps bind every agent."""
    env = scripted_settings(model_server) | {"SOUVERAINE_SOUL__SERVER_DOLLARS_PER_MONTH": 50}
    with Stack(tmp_path_factory.mktemp("operated") / "data", env) as stack:
        new_key(stack, "owner")
        yield stack


@pytest.fixture
def user():
    return f"ada-{uuid.uuid4().hex[:6]}"


@pytest.fixture
def key(stack, user):
    return new_key(stack, user, operator=True)


@pytest.fixture
def letta(stack, key):
    return stack.letta(key)


@pytest.fixture
def device(new_device, key, user):
    return signed_in(new_device(), key, user)


def signed_in(device, key, user):
    device.expected_failures.append(401)
    device.open().use_key(key)
    device.sees(user)
    return device


def visit(device, place):
    device.page.goto(f"{device.url}/#/server/{place}")
    return device


def lose_one_answer(device, pattern, method):
    lost = []

    def lose(route):
        if route.request.method != method or lost:
            route.continue_()
            return
        lost.append(route.fetch())
        route.abort()

    device.expected_failures.append("ERR_FAILED")
    device.page.route(pattern, lose)


def test_a_provider_is_proved_used_priced_capped_and_removed(stack, device, letta, user):
    device.expected_failures += [400, 412]
    other = visit(device.new_tab(), "models")
    device.follow("Server")
    device.sees("from the settings")
    with PROVIDERS["mistral"](api_key=KEY) as mock:
        device.press("Connect a provider")
        device.field("Provider").select_option("Another, by its address")
        device.fill({"Address": mock.url, "API key": "sk-wrong-key"})
        device.text("More settings").click()
        device.fill({"Short name": user, "Dollars for a million tokens read": "300"})
        device.press("Connect")
        device.sees("Nothing was saved", "did not accept the key")
        device.look("provider-refused")
        assert stack.operator().get(f"/v1/providers/{user}").status_code == 404
        device.fill({"API key": KEY})
        device.press("Connect")
        device.sees("Saved. Tested with", "Answers in JSON")
        expect(other.row(user)).to_contain_text("key stored")
        assert KEY not in device.page.content()

        handle = f"{user}/{mock.model}"
        other.field("Fast tier").select_option(handle)
        device.field("Default model").select_option(handle)
        device.press("Save")
        expect(other.field("Default model")).to_have_value(handle)
        other.press("Save")
        expect(device.field("Fast tier")).to_have_value(handle)
        device.look("models")
        agent = letta.agents.create(name="Ani")
        assert (say(letta, agent, "Hello"), agent.model) == ("OK.", handle)

        device.press(f"Change {user}")
        device.fill({"Address": f"{mock.url}/elsewhere"})
        device.press("Test and save")
        device.sees("never sent to a new address")

        device.follow("Spending")
        for name in (f"Ani ({user})", handle):
            expect(device.role("row").filter(has_text=name).last).to_contain_text(re.compile(r"\$[0.]*[1-9]"))
        device.look("spending")

        device.follow("Caps")
        device.sees("Left empty, it is $50.00, as in the server's settings.")
        device.fill({"Each agent, dollars a month": "20"})
        device.press("Save")
        device.text("New cap").click()
        device.field("For").select_option(agent.id)
        device.fill({"At most": "0"})
        device.press("Add cap")
        expect(device.row("Ani")).to_contain_text("$0.00 a day")
        device.look("caps")
        refused = stack.http(letta.api_key).post(f"/v1/agents/{agent.id}/messages", json={"input": "Again"})
        assert refused.status_code == 429
        device.press("Remove the cap of Ani")
        expect(device.row("Ani")).to_have_count(0)
        assert stack.operator().get("/v1/server/caps").json()["agent_dollars_per_month"] == 20

        device.follow("Models")
        device.field("Default model").select_option("As in the settings: scripted")
        device.field("Fast tier").select_option("Each agent's own")
        device.press("Save")
        device.press(f"Remove {user}")
        expect(other.row(user)).to_have_count(0)
        expect(other.field("Default model")).to_have_value("")


def test_keys_and_server_rules_as_an_operator_and_as_a_user(stack, device, new_device, letta, script, user):
    agent, guest = agent_with(letta, script, {"name": "Ani"}), f"sam-{user}"
    visit(device, "keys").text("New key").click()
    device.fill({"What it is for": f"Editor {user}", "Only this agent": "Ani"})
    device.field("It may").select_option("Only read")
    device.press("Make key")
    limited = stack.http(device.field(f"New key for {user}").input_value())
    expect(device.row(f"Editor {user}")).to_contain_text(re.compile("reads only.*only Ani"))
    assert limited.get("/v1/caller").json()["agent_id"] == agent.id
    device.text(re.compile("^New key$")).click()
    device.fill({"User": guest, "What it is for": "Phone"})
    device.press("Make key")
    sam = signed_in(new_device(), device.field(f"New key for {guest}").input_value(), guest)
    device.look("keys")
    device.press("Done")
    device.row(f"Editor {user}").get_by_role("button", name="Revoke").click()
    expect(device.row(f"Editor {user}")).to_be_hidden()
    assert limited.get("/v1/caller").status_code == 401

    sam.follow("Server")
    expect(sam.row("Phone")).to_contain_text("this browser")
    expect(sam.role("link", "Models")).to_have_count(0)
    expect(sam.text("Editor")).to_have_count(0)
    sam.look("own-keys")
    sam.follow("Spending")
    sam.sees("Nothing spent")
    sam.look("spending-empty")
    sam.follow("Caps")
    sam.sees("$50.00")
    sam.look("own-caps")
    sam.follow("Rules")

    checker = device.new_tab().open(agent, "rules")
    checker.fill({"Action to try": "tool:memory"})
    checker.press("Check")
    expect(checker.role("status")).to_contain_text("allowed")
    device.follow("Rules")
    device.text("New rule").click()
    device.expected_failures.append(422)
    device.role("textbox", "Name").fill("Hands off")
    device.fill({"Scope": "delete:memory/*"})
    device.press("Add rule")
    expect(device.role("alert")).to_contain_text("Scope: ")
    expect(device.role("alert")).not_to_contain_text(re.compile("constraints|foreign"))
    lose_one_answer(device, "**/server/constitution*", "PUT")
    device.fill({"Scope": "tool:memory"})
    device.press("Add rule")
    device.sees("cannot be reached")
    device.press("Add rule")
    expect(device.field("Scope")).to_be_hidden()
    assert len(stack.operator().get("/v1/server/constitution").json()["constraints"]) == 2
    expect(checker.role("status")).to_contain_text("denied")
    sam.sees("Hands off")
    device.look("server-rules")
    device.press("Remove Hands off")
    expect(checker.role("status")).to_contain_text("allowed")

    operator, questions = stack.operator(), []
    for one in operator.get("/v1/keys").json():
        if one["operator"] and one["user"] != user:
            operator.delete(f"/v1/keys/{one['id']}")
    device.page.on("dialog", lambda dialog: questions.append(dialog.message))
    device.follow("Keys")
    device.row("this browser").get_by_role("button", name="Revoke").click()
    expect(device.field("Key")).to_be_visible()
    assert "last operator's key" in questions[0] and "signed out" in questions[0]


def test_an_agents_kill_switches_are_listed_with_the_servers(stack, device, letta):
    operator, route = stack.operator(), "/v1/server/constitution"
    rules = {"constraints": [ANYTHING]}
    operator.put(
        route, json=rules | {"killSwitches": [switch("tool_calls_per_minute > 500", "alert")]}
    ).raise_for_status()
    try:
        device.open(letta.agents.create(), "rules").follow("Kill switches")
        device.sees("For every agent", "alert switch")
        expect(device.role("button", "Remove alert switch")).to_have_count(0)
    finally:
        operator.put(route, json=rules).raise_for_status()


def test_settings_in_two_tabs_and_a_whole_agent_out_and_in(device, letta):
    device.expected_failures += [404, 412]
    agent = letta.agents.create(name="Ani")
    say(letta, agent, "I keep bees")
    older = device.new_tab().open(agent, "settings")
    older.field("Model").select_option("default/scripted")
    older.fill({"Window in tokens": "9000", "Temperature": "0.3", "Description": "Mine"})
    device.open(agent, "settings").fill({"Name": "Anouk", "Description": "Theirs"})
    device.field("Time zone").select_option("Asia/Tokyo")
    device.press("Save")
    device.sees("Saved")
    older.press("Save")
    older.sees("Saved meanwhile: Theirs")
    older.look("settings-conflict")
    older.press("Save")
    expect(device.field("Window in tokens")).to_have_value("9000")
    saved = letta.agents.retrieve(agent.id)
    assert (saved.name, saved.description, saved.timezone) == ("Anouk", "Mine", "Asia/Tokyo")
    assert (saved.llm_config.context_window, saved.llm_config.temperature) == (9000, 0.3)
    device.field("Model").select_option("")
    device.fill({"Window in tokens": ""})
    device.press("Save")
    older.sees("up to 32,768 tokens")
    expect(older.field("Model")).to_have_value("")

    with device.page.expect_download() as download:
        device.press("Export whole agent")
    assert download.value.suggested_filename == "Anouk.tar" and tarfile.is_tarfile(download.value.path())
    device.look("settings-exported")
    device.press("Delete agent")
    older.sees("no longer exists")
    device.follow("New agent")
    device.field("Agent file").set_input_files(download.value.path())
    device.press("Import")
    device.follow("Open the agent")
    device.sees("I keep bees")
