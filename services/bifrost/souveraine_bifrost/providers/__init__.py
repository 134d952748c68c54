"""One provider: its HTTP endpoint, its list of models, its prices and its slots."""
