"""Work on the store as a whole: copies, imports, checks and repairs."""
