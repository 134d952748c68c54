"""One repository on disk: its refs, signed commits, key and history."""
