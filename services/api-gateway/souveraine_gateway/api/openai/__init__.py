"""OpenAI's chat API, in which each agent appears as a model."""
