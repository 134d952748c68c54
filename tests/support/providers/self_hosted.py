"""Servers that people run themselves, and Ollama's cloud, which is the same program."""

import secrets

from tests.support.providers.chat_format import ChatProvider, format_type, with_role
from tests.support.providers.refusal import Refusal


class Qwen(ChatProvider):
    """Qwen 3.5 and the rules of its template."""

    checks_key = False
    thinks = True
    thought_field = "reasoning_content"
    window = 32_768

    def check(self, body):
        super().check(body)
        if any(index for index, _ in with_role(body, "system")):
            raise self.template_error("System message must be at the beginning.")
        if not with_role(body, "user"):
            raise self.template_error("No user query found in messages.")

    def template_error(self, text):
        return Refusal(text)


class LmStudio(Qwen):
    model = "qwen/qwen3.5-9b"
    cap_fields = ("max_tokens",)

    def listing(self):
        return {"id": self.model, "object": "model", "owned_by": "organization_owner"}

    def pages(self):
        native = {
            "type": "llm",
            "publisher": "qwen",
            "key": self.model,
            "loaded_instances": [{"id": self.model, "config": {"context_length": self.window}}],
            "max_context_length": 262_144,
            "format": "gguf",
            "capabilities": {"vision": True, "trained_for_tool_use": True},
        }
        return super().pages() | {"/api/v1/models": {"models": [native]}}

    def error_body(self, refusal):
        return {"error": refusal.message}

    def template_error(self, text):
        return Refusal(f'Error rendering prompt with jinja template: "{text}".')

    def check_window(self, tokens, cap):
        if tokens > self.window:
            raise Refusal(
                f"Trying to keep the first {tokens} tokens when context the overflows. However, the model "
                f"is loaded with context length of only {self.window} tokens, which is not enough. Try to "
                "load the model with a larger context length, or provide a shorter input"
            )

    def check(self, body):
        super().check(body)
        if format_type(body) == "json_object":
            raise Refusal("'response_format.type' must be 'json_schema' or 'text'")

    def thinking(self, body):
        return format_type(body) != "json_schema"

    def adjust(self, body, answer):
        # The template opens a thought, and the grammar never lets the model close it.
        if format_type(body) == "json_schema":
            for block in answer.all("text"):
                block.kind = "thought"

    def call_id(self, name, number):
        return str(10**8 + secrets.randbelow(9 * 10**8))


class LlamaCppRouter(Qwen):
    model = "unsloth/Qwen3.5-9B-GGUF:Q4_K_M"
    owner = "llamacpp"
    sees_images = False
    keep_alive = ":"

    def listing(self):
        arguments = ["llama-server", "--alias", self.model, "--ctx-size", str(self.window)]
        meta = {"n_ctx": self.window, "n_ctx_train": 262_144}
        return super().listing() | {"status": {"value": "loaded", "args": arguments}, "meta": meta}

    def pages(self):
        router = {
            "role": "router",
            "model_path": "none",
            "default_generation_settings": {"params": None, "n_ctx": 0},
        }
        loaded = {
            "default_generation_settings": {"n_ctx": self.window},
            "total_slots": 1,
            "modalities": {"vision": False},
        }
        pages = super().pages()
        return pages | {
            "/models": pages["/v1/models"],
            "/props": router,
            f"/props?model={self.model}": loaded,
        }

    def error_body(self, refusal):
        kind = "server_error" if refusal.status == 500 else "invalid_request_error"
        return {"error": {"message": refusal.message, "type": kind, **refusal.fields, "code": refusal.status}}

    def template_error(self, text):
        return Refusal(f"Jinja Exception: {text}", 500)

    def blind(self, index):
        text = (
            "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj"
        )
        return Refusal(text, 500)

    def check_window(self, tokens, cap):
        if tokens > self.window:
            raise Refusal(
                f"request ({tokens} tokens) exceeds the available context size ({self.window} tokens), "
                "try increasing it",
                type="exceed_context_size_error",
                n_prompt_tokens=tokens,
                n_ctx=self.window,
            )

    def call_id(self, name, number):
        return secrets.token_hex(16)


class LongThinker(Qwen):
    """On vLLM. Its thought alone spends a small output cap."""

    model = "Qwen/Qwen3.5-27B"
    window = 131_072
    owner = "vllm"
    thought_field = "reasoning"
    thought_tokens = 3000

    def listing(self):
        return super().listing() | {"root": self.model, "parent": None, "max_model_len": self.window}

    def error_body(self, refusal):
        return {
            "error": {
                "message": refusal.message,
                "type": "BadRequestError",
                "param": None,
                "code": refusal.status,
            }
        }

    def check_window(self, tokens, cap):
        if (wanted := tokens + (cap or 0)) > self.window:
            raise Refusal(
                f"This model's maximum context length is {self.window} tokens. However, you requested "
                f"{wanted} tokens ({tokens} in the messages, {cap or 0} in the completion). Please reduce "
                "the length of the messages or completion."
            )

    def call_id(self, name, number):
        return f"chatcmpl-tool-{secrets.token_hex(16)}"


class OllamaCloud(ChatProvider):
    """Takes a schema without a word, and never shows it to the model."""

    model = "gpt-oss:120b"
    window = 131_072
    owner = "ollama"
    sees_images = False
    thinks = True
    thought_field = "reasoning"
    cap_fields = ("max_tokens",)
    whole_calls = True
    applies_schemas = False

    def pages(self):
        shown = {
            "capabilities": ["completion", "tools", "thinking"],
            "model_info": {"general.architecture": "gptoss", "gptoss.context_length": self.window},
        }
        return super().pages() | {
            "/api/tags": {"models": [{"name": self.model, "model": self.model}]},
            "/api/show": shown,
        }

    def check_window(self, tokens, cap):
        if tokens > self.window:
            raise Refusal(f"prompt too long; exceeded max context length by {tokens - self.window} tokens")

    def call_index(self, index):
        return 0
