"""The entry points: one module for each process, with a `serve` function."""
