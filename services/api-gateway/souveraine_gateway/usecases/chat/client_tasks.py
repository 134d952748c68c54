"""Answers an app's request for a title or the like with the agent's model. Only usage is stored."""

from souveraine.domain.messages import tokens_of
from souveraine.errors import Conflict, OverLimit
from souveraine.store.account import usage
from souveraine.store.agent.agents import Agent
from souveraine.v1.bifrost_pb2 import (
    FAILURE_KIND_OVER_CAP,
    TIER_FAST,
    ChatRequest,
    Completion,
    ModelChoice,
    Payer,
)
from souveraine.v1.messages_pb2 import ROLE_SYSTEM, ROLE_USER, Message
from souveraine_gateway.schemas.openai import ChatBody
from souveraine_gateway.usecases.context import Gateway

PURPOSE = "client_task"


class ModelFailed(Exception):
    """The provider gave no answer to a client's task."""


async def answer_task(gateway: Gateway, agent: Agent, body: ChatBody) -> Completion:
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
        schema=body.run_request().options.answer_schema(),
        single_question=True,
        payer=Payer(agent_id=agent.id, purpose=PURPOSE),
        estimated_prompt_tokens=sum(map(tokens_of, messages)),
    )
    *_, outcome = [event async for event in gateway.peers.bifrost.Chat(request)]
    if outcome.HasField("completion"):
        return outcome.completion
    if outcome.failure.kind == FAILURE_KIND_OVER_CAP:
        raise OverLimit(outcome.failure.reason)
    await gateway.store.write(usage.add, agent.id, PURPOSE, usage.Counts(errors=1))
    raise ModelFailed(outcome.failure.reason)
