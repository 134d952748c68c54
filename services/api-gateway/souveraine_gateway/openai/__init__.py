"""OpenAI's chat API, with agents for models."""
