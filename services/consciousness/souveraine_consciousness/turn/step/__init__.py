"""One step of a turn: fitting the prompt, calling the model, and recovering from a refusal."""
