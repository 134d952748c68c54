"""What the routes tell a person's client, so that it offers only what works."""

from tests.support.passes import agent_with
from tests.support.search import Memory


def test_a_folders_name_makes_no_file(http, letta, script):
    url = f"/v1/agents/{agent_with(letta, script).id}"
    for place in ("memory", "workspace"):
        for path in ("notes/", "notes%2F"):
            refused = http.put(f"{url}/{place}/files/{path}", json={"body": ""})
            assert (refused.status_code, "slash" in refused.text) == (400, True)
        assert http.get(f"{url}/{place}/files/notes").status_code == 404


def test_a_diff_says_what_the_caller_may_restore(stack, http, letta, script):
    url = f"/v1/agents/{agent_with(letta, script).id}/memory"
    first = http.get(f"{url}/history").json()[-1]["id"]
    http.put(f"{url}/files/open.md", json={"body": "Open"}).raise_for_status()
    locked = {"content": "---\ndescription: Locked\nread_only: true\n---\nLocked"}
    http.put(f"{url}/files/locked.md", json=locked).raise_for_status()
    with stack.operator() as operator:
        operator.put(f"{url}/files/system/covenant/oath.md", json={"body": "Oath"}).raise_for_status()
        allowed = [
            {
                each["path"]
                for each in client.get(f"{url}/diff?from={first}").json()["changes"]
                if each["restorable"]
            }
            for client in (http, operator)
        ]
    assert allowed == [{"open.md"}, {"open.md", "locked.md", "system/covenant/oath.md"}]


def test_a_thought_is_dismissed_and_other_lines_stay(http, letta, script):
    url = f"/v1/agents/{agent_with(letta, script).id}"
    box = f"{url}/memory/files/subconscious/pending.md"
    http.put(box, json={"body": "# Mine\n- First\n- Second\n"}).raise_for_status()
    first, second = http.get(f"{url}/inbox").json()["pending"]
    assert [http.delete(f"{url}/inbox/{first['id']}").status_code for _ in range(2)] == [200, 404]
    assert http.get(f"{url}/inbox").json()["pending"] == [second]
    assert http.get(box).json()["body"] == "# Mine\n- Second\n"


def test_only_matches_leaves_out_neighbours_and_names_the_words(http, script):
    memory = Memory(http, model=script.handle)
    memory.bring(
        "My Hives swarmed, at the «Café».", {"role": "assistant", "content": "Noted."}, "我对青霉素过敏。"
    )
    memory.settle()
    assert "Noted." in memory.texts("hive")

    def words(query):
        return [hit["matched_words"] for hit in memory.search(query, only_matches=True)]

    assert words("the hive swarming cafe") == [["Hives", "swarmed", "Café"]]
    assert {"青霉", "霉素"} <= set(*words("青霉素"))
    assert words("xqzvw") == []
