"""The ingest pass: gives a user's documents to the belief engine."""
