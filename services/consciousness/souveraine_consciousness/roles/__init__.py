"""One module for each process that this program can be."""
