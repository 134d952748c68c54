import json

import pytest

from souveraine.domain.messages import new_message
from souveraine.settings.starter import StarterSettings
from souveraine.v1.bifrost_pb2 import ResponseSchema
from souveraine.v1.messages_pb2 import ROLE_SYSTEM, ROLE_USER
from souveraine_cli.supervisor.starter import run_starter
from tests.support.bifrost import MEMORY, running_bifrost
from tests.support.real_models import offered

pytestmark = pytest.mark.timeout(1200)


def test_ollama_with_nothing_set_but_its_address(tmp_path):
    starter = StarterSettings(model=offered("135M"), context_window=3072)
    with (
        run_starter(starter) as ollama,
        running_bifrost(tmp_path, f'base_url = "{ollama.base_url}"') as bifrost,
    ):
        assert bifrost.describe(ollama.model).context_window == 3072

        persona = new_message(ROLE_SYSTEM, "You are Ani, an assistant with a lasting memory.")
        greeting = bifrost.chat("", [persona, new_message(ROLE_USER, "Hello")], tools=[MEMORY], temperature=0)
        assert greeting.calls == []
        assert greeting.streamed == greeting.text
        # A model that is shown its tools badly answers with JSON, where this one should talk.
        assert greeting.text[0].isalpha() and "{" not in greeting.text

        shape = {"type": "object", "properties": {"greets": {"type": "boolean"}}, "required": ["greets"]}
        schema = ResponseSchema(name="verdict", schema=json.dumps(shape))
        verdict = bifrost.chat("", "Is 'Hello' a greeting?", schema=schema, temperature=0, background=True)
        assert isinstance(json.loads(verdict.text)["greets"], bool)
