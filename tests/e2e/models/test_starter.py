import httpx
import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from souveraine.settings.starter import StarterSettings
from souveraine_cli.supervisor.starter import run_starter
from tests.support.real_models import offered

pytestmark = pytest.mark.timeout(900)


def test_the_whole_conversation_reaches_the_model_as_chatml():
    turns = [("system", "Be brief."), ("user", "Hi"), ("assistant", "Hello"), ("user", "Bye")]
    messages = [{"role": role, "content": content} for role, content in turns]
    with run_starter(StarterSettings(model=offered("135M"))) as ollama:
        body = {"model": ollama.model, "messages": messages, "stream": False, "_debug_render_only": True}
        answer = httpx.post(f"http://127.0.0.1:{ollama.port}/api/chat", json=body, timeout=120).json()
    expected = "".join(f"<|im_start|>{role}\n{content}<|im_end|>\n" for role, content in turns)
    assert answer["_debug_info"]["rendered_template"] == expected + "<|im_start|>assistant\n"


def test_a_prompt_is_cut_into_the_tokens_that_the_model_was_trained_on():
    model = offered("135M")
    prompt = """It's Sam's, isn't it? He said "hi" (twice) in 2024."""
    with run_starter(StarterSettings(model=model)) as ollama:
        body = {"model": ollama.model, "prompt": prompt, "raw": True, "options": {"num_predict": 1}}
        url = f"http://127.0.0.1:{ollama.port}/api/generate"
        answer = httpx.post(url, json=body | {"stream": False}, timeout=120).json()
    own = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
    assert answer["prompt_eval_count"] == len(own.encode(prompt).ids)


def test_the_starter_answers_and_its_agent_moves_on_after_init(new_stack, model_server):
    stack = new_stack(
        start=False,
        SOUVERAINE_BIFROST__BASE_URL=None,
        SOUVERAINE_BIFROST__DEFAULT_MODEL=None,
        SOUVERAINE_STARTER__MODEL=offered("135M"),
        SOUVERAINE_CONSCIOUSNESS__N1_ENABLED="false",
    ).start(timeout=600)
    assert "starter model" in stack.log_text()
    assert "ollama" in stack.pids()
    result = stack.cli("chat", "--message", "Hello", timeout=600)
    assert result.returncode == 0, result.stderr
    assert any(character.isalpha() for character in result.stdout)

    assert stack.cli("init", "--base-url", model_server.url, "--model", "scripted").returncode == 0
    stack.stop()
    stack.start()
    assert "ollama" not in stack.pids()
    assert stack.cli("chat", "Souveraine", "--message", "And now?").stdout == "OK.\n"
