"""N+1: after every exchange Aster completes, verifies, persists and surfaces."""
