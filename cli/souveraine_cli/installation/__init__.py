"""The state of the local installation: its secrets, its lock and running processes, and its volumes."""
