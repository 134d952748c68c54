"""Skills: instructions that are listed in the prompt and loaded on use."""
