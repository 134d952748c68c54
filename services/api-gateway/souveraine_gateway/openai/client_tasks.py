"""An app's request for a title or the like. The agent's model answers it, and only usage is stored."""

from fastapi import Response

from souveraine.domain.messages import tokens_of
from souveraine.errors import Conflict, OverLimit
from souveraine.store.account import usage
from souveraine.store.agent.agents import Agent
from souveraine.v1.bifrost_pb2 import FAILURE_KIND_OVER_CAP, TIER_FAST, ChatRequest, ModelChoice, Payer
from souveraine.v1.messages_pb2 import ROLE_SYSTEM, ROLE_USER, Message
from souveraine_gateway.context import Gateway
from souveraine_gateway.failures import refusal
from souveraine_gateway.openai.bodies import ChatBody
from souveraine_gateway.openai.responses import reply_without_run

PURPOSE = "client_task"


async def answer_task(gateway: Gateway, agent: Agent, body: ChatBody) -> Response:
    if agent.stop:
        raise Conflict(agent.stop["reason"])
    messages = [
        Message(role=ROLE_SYSTEM if sent.instructs else ROLE_USER, content=[p.part() for p in sent.content])
        for sent in body.messages
        if sent.content
    ]
    request = ChatRequest(
        model=ModelChoice(handle=agent.config.model.handle or "", tier=TIER_FAST),
        messages=messages,
        max_output_tokens=body.max_completion_tokens or body.max_tokens,
        temperature=body.temperature,
        single_question=True,
        payer=Payer(agent_id=agent.id, purpose=PURPOSE),
        estimated_prompt_tokens=sum(map(tokens_of, messages)),
    )
    *_, outcome = [event async for event in gateway.peers.bifrost.Chat(request)]
    if outcome.HasField("completion"):
        return reply_without_run(body, outcome.completion)
    if outcome.failure.kind == FAILURE_KIND_OVER_CAP:
        raise OverLimit(outcome.failure.reason)
    await gateway.store.write(usage.add, agent.id, PURPOSE, usage.Counts(errors=1))
    return refusal(502, outcome.failure.reason)
