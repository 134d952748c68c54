"""Work that runs behind the reply."""
