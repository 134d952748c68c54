"""The only process that touches repositories, agent keys and the search index."""
