"""`souveraine backup` and `restore`: a whole installation as one file."""
