"""Chat completions, for clients that send their whole transcript each time. Start at `completions`."""
