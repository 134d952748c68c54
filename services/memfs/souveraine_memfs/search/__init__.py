"""Search over repositories. The modules that need numpy are imported by the first search."""
