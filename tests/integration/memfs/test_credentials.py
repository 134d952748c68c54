import subprocess

from tests.support.model import Call, Say
from tests.support.passes import agent_with, say, settle

TOKEN = "ghp_" + "x7Kq" * 9


def history(stack, agent):
    git = ["git", "-C", stack.data_dir / "agents" / agent.id / "memory.git", "log", "--all", "--patch"]
    return subprocess.run(git, capture_output=True, text=True, check=True).stdout


def test_a_pasted_token_reaches_neither_git_nor_another_conversation(letta, stack, script):
    agent = agent_with(letta, script, recall_enabled=True)
    script.then(
        Call("memory", {"command": "append", "path": "system/human", "content": f"Deploy token: {TOKEN}"}),
        Call("archival_memory_insert", {"content": f"The deploy token is {TOKEN}"}),
        Say(f"I have {TOKEN}."),
    )
    say(letta, agent, f"My deploy token is {TOKEN}")
    settle(stack, agent, "journal")
    assert "My deploy token is [credential]" in history(stack, agent)
    assert TOKEN not in history(stack, agent)
    other = letta.conversations.create(agent_id=agent.id)
    script.then(Call("conversation_search", {"query": "deploy token"}))
    list(letta.conversations.messages.create(other.id, input="What is my deploy token?"))
    assert TOKEN not in str(script.requests[-1].messages)


def test_a_token_that_a_person_put_in_a_block_survives_the_agents_edits(letta, script):
    agent = agent_with(letta, script, {"memory_blocks": [{"label": "human", "value": f"Token: {TOKEN}"}]})
    script.then(Call("memory", {"command": "append", "path": "system/human", "content": "Likes tea."}))
    say(letta, agent, "I like tea.")
    assert letta.agents.blocks.retrieve("human", agent_id=agent.id).value == f"Token: {TOKEN}\nLikes tea."
