"""`souveraine init`: choosing a model provider, checking it and saving it in the config file."""
