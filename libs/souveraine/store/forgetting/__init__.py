"""The store's part of forgetting: it stops the agent's work, cleans every table, and wipes the files."""
