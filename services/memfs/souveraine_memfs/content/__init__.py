"""What a memory's files may hold, and how they are read and edited. It works on git trees, not on disk."""
