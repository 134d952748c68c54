"""N+100, the archivist: compacts a conversation so that it stays within its window."""
