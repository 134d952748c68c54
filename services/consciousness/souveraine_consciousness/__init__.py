"""The turn worker and the background passes."""
