"""Takes a chat request to a model: handles and tiers, retries, fallbacks and usage."""
