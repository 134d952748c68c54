"""`souveraine chat`: a viewport in a terminal, and plain text in a pipe."""
