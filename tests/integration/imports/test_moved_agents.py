"""Importing agents, and importing into an agent that has moved."""

import shutil

from tests.support.commands import done
from tests.support.exports import chatgpt_chat, conversations, imported, skipped, transcripts, zipped


def test_an_agent_file_a_folder_and_a_tar_of_it_each_make_a_new_agent(stack, http, agent, tmp_path):
    (file := tmp_path / "agent.af").write_bytes(http.get(f"/v1/agents/{agent.id}/export").content)
    done(stack.cli("agents", "export", agent.id, tmp_path / "whole", "--whole"))
    tar = shutil.make_archive(tmp_path / "packed", "tar", tmp_path, "whole")

    for path in (file, tmp_path / "whole", tar):
        made = done(stack.cli("import", path)).stdout.strip()
        assert made != agent.id
        assert http.get(f"/v1/agents/{made}").status_code == 200


def test_an_agent_that_moved_twice_knows_what_it_imported_deleted_and_forgot(letta, http, agent):
    secret = "My locker opens with the word nougatheron."
    export = [
        chatgpt_chat("Kept", "One", "Two"),
        chatgpt_chat("Gone", "Bin it."),
        chatgpt_chat("Safe", secret),
    ]
    imported(http, agent, export)
    imported(http, agent, zipped({"USER.md": "Has a cat.\nKnows nougatheron."}))
    http.delete(f"/v1/conversations/{conversations(http, agent)['Gone']['id']}").raise_for_status()
    http.post(f"/v1/agents/{agent.id}/forget", json={"text": "nougatheron"}).raise_for_status()
    export[0] = chatgpt_chat("Kept", "One", "Two", "Three")
    export.append(chatgpt_chat("Branched", secret, "Noted."))

    for added in (2, 0):
        tar = http.get(f"/v1/agents/{agent.id}/export/whole").raise_for_status().content
        [moved] = http.post("/v1/agents/import/whole", content=tar).raise_for_status().json()["agent_ids"]
        agent = letta.agents.retrieve(moved)
        job = imported(http, agent, export)
        imported(http, agent, zipped({"USER.md": "Has a cat.\nKnows nougatheron.\nRows."}))

        assert job["added"]["messages"] == added
        assert skipped(job) == {
            "conversations that were deleted here": 1,
            "messages that were forgotten here": 1,
        }
        assert transcripts(http, agent) == {
            "Kept": ["One", "Two", "Three"],
            "Safe": ["[forgotten]"],
            "Branched": ["Noted."],
        }
        assert letta.agents.blocks.retrieve("human", agent_id=moved).value == "Has a cat.\nRows.\n"
        assert http.get(f"/v1/agents/{moved}/learning").json()["estimate"]["messages"] == 3
