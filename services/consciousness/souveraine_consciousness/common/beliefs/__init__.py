"""The belief engine, which the beliefs pass, the ingest pass and a tool share. Start at `engine`."""
