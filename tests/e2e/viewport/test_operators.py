import uuid

from playwright.sync_api import expect

from tests.support.passes import agent_with
from tests.support.soul import ANYTHING, put, rule, switch


def as_operator(stack, device):
    device.page.goto(f"{stack.url}/#/key")
    device.use_key(stack.secret)
    device.sees("owner, operator")
    return device


def test_an_operator_resumes_another_users_agent(stack, device, script):
    user = f"sam-{uuid.uuid4().hex[:6]}"
    sam = stack.http(stack.secret, headers={"X-Souveraine-User": user})
    base = "/v1/agents/" + sam.post("/v1/agents", json={"name": "Ani", "model": script.handle}).json()["id"]
    sam.post(f"{base}/metrics", json={"views": 9})
    body = {"constraints": [ANYTHING], "killSwitches": [switch("views > 5", "pause")]}
    sam.put(f"{base}/constitution", json=body).raise_for_status()

    as_operator(stack, device).text("stopped agent").click()
    card = device.role("status").filter(has_text=f"{user}'s Ani is paused")
    card.get_by_role("button", name="Resume").click()
    device.sees("tripped again")
    device.look("stopped-agents")
    sam.post(f"{base}/metrics", json={"views": 0})
    card.get_by_role("button", name="Resume").click()
    expect(card).to_have_count(0)
    assert sam.get(f"{base}/kill-switches").json()["state"] == "running"


def test_a_save_keeps_the_rule_that_another_operator_adds_meanwhile(stack, device, letta, script):
    agent, overtaken = agent_with(letta, script), []

    def overtake(route):
        if route.request.method == "PUT" and not overtaken:
            overtaken.append(put(stack, agent, ANYTHING, rule("deny", "net:theirs.example")))
        route.continue_()

    device.expected_failures.append(412)
    as_operator(stack, device).open(agent, "rules").text("New rule").click()
    device.page.route("**/constitution*", overtake)
    device.fill({"Name": "Mine", "Scope": "net:mine.example"})
    device.press("Add rule")
    device.sees("net:mine.example", "net:theirs.example")
    device.follow("Audit")
    device.role("button", "Changes").first.click()
    device.sees("added deny net:mine.example")
    device.look("amendments")


def test_a_scope_that_binds_nothing_is_refused_or_shown_as_such(stack, device, letta, script):
    device.expected_failures.append(422)
    as_operator(stack, device).open(agent_with(letta, script), "rules").text("New rule").click()
    device.fill({"Name": "No deleting", "Scope": "delete:memory/*"})
    device.press("Add rule")
    expect(device.role("alert")).to_contain_text("The nearest is write:memory/*")
    device.field("The scope is another system's, and binds nothing here").check()
    device.press("Add rule")
    expect(device.row("No deleting")).to_contain_text("binds nothing here")
    device.look("unbound-rule")
