"""The system prompt, and how much of the model's window it leaves. Start at `builder`."""
