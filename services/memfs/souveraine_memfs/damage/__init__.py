"""Finding and repairing what a bad disk or a slip of the hand has done to repositories and keys."""
