"""A client that keeps its own transcript, as OpenAI's do."""

from openai import DefaultHttpxClient, OpenAI

from tests.support.chat import transcript

WEATHER = {"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}


def client_for(stack, key="none"):
    http = DefaultHttpxClient(verify=False)
    return OpenAI(base_url=f"{stack.url}/openai/v1", api_key=key, max_retries=0, timeout=60, http_client=http)


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def result(call, text):
    return {"role": "tool", "tool_call_id": call.id, "content": text}


def stored(letta, agent):
    """What was said in each of the agent's conversations, oldest first."""
    found = letta.conversations.list(agent_id=agent.id, order="asc")
    return [[text for _, text in transcript(letta, agent, one.id)] for one in found]


class Chat:
    def __init__(self, client, agent):
        self.client, self.agent, self.messages = client, agent, []

    def send(self, *new, **options):
        """Streams, and adds the reply to the transcript."""
        self.messages += [user(one) if isinstance(one, str) else one for one in new]
        with self.client.chat.completions.stream(
            model=self.agent.id, messages=self.messages, **options
        ) as stream:
            (choice,) = stream.get_final_completion().choices
        self.messages.append(choice.message.model_dump())
        return choice


RETRIEVAL = (
    "### Task:\nRespond to the user query using the provided context, and cite it.\n\n"
    '<context>\n<source id="1">{}</source>\n</context>\n'
)
