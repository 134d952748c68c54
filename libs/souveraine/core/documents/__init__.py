"""Documents, across the store and memfs: their originals and their text."""
