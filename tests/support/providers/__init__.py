"""Strict loopback mocks of real providers. Each enforces its provider's rules, and a Script gives the words.

    with PROVIDERS["mistral"]() as mock:
        mock.script.then(Call("memory", {"command": "ls"}), Say("Done."))

They follow providers' documentation, their SDKs' types and the error texts that users have reported. None was
compared with the live service. A rule marked "stricter" is one that the real service lets pass, at a cost.
"""

from tests.support.providers.anthropic_models import AnthropicCompatible, Claude, OlderClaude
from tests.support.providers.hosted import DeepSeek, Fireworks, Gemini, Groq, Kimi, Mistral, OpenRouter
from tests.support.providers.openai_models import Gpt4o, Gpt6, Gpt6OnResponses, Gpt56
from tests.support.providers.self_hosted import LlamaCppRouter, LmStudio, LongThinker, OllamaCloud

PROVIDERS = {
    "gpt-5.6": Gpt56,
    "gpt-6": Gpt6,
    "gpt-6-responses": Gpt6OnResponses,
    "gpt-4o": Gpt4o,
    "anthropic": Claude,
    "anthropic-older": OlderClaude,
    "anthropic-compatible": AnthropicCompatible,
    "kimi": Kimi,
    "groq": Groq,
    "gemini": Gemini,
    "deepseek": DeepSeek,
    "mistral": Mistral,
    "fireworks": Fireworks,
    "openrouter": OpenRouter,
    "lm-studio": LmStudio,
    "thinker": LongThinker,
    "ollama-cloud": OllamaCloud,
    "llama-cpp-router": LlamaCppRouter,
}
