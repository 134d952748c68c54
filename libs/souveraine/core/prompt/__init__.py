"""What a model is told before the conversation, and how much room that leaves."""
