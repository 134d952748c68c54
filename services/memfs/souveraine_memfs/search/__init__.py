"""Keyword and vector search. Modules that need numpy are not imported until the first search.

Indexing: `indexer` runs `index`, which stores `chunks` in `database`. Searching: `query` loads a `table` of
the chunks, and `ranking` scores it.
"""
