"""N+100: keeps a conversation within its window."""
