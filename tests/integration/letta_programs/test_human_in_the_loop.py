"""Approvals: a treasurer turns down one payment and allows the next."""

import pytest
from letta_client import ConflictError

from tests.support.model import Call, Say

PAY_INVOICE = '''
def pay_invoice(amount: int, agent_state: "AgentState") -> str:
    """
    Pay an invoice.

    Args:
        amount (int): The sum to pay.
    """
    ledger = agent_state.memory.get_block("ledger").value
    agent_state.memory.update_block_value(label="ledger", value=f"{ledger} {amount}")
    return f"Paid {amount}."
'''


def test_only_the_approved_payment_is_made(letta, script):
    tool = letta.tools.upsert(source_code=PAY_INVOICE, default_requires_approval=True)
    agent = letta.agents.create(
        model=script.handle, tool_ids=[tool.id], memory_blocks=[{"label": "ledger", "value": "Paid:"}]
    )
    script.then(Call("pay_invoice", {"amount": 900}), Call("pay_invoice", {"amount": 90}), Say("Settled."))

    request = letta.agents.messages.create(agent_id=agent.id, input="Pay the roofer.").messages[-1]
    with pytest.raises(ConflictError):
        letta.agents.messages.create(agent_id=agent.id, input="Hello?")
    waiting = letta.agents.retrieve(agent.id, include=["agent.pending_approval"]).pending_approval
    assert waiting.tool_call.tool_call_id == request.tool_call.tool_call_id

    denial = {
        "approve": False,
        "tool_call_id": request.tool_call.tool_call_id,
        "reason": "One zero too many.",
    }
    response = letta.agents.messages.create(agent.id, messages=[{"type": "approval", "approvals": [denial]}])
    assert "One zero too many." in script.requests[-1].last

    approval = {"type": "approval", "approve": True, "approval_request_id": response.messages[-1].id}
    stream = letta.agents.messages.create(agent.id, messages=[approval], streaming=True, background=True)
    results = [chunk.tool_return for chunk in stream if chunk.message_type == "tool_return_message"]

    assert results == [script.requests[-1].last] == ["Paid 90."]
    assert letta.agents.blocks.retrieve("ledger", agent_id=agent.id).value == "Paid: 90"
    assert letta.agents.retrieve(agent.id).pending_approval is None
